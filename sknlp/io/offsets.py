"""Turn offsets into indices of a Python string, and settle what a file's offsets count.

Python counts code points. JavaScript, and so doccano, counts UTF-16 units, of which an emoji takes two. A doccano
project can also count graphemes, the characters that a reader sees: a red heart is two code points and one grapheme.
"""

import re
from collections.abc import Sequence
from itertools import accumulate

import regex

Span = tuple[int, int, str]
# Start and end as the file counts them, the label, and the entity's text if the file quotes it.
Mark = tuple[int, int, str, str | None]
# One text's spans, for each unit under which they all fit.
Readings = dict[str, list[Span]]

UNITS = ("codepoint", "utf16", "grapheme")

# A unit wins if every rival puts this many times more spans in odd places.
_MARGIN = 4
# A character that may join others in a grapheme.
_JOINING = regex.compile(r"[^\p{GCB=Other}\p{GCB=Control}\p{GCB=LV}\p{GCB=LVT}\r\n]")
# doccano's splitter has Unicode 10's rules, which join only the emoji of that time. It also cuts at these places.
_LATER_JOINS = regex.compile(
    r"(?V1)(?<=[^☝⛹✊-✍🎅🏂-🏄🏇🏊-🏌👂👃👆-👐👦-👩👮👰-👸👼💁-💃💅-💇💪🕴🕵🕺🖐🖕🖖🙅-🙇🙋-🙏🚣🚴-🚶🛀🛌🤘-🤜🤞🤟🤦🤰-🤹🤽🤾🧑-🧝\ufe0f])"
    r"(?=\p{Emoji_Modifier})|(?<=\u200d)(?=[\p{Extended_Pictographic}--[♀♂⚕⚖✈❤🌈🌾🍳🎓🎤🎨🏫🏭👦-👩💋💻💼🔧🔬🗨🚀🚒]])"
)
_TWO_UNITS_WIDE = re.compile("[\U00010000-\U0010ffff]")
_INSIDE_A_WORD = re.compile("[A-Za-z]{2}|[0-9]{2}")
# Label Studio escapes the line breaks in what it quotes.
_SPACING = re.compile(r"\s|\\[nr]")


class InvalidSpan(ValueError):
    """A span that cannot be read. The caller knows its place."""


def boundaries(text: str, unit: str) -> range | dict[int, int]:
    """Map each offset that falls between two characters to its index in the text."""
    if unit == "grapheme":
        graphemes = [part for whole in regex.findall(r"\X", text) for part in _LATER_JOINS.split(whole)]
        return dict(enumerate(accumulate(map(len, graphemes), initial=0)))
    if unit == "codepoint" or not _TWO_UNITS_WIDE.search(text):
        return range(len(text) + 1)
    offsets = accumulate((1 + (character > "\uffff") for character in text), initial=0)
    return {offset: index for index, offset in enumerate(offsets)}


def _locate(text: str, marks: Sequence[Mark], unit: str) -> list[Span]:
    indices, spans = boundaries(text, unit), set()
    for start, end, label, quoted in marks:
        if not (start < end and start in indices and end in indices):
            raise InvalidSpan(f"the span ({start}, {end}) does not fit a text of {len(text)} characters")
        if quoted is not None:
            found = text[indices[start] : indices[end]]
            if quoted != found and _SPACING.sub("", quoted) != _SPACING.sub("", found):
                raise InvalidSpan(f"the span ({start}, {end}) covers {found!r:.40}, not {quoted!r:.40}")
        spans.add((indices[start], indices[end], label))
    return sorted(spans)


def read_marks(text: str, marks: Sequence[Mark], units: Sequence[str]) -> list[Span] | Readings:
    """Give a text's spans if it settles them by itself, and otherwise its readings, for `settle_unit`."""
    if not marks:
        return []
    is_counted_alike = text.isascii() or not (_TWO_UNITS_WIDE.search(text) or _JOINING.search(text))
    if len(units) == 1 or (is_counted_alike and "\r\n" not in text):
        return _locate(text, marks, units[0] if len(units) == 1 else "codepoint")
    readings, problems = {}, []
    for unit in units:
        try:
            readings[unit] = _locate(text, marks, unit)
        except InvalidSpan as problem:
            problems.append(problem)
    if not readings:
        raise problems[0]
    # A long-lived Label Studio project mixes units, but its quotes settle each task.
    if all(quoted is not None for *_, quoted in marks):
        return min(readings.values(), key=lambda spans: _count_odd_spans(text, spans))
    return readings


def settle_unit(examples: Sequence[tuple[str, Readings]]) -> str | None:
    """Give the unit in which to read all of these texts, or None if the file leaves it open."""
    possible = [unit for unit in UNITS if all(unit in readings for _, readings in examples)]
    n_odd = {unit: sum(_count_odd_spans(text, readings[unit]) for text, readings in examples) for unit in possible}
    if not n_odd:
        return None
    best = min(n_odd, key=n_odd.__getitem__)
    rivals = [
        unit
        for unit in possible
        if n_odd[unit] <= _MARGIN * n_odd[best] and any(readings[unit] != readings[best] for _, readings in examples)
    ]
    # Windows line ends alone are no reason to suspect graphemes.
    if rivals == ["grapheme"] and not any(_JOINING.search(text) for text, _ in examples):
        return best
    return None if rivals else best


def _count_odd_spans(text: str, spans: list[Span]) -> int:
    """Count the spans that no annotator would draw: with a space at an end, or an end inside a word or grapheme."""
    edges = boundaries(text, "grapheme") if _JOINING.search(text) else None
    whole = set(edges.values()) if isinstance(edges, dict) else range(len(text) + 1)

    def cuts(index: int) -> bool:
        return index not in whole or (index > 0 and bool(_INSIDE_A_WORD.match(text, index - 1)))

    return sum(text[start].isspace() or text[end - 1].isspace() or cuts(start) or cuts(end) for start, end, _ in spans)
