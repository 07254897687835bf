"""64-bit keys, and tables that look them up.

Saved models store these keys in place of words: changing a hash changes the model format.
Key 0 means "nothing".
"""

import numpy as np

from sknlp.base.kernel import kernel, plain

EMPTY_STRING = 0x2545F4914F6CDD1D
_UNSETTLED = -1
_KEYS_PER_BLOCK = 1 << 15


@kernel
def mix(key: int, value: int) -> int:
    # Unsigned, because the compiler may assume that a signed product never overflows.
    product = np.uint64(np.int64(key) ^ np.int64(value)) * np.uint64(0x5851F42D4C957F2D)
    return np.int64(product ^ (product >> np.uint64(29)))  # type: ignore[return-value]


@kernel
def empty_index(capacity: int) -> np.ndarray:
    """An open-addressing table of (key, value) rows, at most half full at `capacity` keys."""
    size = 2
    while size <= 2 * capacity:
        size *= 2
    return np.zeros((size, 2), np.int64)


@kernel
def slot_of(index: np.ndarray, key: int) -> np.uint64:
    """The row that holds `key`, or the free row where it would go."""
    mask = np.uint64(len(index) - 1)
    slot = np.uint64(key) & mask
    while (index[slot, 0] != key) & (index[slot, 0] != 0):
        slot = (slot + np.uint64(1)) & mask
    return slot


def build_index(keys: np.ndarray, values: np.ndarray) -> np.ndarray:
    """A table from keys to values. Of equal keys the first wins.

    This is numpy, since a first prediction builds such tables and should not wait for the compiler.
    """
    index = plain(empty_index)(len(keys))
    held_keys, held_values, mask = index[:, 0], index[:, 1], len(index) - 1
    for first in range(0, len(keys), _KEYS_PER_BLOCK):
        block = slice(first, first + _KEYS_PER_BLOCK)
        # Of several writes to one slot the last stays, so the keys go in reverse.
        waiting = first + np.flatnonzero(keys[block])[::-1]
        slots = keys[waiting] & mask
        while len(waiting):
            is_free = held_keys[slots] == 0
            taken, takers = slots[is_free], waiting[is_free]
            held_keys[taken], held_values[taken] = keys[takers], values[takers]
            goes_on = held_keys[slots] != keys[waiting]
            waiting, slots = waiting[goes_on], (slots[goes_on] + 1) & mask
    return index


@kernel
def look_up(index: np.ndarray, keys: np.ndarray) -> np.ndarray:
    """The value of each key, 0 where it is missing, in the shape of `keys`."""
    flat = keys.ravel()
    values = np.empty(len(flat), np.int32)
    mask = np.uint64(len(index) - 1)
    # This loop has no branch, so its cache misses overlap and nothing is mispredicted. It settles most keys.
    for i in range(len(flat)):
        key, slot = flat[i], np.uint64(flat[i]) & mask
        following = (slot + np.uint64(1)) & mask
        slot = slot if (index[slot, 0] == key) | (index[slot, 0] == 0) else following
        values[i] = index[slot, 1] if (index[slot, 0] == key) | (index[slot, 0] == 0) else _UNSETTLED
    for i in range(len(flat)):
        if values[i] == _UNSETTLED:
            values[i] = index[slot_of(index, flat[i]), 1] if flat[i] else 0
    return values.reshape(keys.shape)


@kernel
def factorize(keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Number the distinct keys in order of appearance: each key's number, and where each first stands."""
    numbers = np.empty(len(keys), np.int32)
    firsts = np.empty(len(keys), np.int64)
    # Distinct keys are usually few, and a small table stays in the processor's cache.
    index = empty_index(min(len(keys), 4096))
    count = 0
    for i in range(len(keys)):
        slot = slot_of(index, keys[i])
        if index[slot, 1] == 0:
            firsts[count] = i
            count += 1
            index[slot, 0] = keys[i]
            index[slot, 1] = count
        numbers[i] = index[slot, 1] - 1
        if 2 * count >= len(index):
            old = index
            index = empty_index(2 * count)
            for row in range(len(old)):
                if old[row, 1]:
                    slot = slot_of(index, old[row, 0])
                    index[slot, 0] = old[row, 0]
                    index[slot, 1] = old[row, 1]
    return numbers, firsts[:count]


def count_keys(keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The distinct keys other than 0, and how often each occurs."""
    keys = keys[keys != 0]
    numbers, firsts = factorize(keys)
    return keys[firsts], np.bincount(numbers)
