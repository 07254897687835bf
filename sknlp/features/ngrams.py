"""Keys of the word and character n-grams in a batch."""

import numpy as np

from sknlp.base.kernel import kernel
from sknlp.features.batch import FeatureBatch
from sknlp.numeric.hashing import EMPTY_STRING, mix
from sknlp.text.folding import CODE_MASK, DIGIT, KIND_SHIFT, character_table

# A character n-gram spans 2 to 5 units. A Chinese character or a symbol is worth more than a letter, so
# that Chinese gets 1- to 3-grams and English 2- to 5-grams.
_LETTER_COST, _OTHER_COST, _LEAST, _MOST = 3, 5, 5, 15
_GAP = 32 | DIGIT << KIND_SHIFT


def ngram_keys(batch: FeatureBatch, first: int, last: int) -> tuple[np.ndarray, np.ndarray]:
    """The n-grams of sentences `first:last`, flat, and each sentence's bounds among them."""
    return _ngram_keys(*batch.words, batch.token_words, batch.joins, batch.bounds[first : last + 1], character_table())


@kernel
def _ngram_keys(
    codes: np.ndarray,
    starts: np.ndarray,
    ends: np.ndarray,
    token_words: np.ndarray,
    joins: np.ndarray,
    bounds: np.ndarray,
    table: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    size = len(bounds)
    for token in range(bounds[0], bounds[-1]):
        size += ends[token_words[token]] - starts[token_words[token]] + 2
    stream, keys = np.empty(size, np.int64), np.empty(5 * size, np.int64)
    key_bounds = np.zeros(len(bounds), np.int64)
    count = 0
    for sentence in range(len(bounds) - 1):
        length, word, previous_word = 0, np.int64(EMPTY_STRING), np.int64(0)
        for token in range(bounds[sentence], bounds[sentence + 1]):
            start, end = starts[token_words[token]], ends[token_words[token]]
            is_spaced = start < end and table[codes[start]] >> KIND_SHIFT >= DIGIT
            if is_spaced and (length == 0 or stream[length - 1] != _GAP):
                stream[length] = _GAP
                length += 1
            for position in range(start, end):
                stream[length] = table[codes[position]]
                word = mix(word, stream[length] & CODE_MASK)
                length += 1
            if is_spaced:
                stream[length] = _GAP
                length += 1
            if token + 1 == bounds[sentence + 1] or not joins[token + 1]:
                keys[count], keys[count + 1] = mix(word, -1), mix(mix(previous_word, 1), word)
                count += 2
                word, previous_word = np.int64(EMPTY_STRING), word
        for start in range(length):
            key, cost = np.int64(EMPTY_STRING), 0
            for position in range(start, length):
                cost += _LETTER_COST if stream[position] >> KIND_SHIFT >= DIGIT else _OTHER_COST
                if cost > _MOST:
                    break
                key = mix(key, stream[position] & CODE_MASK)
                if cost >= _LEAST:
                    keys[count] = key
                    count += 1
        key_bounds[sentence + 1] = count
    return keys[:count], key_bounds
