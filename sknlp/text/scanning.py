"""Cutting raw text into pieces: Chinese characters, alphabetic words, numbers and symbols."""

from collections.abc import Sequence

import numpy as np

from sknlp.base.kernel import kernel
from sknlp.numeric.ragged import lengths
from sknlp.text.folding import DIGIT, KIND_SHIFT, LOWER, MARK, SPACE, character_table, encode
from sknlp.text.strings import Strings

_APOSTROPHE, _COMMA, _PERIOD, _S = map(ord, "',.s")


def scan(texts: Sequence[str]) -> tuple[Strings, np.ndarray]:
    """Split texts into Chinese characters, alphabetic words, numbers and symbols.

    Returns the tokens, as ranges of the texts joined by line breaks, and each text's bounds among them.
    """
    codes = encode("\n".join(texts))
    starts, ends, bounds = _scan(codes, lengths(texts), character_table())
    return Strings(codes, starts, ends), bounds


@kernel
def _kind(codes: np.ndarray, position: int, table: np.ndarray) -> int:
    return np.int64(table[codes[position]]) >> KIND_SHIFT if position < len(codes) else SPACE  # type: ignore[return-value]


@kernel
def _word_end(codes: np.ndarray, start: int, table: np.ndarray) -> int:
    """Where the word or number at `start` ends. `U.S.`, `don't` and `3.5` are whole; `'s` stands apart."""
    end = start
    while _kind(codes, end, table) >= LOWER and end + 1 < len(codes) and codes[end + 1] == _PERIOD:
        end += 2
    if end - start >= 4:
        return end
    end = start
    while True:
        while _kind(codes, end, table) >= MARK:
            end += 1
        if end + 1 >= len(codes):
            return end
        before, after = _kind(codes, end - 1, table), _kind(codes, end + 1, table)
        if codes[end] == _PERIOD or codes[end] == _COMMA:
            if before != DIGIT or after != DIGIT:
                return end
        elif table[codes[end]] != _APOSTROPHE or after < LOWER or _is_possessive(codes, end, table):
            return end
        end += 1


@kernel
def _is_possessive(codes: np.ndarray, position: int, table: np.ndarray) -> bool:
    return (
        table[codes[position]] == _APOSTROPHE
        and position + 1 < len(codes)
        and codes[position + 1] | 32 == _S
        and _kind(codes, position + 2, table) < MARK
    )


@kernel
def _scan(codes: np.ndarray, text_lengths: np.ndarray, table: np.ndarray) -> tuple[np.ndarray, ...]:
    starts, ends = np.empty(len(codes), np.int64), np.empty(len(codes), np.int64)
    bounds = np.zeros(len(text_lengths) + 1, np.int64)
    count = position = 0
    for text in range(len(text_lengths)):
        text_end = position + text_lengths[text]
        while position < text_end:
            kind = _kind(codes, position, table)
            end = position + 1
            if kind >= DIGIT:
                end = _word_end(codes, position, table)
            elif table[codes[position]] == _APOSTROPHE and _is_possessive(codes, position, table):
                end += 1
            if kind != SPACE:
                while _kind(codes, end, table) == MARK:
                    end += 1
                starts[count], ends[count] = position, end
                count += 1
            position = end
        bounds[text + 1] = count
        position += 1
    return starts[:count], ends[:count], bounds
