"""Cutting raw text into pieces: words, numbers, symbols, and single characters of scripts that have no spaces."""

from collections.abc import Sequence
from functools import cache

import numpy as np

from sknlp.base.kernel import kernel
from sknlp.numeric.ragged import bounds_of, lengths
from sknlp.text.folding import DIGIT, HAN, KIND_SHIFT, LOWER, MARK, SPACE, character_table, characters_with, encode
from sknlp.text.strings import Strings

# Korean has spaces, but its particles cling to names.
_READ_BY_CHARACTER = r"[\p{L}&&[\p{scx=Hiragana}\p{scx=Katakana}\p{Hangul}\p{Line_Break=Complex_Context}\p{Tibetan}]]"
_APOSTROPHES = tuple(map(ord, "'’＇"))
_COMMA, _PERIOD, _N, _S, _T = map(ord, ",.nst")
_LOWER_CASE_BIT = 32
# What follows the apostrophe of an English contraction, as a number with a byte for each letter.
_CLITICS = tuple(int.from_bytes(letters) for letters in (b"s", b"m", b"d", b"re", b"ve", b"ll"))
_DIGITS_IN_A_GROUP = 3


@cache
def scan_kinds(finely: bool = True) -> np.ndarray:
    """Each code point's kind, where whatever is read by character counts as Chinese."""
    kinds = (character_table() >> KIND_SHIFT).astype(np.uint8)
    if finely:
        kinds[characters_with(_READ_BY_CHARACTER)] = HAN
    return kinds


def scan(texts: Sequence[str], finely: bool = True) -> tuple[Strings, np.ndarray]:
    """The pieces, as ranges of the texts joined by line breaks, and each text's bounds among them.

    Unless it is done `finely`, as it was not before format 3, contractions stay whole and only Chinese is cut up.
    """
    return scan_codes(encode("\n".join(texts)), bounds_of(lengths(texts) + 1), finely)


def scan_codes(codes: np.ndarray, offsets: np.ndarray, finely: bool) -> tuple[Strings, np.ndarray]:
    starts, ends, bounds = _scan(codes, offsets, scan_kinds(finely), finely)
    return Strings(codes, starts, ends), bounds


@kernel
def _kind(codes: np.ndarray, position: int, kinds: np.ndarray) -> int:
    return np.int64(kinds[codes[position]]) if position < len(codes) else SPACE  # type: ignore[return-value]


@kernel
def _word_end(codes: np.ndarray, start: int, kinds: np.ndarray, finely: bool) -> int:
    """Where the word or number at `start` ends. `U.S.`, `O'Neil` and `3.5` are whole; `'s` and `n't` stand apart."""
    end = start
    while _kind(codes, end, kinds) >= LOWER and end + 1 < len(codes) and codes[end + 1] == _PERIOD:
        end += 2
    if end - start >= 4:
        return end
    end = start
    while True:
        while _kind(codes, end, kinds) >= MARK:
            end += 1
        if end + 1 >= len(codes):
            return end
        before, after = _kind(codes, end - 1, kinds), _kind(codes, end + 1, kinds)
        if codes[end] == _PERIOD or codes[end] == _COMMA:
            if before != DIGIT or after != DIGIT or (finely and _parts_numbers(codes, end, kinds)):
                return end
        elif codes[end] not in _APOSTROPHES or after < LOWER or _clitic_end(codes, end, kinds, finely) > end + 1:
            return end
        elif finely and end - 1 > start and is_negation(codes, end - 1) and _kind(codes, end + 2, kinds) < MARK:
            return end - 1
        end += 1


@kernel
def is_negation(codes: np.ndarray, start: int) -> bool:
    """Whether `n't` stands at `start`."""
    if start + 2 >= len(codes) or codes[start + 1] not in _APOSTROPHES:
        return False
    return codes[start] | _LOWER_CASE_BIT == _N and codes[start + 2] | _LOWER_CASE_BIT == _T


@kernel
def _parts_numbers(codes: np.ndarray, position: int, kinds: np.ndarray) -> bool:
    """Whether a comma stands here with more digits after it than a group has, as in a list of telephone numbers."""
    end = position + 1
    while end <= position + _DIGITS_IN_A_GROUP + 1 and _kind(codes, end, kinds) == DIGIT:
        end += 1
    return codes[position] == _COMMA and end > position + _DIGITS_IN_A_GROUP + 1


@kernel
def _clitic_end(codes: np.ndarray, apostrophe: int, kinds: np.ndarray, finely: bool) -> int:
    """Where an ending such as `'ll` ends, or else where the apostrophe does."""
    end, letters = apostrophe + 1, 0
    while end < apostrophe + 4 and _kind(codes, end, kinds) >= MARK:
        letters, end = letters << 8 | min(int(codes[end]) | _LOWER_CASE_BIT, 255), end + 1
    return end if letters == _S or (finely and letters in _CLITICS) else apostrophe + 1


@kernel
def _scan(codes: np.ndarray, offsets: np.ndarray, kinds: np.ndarray, finely: bool) -> tuple[np.ndarray, ...]:
    starts, ends = np.empty(len(codes), np.int64), np.empty(len(codes), np.int64)
    bounds, count = np.zeros(len(offsets), np.int64), 0
    for text in range(len(offsets) - 1):
        position = offsets[text]
        while position < offsets[text + 1] - 1:
            kind, end = _kind(codes, position, kinds), position + 1
            if kind >= DIGIT:
                end = _word_end(codes, position, kinds, finely)
            elif codes[position] in _APOSTROPHES:
                end = _clitic_end(codes, position, kinds, finely)
            if kind != SPACE:
                while _kind(codes, end, kinds) == MARK:
                    end += 1
                starts[count], ends[count] = position, end
                count += 1
            position = end
        bounds[text + 1] = count
    return starts[:count], ends[:count], bounds
