"""Tagged sentences as raw texts with character spans, written the ways that text really comes."""

import random
import textwrap
from itertools import accumulate

from seqeval.metrics.sequence_labeling import get_entities


def token_spans(tags):
    return [(first, last + 1, name) for name, first, last in get_entities(list(tags))]


def join(parts, gap):
    """Several pairs of a text and its spans as one."""
    offsets = accumulate((len(text) + len(gap) for text, _ in parts), initial=0)
    moved = [
        (start + offset, end + offset, name)
        for (_, spans), offset in zip(parts, offsets, strict=False)
        for start, end, name in spans
    ]
    return gap.join(text for text, _ in parts), moved


def _as_columns(pairs):
    return tuple(map(list, zip(*pairs, strict=True)))


def _sentences(X, y, space):
    for tokens, tags in zip(X, y, strict=True):
        offsets = list(accumulate((len(token) + len(space) for token in tokens), initial=0))
        yield space.join(tokens), [(offsets[a], offsets[b] - len(space), name) for a, b, name in token_spans(tags)]


def as_text(X, y, space):
    return _as_columns(_sentences(X, y, space))


def as_articles(articles):
    """Each article as one text, with a sentence on each line."""
    return _as_columns(join(list(_sentences(X, y, " ")), "\n") for X, y in articles)


def paragraphs(X, y, space):
    """Eight full sentences to a text."""
    full = [(text, spans) for text, spans in _sentences(X, y, space) if len(text) > 30 and text[-1] in ".。"]
    return _as_columns(join(full[first : first + 8], space) for first in range(0, len(full), 8))


def wrapped(X, y, width):
    """Hard-wrapped at spaces or, in a text without any, after every `width` characters."""

    def wrap(text, spans):
        if " " in text:
            return textwrap.fill(text, width, break_long_words=False, break_on_hyphens=False), spans
        lines = (text[first : first + width] for first in range(0, len(text), width))
        return "\n".join(lines), [(a + a // width, b + (b - 1) // width, name) for a, b, name in spans]

    return _as_columns(map(wrap, X, y))


def listed(X, y, space, gap):
    """Only the entities, shuffled, four to a text."""
    names = [(text[a:b], [(0, b - a, name)]) for text, spans in _sentences(X, y, space) for a, b, name in spans]
    random.Random(0).shuffle(names)
    return _as_columns(join(names[first : first + 4], gap) for first in range(0, len(names) - 3, 4))
