"""Answering with the class shares where a text holds little to go by.

A network and an SVM give some score to any text, and training has no empty or foreign texts to tell them which.
"""

import numpy as np

from sknlp.base.kernel import kernel
from sknlp.features.batch import UNKNOWN, FeatureBatch
from sknlp.text.folding import HAN, KIND_SHIFT, character_table
from sknlp.text.strings import Strings

_NO_VECTORS = np.zeros((0, 0), np.uint8)
# What only parts sentences and clauses, as folded. Brackets and other symbols make faces, which do say something.
_PERIOD = ord(".")
_SENTENCE_MARKS = tuple(map(ord, ".,;:!?'\"-。、…—“”‘"))


def trust_in(batch: FeatureBatch, first: int, last: int, evidence: np.ndarray, enough: float) -> np.ndarray:
    """How far each of sentences `first:last` is trusted, from 0 to 1, given the `evidence` in its n-grams.

    One that the network can read is trusted in full: it has a word with a pretrained vector or, where n-grams are
    off, any known token. One of nothing but sentence marks is not trusted at all.
    """
    vectors, bounds = batch.word_vectors, batch.bounds[first : last + 1]
    # Kernels cannot read half precision, but zero has the same bits in every type.
    bits = _NO_VECTORS if vectors is None else np.ascontiguousarray(vectors).view(np.uint8)
    known = batch.word_features if batch.joins is None else batch.word_features[:0]
    return _trust(batch.words, batch.token_words, bounds, known, bits, evidence, enough, character_table())


@kernel
def _trust(
    words: Strings,
    token_words: np.ndarray,
    bounds: np.ndarray,
    word_features: np.ndarray,
    vector_bits: np.ndarray,
    evidence: np.ndarray,
    enough: float,
    table: np.ndarray,
) -> np.ndarray:
    trust = np.zeros(len(bounds) - 1, np.float32)
    for text in range(len(trust)):
        for word in token_words[bounds[text] : bounds[text + 1]]:
            entry = table[words.codes[words.starts[word]]] if words.starts[word] < words.ends[word] else _PERIOD
            if entry in _SENTENCE_MARKS:
                continue
            has_vector = entry >> KIND_SHIFT >= HAN and len(vector_bits) > 0 and vector_bits[word].any()
            is_known = len(word_features) > 0 and word_features[word, 0] != UNKNOWN
            if has_vector or is_known or evidence[text] >= enough:
                trust[text] = 1
                break
            trust[text] = (evidence[text] / enough) ** 2
    # Models of format 1 trust every text.
    return trust if enough else np.ones_like(trust)


@kernel
def temper(logits: np.ndarray, gains: np.ndarray, offsets: np.ndarray, trust: np.ndarray, prior: np.ndarray) -> None:
    """Calibrate `logits` in place, and draw each row toward `prior` as far as it is not trusted."""
    for row in range(len(logits)):
        for output in range(len(prior)):
            calibrated = gains[output] * logits[row, output] + offsets[output]
            logits[row, output] = trust[row] * calibrated + (1 - trust[row]) * prior[output]
