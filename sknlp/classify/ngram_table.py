"""A fitted table of n-grams, and the kernel that scores texts with it."""

from typing import NamedTuple

import numpy as np

from sknlp.base.kernel import kernel
from sknlp.classify.svm import add_products
from sknlp.features.batch import FeatureBatch
from sknlp.features.ngrams import most_keys, tally, with_room, write_keys
from sknlp.numeric.hashing import build_index, look_up
from sknlp.text.folding import character_table
from sknlp.text.strings import Strings

# The length of a text's vector of TF-IDF values, which the SVM's settings assume.
LENGTH = 1.4


class NgramTable(NamedTuple):
    """Row 0 of the last three stands for unknown n-grams: they add to a text's length, and to no score."""

    rows_by_key: np.ndarray
    rarity: np.ndarray
    coefficients: np.ndarray
    pulls: np.ndarray  # how far each n-gram can move the scores of two classes apart

    @classmethod
    def of(cls, keys: np.ndarray, rarity: np.ndarray, coefficients: np.ndarray) -> "NgramTable":
        pulls = coefficients.max(axis=1, initial=0) - coefficients.min(axis=1, initial=0)
        return cls(build_index(keys, np.arange(1, len(keys) + 1)), rarity, coefficients, pulls)

    def add_scores(self, batch: FeatureBatch, first: int, last: int, scores: np.ndarray) -> np.ndarray:
        """Add the scores of sentences `first:last` to `scores`, and return the evidence in each.

        A text's evidence is the pull of all its n-grams, in whatever direction.
        """
        bounds = batch.bounds[first : last + 1]
        return _add_scores(batch.words, batch.token_words, batch.joins, bounds, character_table(), self, scores)


@kernel
def weigh(ids: np.ndarray, values: np.ndarray, first: int, end: int, rarity: np.ndarray) -> None:
    """Turn one text's counts into TF-IDF values. An unknown n-gram counts once, however often it occurs."""
    square = np.float32(1e-12)
    for position in range(np.uint64(first), np.uint64(end)):
        row = np.uint32(ids[position])
        values[position] = np.sqrt(values[position] if row else np.float32(1)) * rarity[row]
        square += values[position] * values[position]
    scale = np.float32(LENGTH / np.sqrt(square))
    for position in range(np.uint64(first), np.uint64(end)):
        values[position] *= scale


@kernel
def _add_scores(
    words: Strings,
    token_words: np.ndarray,
    joins: np.ndarray,
    bounds: np.ndarray,
    table: np.ndarray,
    ngrams: NgramTable,
    scores: np.ndarray,
) -> np.ndarray:
    _, starts, ends = words
    (rows_by_key, rarity, coefficients, pulls), most = ngrams, 0
    for text in range(len(bounds) - 1):
        most = max(most, most_keys(starts, ends, token_words, bounds[text], bounds[text + 1]))
    keys, values, slots = np.empty(most, np.int64), np.empty(most, np.float32), np.zeros(0, np.uint32)
    evidence = np.zeros(len(bounds) - 1, np.float32)
    for text in range(len(bounds) - 1):
        count = write_keys(words, token_words, joins, bounds[text], bounds[text + 1], table, keys)
        slots = with_room(slots, count)
        end = tally(keys, count, values, slots)
        ids = look_up(rows_by_key, keys[:end])
        weigh(ids, values, 0, end, rarity)
        add_products(ids, values, 0, end, coefficients, scores[text])
        total = np.float32(0)
        for position in range(end):
            total += values[position] * pulls[np.uint32(ids[position])]
        evidence[text] = total
    return evidence
