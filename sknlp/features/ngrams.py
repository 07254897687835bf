"""Keys of the word and character n-grams in a batch."""

import numpy as np

from sknlp.base.kernel import kernel
from sknlp.features.batch import FeatureBatch
from sknlp.numeric.hashing import EMPTY_STRING, mix
from sknlp.text.folding import CODE_MASK, DIGIT, KIND_SHIFT, character_table
from sknlp.text.strings import Strings

# A character n-gram spans 2 to 5 units. A Chinese character or a symbol is worth more than a letter, so
# that Chinese gets 1- to 3-grams and English 2- to 5-grams.
_LETTER_COST, _OTHER_COST, _LEAST, _MOST = 3, 5, 5, 15
_GAP = 32 | DIGIT << KIND_SHIFT
# A table this empty has few collisions, but only a small one can afford it.
_SLOTS_PER_KEY, _ROOMY = 8, 16_384


def count_ngrams(batch: FeatureBatch, first: int, last: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The distinct keys in each of sentences `first:last` and their counts, flat, and each sentence's bounds."""
    return _count(batch.words, batch.token_words, batch.joins, batch.bounds[first : last + 1], character_table())


@kernel
def most_keys(starts: np.ndarray, ends: np.ndarray, token_words: np.ndarray, first: int, end: int) -> int:
    """Room enough for the n-grams of tokens `first:end`: four from each character or gap, and two from each token."""
    size = 0
    for token in range(first, end):
        size += 4 * (ends[token_words[token]] - starts[token_words[token]] + 2) + 2
    return size


@kernel
def write_keys(
    words: Strings,
    token_words: np.ndarray,
    joins: np.ndarray,
    first: int,
    end: int,
    table: np.ndarray,
    keys: np.ndarray,
) -> int:
    """Write the keys of the text of tokens `first:end` to `keys`, and return their number."""
    codes, starts, ends = words
    # The folded characters, with a gap around each spaced word.
    stream = np.empty(most_keys(starts, ends, token_words, first, end) // 4, np.int64)
    count, length, word, previous_word = 0, 0, np.int64(EMPTY_STRING), np.int64(0)
    for token in range(first, end):
        start, stop = starts[token_words[token]], ends[token_words[token]]
        is_spaced = start < stop and table[codes[start]] >> KIND_SHIFT >= DIGIT
        if is_spaced and (length == 0 or stream[length - 1] != _GAP):
            stream[length] = _GAP
            length += 1
        for position in range(start, stop):
            entry = np.int64(table[codes[np.uint64(position)]])
            stream[np.uint64(length)], word = entry, mix(word, entry & CODE_MASK)
            length += 1
        if is_spaced:
            stream[length] = _GAP
            length += 1
        if token + 1 == end or not joins[token + 1]:
            keys[count], keys[count + 1] = mix(word, -1), mix(mix(previous_word, 1), word)
            count += 2
            word, previous_word = np.int64(EMPTY_STRING), word
    for start in range(length):
        key, cost = np.int64(EMPTY_STRING), 0
        for position in range(start, length):
            entry = stream[np.uint64(position)]
            cost += _LETTER_COST if entry >> KIND_SHIFT >= DIGIT else _OTHER_COST
            if cost > _MOST:
                break
            key = mix(key, entry & CODE_MASK)
            if cost >= _LEAST:
                keys[np.uint64(count)] = key
                count += 1
    return count


@kernel
def _n_slots(n_keys: int) -> int:
    least, size = min(_SLOTS_PER_KEY * n_keys, n_keys + n_keys // 2 + _ROOMY), 1
    while size < least:
        size *= 2
    return size


@kernel
def with_room(slots: np.ndarray, n_keys: int) -> np.ndarray:
    """Scratch space for `tally`: `slots`, or more if they are too few for this many keys."""
    return slots if len(slots) >= _n_slots(n_keys) else np.zeros(_n_slots(n_keys), np.uint32)


@kernel
def tally(keys: np.ndarray, n_keys: int, counts: np.ndarray, slots: np.ndarray) -> int:
    """Move the distinct ones of the first `n_keys` keys to the front, write their `counts`, and return their number.

    `slots` is a hash table of places in `keys`, counted from 1, and is left empty.
    """
    size = _n_slots(n_keys)
    mask, one, end = np.uint64(size - 1), np.uint64(1), np.uint64(0)
    for position in range(n_keys):
        key = keys[position]
        slot = np.uint64(key) & mask
        # Whether a key is new cannot be predicted, so nothing here branches on that.
        while (slots[slot] != 0) & (keys[max(slots[slot], one) - one] != key):
            slot = (slot + one) & mask
        is_new = slots[slot] == 0
        place = end if is_new else slots[slot] - one
        keys[end], counts[end], slots[slot] = key, 0, place + one
        counts[place] += 1
        end += np.uint64(is_new)
    for place in range(np.uint64(size)):
        slots[place] = 0
    return np.int64(end)  # type: ignore[return-value]


@kernel
def _count(
    words: Strings, token_words: np.ndarray, joins: np.ndarray, bounds: np.ndarray, table: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    _, starts, ends = words
    most = most_keys(starts, ends, token_words, bounds[0], bounds[-1])
    keys, counts, slots = np.empty(most, np.int64), np.empty(most, np.float32), np.zeros(0, np.uint32)
    key_bounds, size = np.zeros(len(bounds), np.int32), 0
    for text in range(len(bounds) - 1):
        count = write_keys(words, token_words, joins, bounds[text], bounds[text + 1], table, keys[size:])
        slots = with_room(slots, count)
        size += tally(keys[size:], count, counts[size:], slots)
        key_bounds[text + 1] = size
    return keys[:size], counts[:size].copy(), key_bounds
