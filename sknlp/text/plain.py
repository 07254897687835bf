"""Texts less their layout, and the way back to the user's own offsets."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Collection, Sequence
from typing import NamedTuple

import numpy as np

from sknlp.base.kernel import kernel
from sknlp.numeric.ragged import bounds_of, lengths
from sknlp.text.folding import encode
from sknlp.text.markup import (
    ANY_TAG,
    EMPHASIS,
    LAYOUT_STEPS,
    LINE_BREAK,
    LINE_END,
    LINE_START,
    SPELLING,
    SPELLING_STEPS,
    Edit,
    Steps,
    sign_table,
)

_NEWLINE, _RETURN, _SPACE, _TAB = map(ord, "\n\r \t")


class _Change(NamedTuple):
    """One step's edits: their ranges in the text before it, their ranges in the text after it, and their marks."""

    before: tuple[list[int], list[int]]
    after: tuple[list[int], list[int]]
    marks: list[str]


class PlainTexts(NamedTuple):
    """Offsets count along texts that are joined by line breaks."""

    texts: Sequence[str]
    codes: np.ndarray
    offsets: np.ndarray  # where each text starts, and then one past the end
    given_offsets: np.ndarray  # the same for the user's texts
    changes: dict[int, list[_Change]]  # for each row that has any

    @classmethod
    def of(cls, texts: Sequence[str], steps: Steps = LAYOUT_STEPS, kept_marks: Collection[str] = ()) -> "PlainTexts":
        codes, offsets = encode("\n".join(texts)), bounds_of(lengths(texts) + 1)
        signs = _signs(codes, offsets, sign_table())
        plain, changes = list(texts), {}
        for row in signs.nonzero()[0].tolist():
            plain[row], own = _take_steps(texts[row], int(signs[row]), steps, kept_marks)
            if own:
                changes[row] = own
        if not changes:
            return cls(texts, codes, offsets, offsets, changes)
        return cls(plain, encode("\n".join(plain)), bounds_of(lengths(plain) + 1), offsets, changes)

    def restored(self, starts: np.ndarray, ends: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Ranges of the plain texts as ranges of the user's. None starts or ends in layout."""
        return self._moved(starts, ends, self.offsets, self.given_offsets, _back)

    def located(self, starts: np.ndarray, ends: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The reverse."""
        return self._moved(starts, ends, self.given_offsets, self.offsets, _forth)

    def _moved(
        self, starts: np.ndarray, ends: np.ndarray, offsets: np.ndarray, new_offsets: np.ndarray, move: Callable
    ) -> tuple[np.ndarray, np.ndarray]:
        if not self.changes:
            return starts, ends
        rows = offsets.searchsorted(starts, "right") - 1
        starts, ends = starts - offsets[rows], ends - offsets[rows]
        for number in np.flatnonzero(np.isin(rows, list(self.changes))).tolist():
            starts[number], ends[number] = move(self.changes[rows[number]], int(starts[number]), int(ends[number]))
        return starts + new_offsets[rows], ends + new_offsets[rows]

    def marks_at_edges(self, starts: np.ndarray, ends: np.ndarray) -> set[str]:
        """The marks that ranges of the user's texts start or end in. One of nothing but tags stands for all tags."""
        found, rows = set(), self.given_offsets.searchsorted(starts, "right") - 1
        for number in np.flatnonzero(np.isin(rows, list(self.changes))).tolist():
            row, own = rows[number], set()
            start, end = int(starts[number] - self.given_offsets[row]), int(ends[number] - self.given_offsets[row])
            for change in self.changes[row]:
                for edge in start, end - 1:
                    edit = bisect_right(change.before[0], edge) - 1
                    if edit >= 0 and edge < change.before[1][edit]:
                        own.add(change.marks[edit])
                start, end = _move(start, end, change.before, change.after)
            is_only_markup = not self.texts[row][start:end].strip()
            found |= {ANY_TAG if is_only_markup and mark.startswith(ANY_TAG) else mark for mark in own if mark}
        return found


def respelled(word: str) -> str:
    """A token, or a name, without invisible characters and in its usual spelling. One that is all invisible stays."""
    return word if word.isascii() else _take_steps(word, _signs_of(word), SPELLING_STEPS, ())[0] or word


def may_be_respelled(codes: np.ndarray) -> bool:
    return _has_sign(codes, sign_table(), SPELLING)


@kernel
def _has_sign(codes: np.ndarray, table: np.ndarray, sign: int) -> bool:
    seen = np.int64(0)
    for code in codes:
        seen |= np.int64(table[code])
    return bool(seen & sign)


def _signs_of(text: str) -> int:
    return int(_signs(encode(text), np.array([0, len(text) + 1]), sign_table())[0])


def _take_steps(text: str, signs: int, steps: Steps, kept: Collection[str]) -> tuple[str, list[_Change]]:
    changes = []
    for sign, find in steps:
        if not signs & sign:
            continue
        if edits := [edit for edit in find(text) if not _is_kept(edit[3], kept)]:
            text, change = _apply(text, edits)
            changes.append(change)
            signs = _signs_of(text)
        elif sign == EMPHASIS:
            # Its second step is only for what the first uncovers.
            signs &= ~EMPHASIS
    return text, changes


def _is_kept(mark: str, kept: Collection[str]) -> bool:
    return mark in kept or (ANY_TAG in kept and mark.startswith(ANY_TAG))


def _apply(text: str, edits: list[Edit]) -> tuple[str, _Change]:
    parts: list[str] = []
    change, done, length = _Change(([], []), ([], []), []), 0, 0
    for start, end, replacement, mark in edits:
        parts += text[done:start], replacement
        length += start - done
        for column, value in zip(
            (*change.before, *change.after), (start, end, length, length + len(replacement)), strict=True
        ):
            column.append(value)
        change.marks.append(mark)
        done, length = end, length + len(replacement)
    return "".join(parts) + text[done:], change


def _move(
    start: int, end: int, source: tuple[list[int], list[int]], target: tuple[list[int], list[int]]
) -> tuple[int, int]:
    """A range on the other side of some edits. It takes in whole replacements, but no deletion at its edges."""
    if (edit := bisect_right(source[0], start) - 1) >= 0:
        start = target[0][edit] if start < source[1][edit] else target[1][edit] + start - source[1][edit]
    if (edit := bisect_left(source[0], end) - 1) >= 0:
        end = target[1][edit] + max(end - source[1][edit], 0)
    return start, end


def _back(changes: list[_Change], start: int, end: int) -> tuple[int, int]:
    for change in reversed(changes):
        start, end = _move(start, end, change.after, change.before)
    return start, end


def _forth(changes: list[_Change], start: int, end: int) -> tuple[int, int]:
    for change in changes:
        start, end = _move(start, end, change.before, change.after)
    return start, end


@kernel
def _signs(codes: np.ndarray, offsets: np.ndarray, table: np.ndarray) -> np.ndarray:
    signs = np.zeros(len(offsets) - 1, np.uint8)
    for text in range(len(signs)):
        start = offsets[text]
        for position in range(start, offsets[text + 1] - 1):
            own = np.int64(table[codes[np.uint64(position)]])
            if own & (LINE_START | LINE_BREAK):
                before = position - 1
                while before >= start and codes[before] in (_SPACE, _TAB, _RETURN):
                    before -= 1
                if before < start or codes[before] == _NEWLINE:
                    signs[text] |= own & LINE_START
                elif own & LINE_BREAK:
                    signs[text] |= table[codes[before]] & LINE_END
            if own:
                signs[text] |= own & ~(LINE_START | LINE_END)
    return signs
