"""What `"auto"` means for each network, and why. The numbers were chosen on dev sets and by cross-validation."""

from dataclasses import dataclass

import numpy as np

from sknlp.features.batch import FeatureBatch
from sknlp.nn.examples import Examples

_FEW_TOKENS, _USUAL_TOKENS, _MANY_TOKENS = 20_000, 200_000, 1_000_000
# Vectors this wide lose too much in a narrow embedding.
_WIDE_VECTORS, _NARROW_EMBEDDING, _WIDE_EMBEDDING = 512, 32, 128
# An epoch takes about this many steps, as far as the bounds on a batch's size allow.
_STEPS_PER_EPOCH = 100
# In any ordinary text, at least this share of the features occurs no more than so often.
_USUAL_RARE_SHARE, _RARE_COUNT = 0.1, 5
# A teacher's probabilities are not learned by heart as labels are, so `distill` gives a classifier this many passes.
EPOCHS_ON_SOFT_LABELS = 8


@dataclass(frozen=True)
class Recipe:
    """A value for each of the parameters of the same names, which a user's own value replaces."""

    batch_size: int
    max_epochs: int
    weight_decay: float = 0.0
    n_networks: int = 1


def _has_encoder(batch: FeatureBatch) -> bool:
    vectors = batch.vocabulary.vectors
    return vectors is not None and vectors.is_contextual


def _clip(value: float, lowest: int, highest: int) -> int:
    return int(np.clip(round(value), lowest, highest))


def tagging(train: Examples) -> Recipe:
    size, vector_size = train.size, train.inputs.layout.vector_size
    # Small corpora need more passes to take enough steps, and the largest still gain from seven.
    passes = max(9 * (_USUAL_TOKENS / size) ** 0.3, 8 if size < _MANY_TOKENS else 7)
    # The projection of narrow vectors is slow to learn, and does not overfit.
    passes *= 1.4 if 0 < vector_size < _WIDE_VECTORS else 1
    return Recipe(
        batch_size=_clip(size // _STEPS_PER_EPOCH, 200, 1000),
        max_epochs=_clip(passes, 1, 50),
        # Decay pays on few tokens, and costs on many.
        weight_decay=0.3 * min(_FEW_TOKENS / size, 1),
        # An encoder's time hides that of more networks, whose mean is better by most of a point.
        n_networks=4 if _has_encoder(train.inputs) else 1,
    )


def tagger_embedding_size(batch: FeatureBatch) -> int:
    """Behind an encoder, several narrow networks do better than a wide one."""
    return _NARROW_EMBEDDING if _has_encoder(batch) else classifier_embedding_size(batch)


def tagger_temperature(batch: FeatureBatch, feature_counts: np.ndarray) -> float:
    """Training leaves the margins too wide for unknown words: less so with vectors, which such a word still has.

    Where hardly any feature is rare, as in forms and logs, new text will hold nothing unknown.
    """
    openness = min(float(np.mean(feature_counts[feature_counts > 0] <= _RARE_COUNT)) / _USUAL_RARE_SHARE, 1)
    return 1 + openness * (0.96 if batch.word_vectors is None else 0.56)


def scrap_share(n_tokens: int) -> float:
    """The share of a tagger's training that is in scraps of sentences. A large corpus has such scraps of its own."""
    return 0.08 * min(_FEW_TOKENS / n_tokens, 1) ** 0.5


def classifying_texts(train: Examples, n_classes: int) -> Recipe:
    """One network is enough, since it is mixed with the linear models."""
    has_vectors = train.inputs.word_vectors is not None
    # A label for a whole text is soon learned by heart. Vectors, many classes and little text all delay that.
    passes = (8 if has_vectors else 6) * np.log2(max(n_classes, 2)) ** 0.4 * (_USUAL_TOKENS / train.size) ** 0.4
    return Recipe(
        batch_size=_clip(train.size // _STEPS_PER_EPOCH, 200, 2000),
        max_epochs=_clip(passes, 2, 20),
        weight_decay=0.5 if has_vectors else 0.0,
    )


def classifier_embedding_size(batch: FeatureBatch) -> int:
    return _WIDE_EMBEDDING if batch.layout.vector_size >= _WIDE_VECTORS else _NARROW_EMBEDDING


def classifier_embedding_rate(batch: FeatureBatch) -> float:
    """Embeddings that learn fast would memorise the texts before the vectors could help."""
    return 20.0 if batch.word_vectors is None else 2.0


def classifying_rows(train: Examples) -> Recipe:
    """About 2,000 steps where 5 to 40 passes allow that, and never fewer than 120."""
    batch_size = _clip(train.size // 20, 16, 128)
    steps_per_epoch = -(-train.size // batch_size)
    return Recipe(batch_size, max(_clip(2000 * batch_size // train.size, 5, 40), 120 // steps_per_epoch))


def judging_aspects(train: Examples) -> Recipe:
    return Recipe(
        batch_size=_clip(train.size // _STEPS_PER_EPOCH, 200, 700),
        max_epochs=_clip(5 * (_USUAL_TOKENS / train.size) ** 0.3, 3, 30),
        weight_decay=0.3,
        # Without vectors, the linear model evens out a network's errors as well as more networks would.
        n_networks=1 if train.inputs.word_vectors is None else 4,
    )


def aspect_embedding_rate(batch: FeatureBatch) -> float:
    """The more that the vectors know of a word, the less its own embedding needs to learn."""
    return 2.0 if _has_encoder(batch) else 20.0 if batch.word_vectors is None else 8.0
