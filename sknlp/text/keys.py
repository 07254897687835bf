"""64-bit keys for strings, as written or folded. Saved models hold them."""

from collections.abc import Iterator

import numpy as np

from sknlp.base.kernel import kernel, plain
from sknlp.numeric.hashing import EMPTY_STRING, mix
from sknlp.text.folding import CODE_MASK, DIGIT, KIND_SHIFT

AS_WRITTEN, FOLDED, DIGITS_FOLDED = range(3)


@kernel
def extend(key: int, codes: np.ndarray, start: int, end: int, table: np.ndarray, form: int) -> int:
    """`key` continued with the characters `codes[start:end]` in the given form."""
    for position in range(start, end):
        code = np.int64(codes[np.uint64(position)])
        if form != AS_WRITTEN:
            entry = np.int64(table[np.uint64(code)])
            is_digit = form == DIGITS_FOLDED and entry >> KIND_SHIFT == DIGIT
            code = np.int64(48) if is_digit else entry & CODE_MASK
        key = mix(key, code)
    return key


@kernel
def string_keys(codes: np.ndarray, starts: np.ndarray, ends: np.ndarray, table: np.ndarray, form: int) -> np.ndarray:
    keys = np.empty(len(starts), np.int64)
    for i in range(len(starts)):
        keys[i] = extend(np.int64(EMPTY_STRING), codes, starts[i], ends[i], table, form)
    return keys


def growing_keys(
    seed: int, codes: np.ndarray, starts: np.ndarray, ends: np.ndarray
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """For each length from 1 on: which strings are so long, and the keys of their beginnings, as written.

    This is for whole vocabularies, which numpy hashes sooner than a kernel compiles.
    """
    rows, keys, length = np.arange(len(starts)), np.full(len(starts), seed), 0
    while (goes_on := ends[rows] - starts[rows] > length).any():
        rows = rows[goes_on]
        keys, length = plain(mix)(keys[goes_on], codes[starts[rows] + length]), length + 1
        yield rows, keys


def vocabulary_keys(codes: np.ndarray, starts: np.ndarray, ends: np.ndarray, seed: int = EMPTY_STRING) -> np.ndarray:
    """The whole strings' keys, by `growing_keys`."""
    whole = np.full(len(starts), seed)
    for rows, keys in growing_keys(seed, codes, starts, ends):
        whole[rows] = keys
    return whole
