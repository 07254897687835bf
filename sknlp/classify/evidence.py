"""Answering with the class shares where a text holds little to go by.

A network and an SVM give some score to any text, and training has no empty or foreign texts to tell them which.
"""

import numpy as np

from sknlp.base.kernel import kernel
from sknlp.features.batch import FeatureBatch
from sknlp.features.vocabulary import UNKNOWN
from sknlp.text.folding import HAN, KIND_SHIFT, character_table

_NO_VECTORS = np.zeros((0, 0), np.float32)


def readable(batch: FeatureBatch, first: int, last: int) -> np.ndarray:
    """Which of sentences `first:last` the network can read, even if their n-grams say nothing.

    Those have a word with a pretrained vector or, where n-grams are off, any known token.
    """
    vectors = batch.word_vectors
    # Kernels cannot read half precision, but zero has the same bits in every type.
    bits = (_NO_VECTORS if vectors is None else np.ascontiguousarray(vectors)).view(np.uint8)
    bounds, words = batch.bounds[first : last + 1], batch.token_words
    return _readable(*batch.words, words, bounds, batch.word_features, batch.joins is None, bits, character_table())


@kernel
def _readable(
    codes: np.ndarray,
    starts: np.ndarray,
    ends: np.ndarray,
    token_words: np.ndarray,
    bounds: np.ndarray,
    word_features: np.ndarray,
    known_counts: bool,
    vector_bits: np.ndarray,
    table: np.ndarray,
) -> np.ndarray:
    found = np.zeros(len(bounds) - 1, np.bool_)
    for text in range(len(found)):
        for word in token_words[bounds[text] : bounds[text + 1]]:
            is_word = starts[word] < ends[word] and table[codes[starts[word]]] >> KIND_SHIFT >= HAN
            has_vector = is_word and len(vector_bits) > 0 and vector_bits[word].any()
            if has_vector or (known_counts and word_features[word, 0] != UNKNOWN):
                found[text] = True
                break
    return found


@kernel
def temper(
    logits: np.ndarray, gains: np.ndarray, offsets: np.ndarray, evidence: np.ndarray, enough: float, prior: np.ndarray
) -> None:
    """Calibrate `logits` in place, then draw each row with less than `enough` evidence toward `prior`."""
    for row in range(len(logits)):
        trust = np.float32(1 if evidence[row] >= enough else (evidence[row] / enough) ** 2)
        for output in range(len(prior)):
            calibrated = gains[output] * logits[row, output] + offsets[output]
            logits[row, output] = trust * calibrated + (1 - trust) * prior[output]
