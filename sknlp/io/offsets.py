"""Turn offsets into indices of a Python string, and settle what a file's offsets count.

Python counts code points. JavaScript, and so doccano, counts UTF-16 units, of which an emoji takes two. A doccano
project can also count graphemes, the characters that a reader sees: a red heart is two code points and one grapheme.
"""

import re
from collections.abc import Sequence
from functools import cache
from itertools import accumulate
from typing import Any, Literal

Unit = Literal["codepoint", "utf16", "grapheme"]
Span = tuple[int, int, str]
# Start and end as the file counts them, the label, and the entity's text if the file quotes it.
Mark = tuple[int, int, str, str | None]
# One text's spans, for each unit under which they all fit.
Readings = dict[str, list[Span]]

UNITS = ("codepoint", "utf16", "grapheme")

# A unit wins if every rival puts this many times more spans in odd places.
_MARGIN = 4
_TWO_UNITS_WIDE = re.compile("[\U00010000-\U0010ffff]")
_INSIDE_A_WORD = re.compile("[A-Za-z]{2}|[0-9]{2}")
# Label Studio escapes the line breaks in what it quotes.
_SPACING = re.compile(r"\s|\\[nr]")


class InvalidSpan(ValueError):
    """A span that cannot be read. The caller knows its place."""


@cache
def _compiled(pattern: str) -> Any:
    import regex

    return regex.compile(pattern)


def _joins_characters(text: str) -> bool:
    """Tell whether a text may have a grapheme of several code points, other than CRLF."""
    return bool(_compiled(r"[^\p{GCB=Other}\p{GCB=Control}\p{GCB=LV}\p{GCB=LVT}\r\n]").search(text))


def is_plain(text: str) -> bool:
    """Tell whether every unit counts a text alike."""
    return "\r\n" not in text and (text.isascii() or not (_TWO_UNITS_WIDE.search(text) or _joins_characters(text)))


def boundaries(text: str, unit: str) -> range | dict[int, int]:
    """Map each offset that falls between two characters to its index in the text."""
    if unit == "grapheme":
        return dict(enumerate(accumulate(map(len, _compiled(r"\X").findall(text)), initial=0)))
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
    if len(units) == 1 or is_plain(text):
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
    if rivals == ["grapheme"] and not any(_joins_characters(text) for text, _ in examples):
        return best
    return None if rivals else best


def _count_odd_spans(text: str, spans: list[Span]) -> int:
    """Count the spans that no annotator would draw: with a space at an end, or an end inside a word or grapheme."""
    edges = boundaries(text, "grapheme") if _joins_characters(text) else None
    whole = set(edges.values()) if isinstance(edges, dict) else range(len(text) + 1)

    def cuts(index: int) -> bool:
        return index not in whole or (index > 0 and bool(_INSIDE_A_WORD.match(text, index - 1)))

    return sum(text[start].isspace() or text[end - 1].isspace() or cuts(start) or cuts(end) for start, end, _ in spans)


def find_disputed(examples: Sequence[tuple[str, Readings]]) -> int:
    """Give the index of the first text whose spans depend on the unit."""
    return next(
        index
        for index, (_, readings) in enumerate(examples)
        if len(readings) < len(UNITS) or any(spans != readings[UNITS[0]] for spans in readings.values())
    )
