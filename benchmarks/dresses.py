"""The same words as they come from web pages, PDFs, chats and mail. A dress maps texts and spans to texts and spans."""

import random
import re
from functools import partial

from benchmarks import texts

SEPARATORS = ",", ";", "|", " | "
MIDDLES = re.compile(r"(?<=\b[A-Za-z][a-z]{2})(?=[a-z]{4})|(?<=[一-鿿]{3})(?=[一-鿿])")
WORDS = re.compile(r"(?<!\S)[A-Za-z]{4,}(?!\S)|[一-鿿]{2}")


def with_insertions(choose, X, y):
    """`choose(text, spans, rng)` gives pairs of a place and a string. At a span's edge, the string stays outside."""
    rng, dressed = random.Random(0), []
    for text, spans in zip(X, y, strict=True):
        for place, string in sorted(choose(text, spans, rng), key=lambda pair: pair[0])[::-1]:
            text = text[:place] + string + text[place:]
            spans = [(a + len(string) * (a >= place), b + len(string) * (b > place), name) for a, b, name in spans]
        dressed.append((text, spans))
    return [text for text, _ in dressed], [spans for _, spans in dressed]


def inside_words(string, text, _, rng):
    return [(middle.start(), string) for middle in MIDDLES.finditer(text) if rng.random() < 0.5]


def around(outer, inner, text, spans, rng):
    """Marks around the text, half of its entities, and as many other words, some of them inside entities."""
    ranges = [span[:2] for span in spans if rng.random() < 0.5]
    free = [
        word.span() for word in WORDS.finditer(text) if all(word.end() <= a or b <= word.start() for a, b in ranges)
    ]
    ranges += rng.sample(free, min(max(len(ranges), 2), len(free)))
    return [
        (0, outer[0]),
        *((b, inner[1]) for _, b in ranges),
        *((a, inner[0]) for a, _ in ranges),
        (len(text), outer[1]),
    ]


def line_starts(text, *_):
    return [(line.start(), "> ") for line in re.finditer("(?m)^", text)]


def line_breaks(text, *_):
    """At 60 columns, with a hyphen in a long word."""
    line_start = 0
    for word in re.finditer(r"\S+", text):
        if word.end() - line_start > 60:
            is_long = re.fullmatch("[A-Za-z][a-z]{5,}", word[0])
            line_start = word.start() + (3 if is_long else 0)
            yield line_start, "-\n" if is_long else "\n"


DRESSES = {
    "soft hyphens": partial(with_insertions, partial(inside_words, "\u00ad")),
    "zero-width spaces": partial(with_insertions, partial(inside_words, "\u200b")),
    "HTML": partial(with_insertions, partial(around, ('<p class="story">', "</p>"), ("<b>", "</b>"))),
    "Markdown": partial(with_insertions, partial(around, ("- ", ""), ("**", "**"))),
    "emoji": partial(with_insertions, partial(around, ("🔥 ", " 😀✅"), ("", "👍"))),
    "quoting": lambda X, y: with_insertions(line_starts, *texts.wrapped(X, y, 60)),
    "hyphenation": partial(with_insertions, line_breaks),
}
