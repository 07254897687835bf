"""The classifying head of the window encoder."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from sknlp.base.parameters import private_generator
from sknlp.base.state import check_array, public, whole_fit
from sknlp.base.threads import map_parts
from sknlp.classify.base import FEWEST_TO_HOLD_OUT, Classifier
from sknlp.classify.embedding_path import EmbeddingModel, fit_embedding_models, mixed
from sknlp.classify.evidence import readable, temper
from sknlp.classify.linear import N_MODELS, OF_EMBEDDINGS, OF_NGRAMS, LinearPaths, further_folds
from sknlp.classify.ngram_table import NgramTable
from sknlp.features.batch import FeatureBatch, as_batch
from sknlp.features.examples import Examples
from sknlp.heads.base import Plan
from sknlp.heads.windowed import WindowHead
from sknlp.numeric.ragged import even_blocks

if TYPE_CHECKING:
    from torch.nn import Module

_USUAL_TOKENS = 200_000
_DECAY_WITH_VECTORS = 0.5
# Labels are soft, as a teacher's are, if there are this many for each text. They take more passes, and bear them.
_SOFT_LABELS_PER_TEXT, _SOFT_PASSES = 1.1, 2.5
_TOKENS_PER_BLOCK = 24_000
_TOKENS_PER_SMALL_BLOCK = 5000
# A text is trusted in full with this share of the evidence in a typical training text, judged on a sample.
_ENOUGH_EVIDENCE, _SAMPLE_SIZE = 0.3, 1000


@public
class WindowClassifier(Classifier, WindowHead):
    """Classify texts with the pooled window encoder plus a linear n-gram path, behind a `WindowFeaturizer`.

    `y` holds one label a row, a list of labels a row, or an indicator matrix. The network trains without
    `validation_fraction` of the data, or with all of it if `fit` is given `X_val`. The held-out part then sets the
    weights of the paths, which calibrates the probabilities. Behind contextual vectors there is a third path,
    on the encoder's own embedding of the text.

    Parameters
    ----------
    hidden_sizes : tuple of int, default=(128,)
    embedding_size : int or "auto", default="auto"
        `"auto"` is 32, or 128 for pretrained vectors that are 512 or more wide.
    feature_dropout : float, default=0.1
        As in `NERTagger`.
    {shared parameters}
    mixture_ : ndarray of shape (2,) or (3,)
        The factors on the network's logits, on the n-grams' SVM and, if there are any, on the embeddings' models.
    multilabel_ : False, "lists" or "matrix"
    threshold_ : ndarray of shape (n_classes,)
        With several labels a row, the probability above which each is given. Set it to an array or a number.
    """

    def __init__(
        self,
        hidden_sizes: Sequence[int] = (128,),
        *,
        embedding_size: int | str = "auto",
        feature_dropout: float = 0.1,
        activation: str = "relu",
        dropout: float = 0.3,
        l2: float = 0.0,
        learning_rate: float = 0.005,
        schedule: str | dict[str, float] = "linear",
        max_epochs: int | str = "auto",
        batch_size: int | str = "auto",
        early_stopping: bool | str = "auto",
        validation_fraction: float = 0.1,
        patience: int = 5,
        class_weight: dict[Any, float] | str | None = None,
        callbacks: list | None = None,
        device: str = "cpu",
        random_state: Any = None,
        verbose: int = 0,
    ) -> None:
        self.hidden_sizes = hidden_sizes
        self.embedding_size = embedding_size
        self.feature_dropout = feature_dropout
        self.activation = activation
        self.dropout = dropout
        self.l2 = l2
        self.learning_rate = learning_rate
        self.schedule = schedule
        self.max_epochs = max_epochs
        self.batch_size = batch_size
        self.early_stopping = early_stopping
        self.validation_fraction = validation_fraction
        self.patience = patience
        self.class_weight = class_weight
        self.callbacks = callbacks
        self.device = device
        self.random_state = random_state
        self.verbose = verbose

    @whole_fit
    def fit(self, X: Any, y: Any, sample_weight: Any = None, *, X_val: Any = None, y_val: Any = None) -> Self:
        """Train on featurized texts, or token lists, and their labels."""
        self._check_fit_arguments(X_val, y_val)
        batch, rng = as_batch(X), private_generator(self.random_state)
        everything = self._examples(batch, y, sample_weight)
        self._describe_encoder(batch)
        if batch.word_vectors is not None:
            # With one label for a whole text, fast embeddings would memorise it before the vectors could help.
            self.architecture_["embedding_rate"] = 10.0 if _has_soft_labels(everything) else 2.0
        valid = None if X_val is None else self._held_out(self._as_batch(X_val, "X_val"), y_val)
        can_spare = len(everything) >= FEWEST_TO_HOLD_OUT
        train, valid = self._train(everything, valid, self._label_names(), rng, always_hold_out=can_spare)

        paths = LinearPaths(batch, self._outputs(), int(rng.integers(2**31)))
        folds = [] if valid is None else [(train, valid)]
        if X_val is None and can_spare:
            folds += further_folds(everything, train, rng)
        factors = self._calibrate(paths, folds, train, valid or replace(train, rows=train.rows[:0]))
        self._fit_linear_paths(paths, everything, factors)
        return self

    def _calibrate(
        self, paths: LinearPaths, folds: list[tuple[Examples, Examples]], train: Examples, valid: Examples
    ) -> np.ndarray:
        """Set `mixture_`, `gains_`, `offsets_` and `threshold_`, and return the factors for the linear models.

        The linear models are cheap, so they are weighed first, on all `folds`. Their sum is then weighed against
        the network on `valid`, the first fold, which is all that the network has not seen.
        """
        none = np.zeros((N_MODELS, 0, len(self.prior_)), np.float32)
        scores = np.hstack([none, *(paths.held_out_scores(*fold) for fold in folds)])
        linear = paths.weigh(scores, self._truth([held_out for _, held_out in folds] or [valid]))

        batch, truth = valid.inputs.select(valid.rows), self._truth([valid])
        network = self._by_blocks(batch, lambda scores, *_: scores)
        both = np.array([network, linear.logits(scores[:, : len(valid)])])
        whole = paths.weigh_against_network(both, truth)
        self._fit_thresholds(train, truth, whole.logits(both))
        factors = whole.factors[1] * linear.factors
        self.mixture_ = np.array([whole.factors[0], factors[OF_NGRAMS][0]], float)
        if paths.has_embeddings:
            self.mixture_ = np.append(self.mixture_, factors[OF_EMBEDDINGS].sum())
        self.gains_ = whole.gains
        self.offsets_ += whole.offsets + whole.gains * whole.factors[1] * linear.offsets
        return factors

    def _fit_linear_paths(self, paths: LinearPaths, everything: Examples, factors: np.ndarray) -> None:
        self.linear_path_: dict[str, np.ndarray] = {}
        self.embedding_path_: dict[str, np.ndarray] = {}
        self.enough_evidence_ = 1.0
        if paths.has_embeddings:
            models = fit_embedding_models(everything, paths.outputs, paths.seed)
            self.embedding_path_ = mixed(models, factors[OF_EMBEDDINGS])._asdict()
        if paths.ngrams is not None:
            self.linear_path_, intercepts = paths.ngrams.fit(everything, factors[OF_NGRAMS])
            self.offsets_ += self.gains_ * intercepts
            sample = everything.inputs.select(everything.rows[:: len(everything) // _SAMPLE_SIZE + 1])
            unused = np.zeros((len(sample), len(self.prior_)), np.float32)
            evidence = NgramTable.of(**self.linear_path_).add_scores(sample, 0, len(sample), unused)
            self.enough_evidence_ = _ENOUGH_EVIDENCE * float(np.median(evidence))

    def _plan(self, train: Examples) -> Plan:
        has_vectors = "vector_scale" in self.architecture_
        passes = (8 if has_vectors else 6) * np.log2(max(len(self.classes_), 2)) ** 0.4
        passes *= (_USUAL_TOKENS / train.size) ** 0.4 * (_SOFT_PASSES if _has_soft_labels(train) else 1)
        batch_size = int(np.clip(train.size // 100, 200, 2000))
        return Plan(batch_size, int(np.clip(round(passes), 2, 20)), _DECAY_WITH_VECTORS * has_vectors)

    def _build(self, random_state: int) -> tuple["Module", "Module"]:
        from sknlp.nn import PooledModule

        return PooledModule(**self.architecture_, random_state=random_state), self._criterion()

    def _logits(self, X: Any) -> np.ndarray:
        return self._by_blocks(self._as_batch(X), self._mix)

    def _ngram_table(self) -> NgramTable | None:
        return NgramTable.of(**self.linear_path_) if self.linear_path_ else None

    def _by_blocks(
        self, batch: FeatureBatch, finish: Callable[[np.ndarray, FeatureBatch, int, int], np.ndarray]
    ) -> np.ndarray:
        """What `finish` makes of the network's logits, for each block of texts `first:last`."""
        network = self._network(pools=True)
        words = network.embed_words(batch)

        def score(block: tuple[int, int]) -> np.ndarray:
            return finish(network.scores(batch, words, *block)[:, : network.n_outputs].copy(), batch, *block)

        # Small blocks share the work more evenly, but where each computes its own words' shares they repeat it.
        size = _TOKENS_PER_SMALL_BLOCK if words.ndim == 1 else _TOKENS_PER_BLOCK
        if len(batch) < 2:
            return score((0, len(batch)))
        return np.concatenate(list(map_parts(score, even_blocks(batch.bounds, size))))

    def _mix(self, logits: np.ndarray, batch: FeatureBatch, first: int, last: int) -> np.ndarray:
        table = self._derive("ngrams", self._ngram_table)
        logits *= np.float32(self.mixture_[0])
        evidence = np.zeros(last - first, np.float32) if table is None else table.add_scores(batch, first, last, logits)
        if table is None or batch.word_vectors is not None:
            evidence[readable(batch, first, last)] = np.inf
        if self.embedding_path_:
            if batch.sentence_vectors is None:
                raise ValueError("X lacks the sentence embeddings that training had: use the same WindowFeaturizer.")
            logits += EmbeddingModel(**self.embedding_path_).scores(batch.sentence_vectors[first:last])
        temper(logits, self.gains_, self.offsets_, evidence, self.enough_evidence_, self.prior_)
        return logits

    def _check_state(self) -> None:
        super()._check_state()
        n_outputs = len(self.prior_)
        self._check_weights(2, n_outputs)
        check_array("mixture_", self.mixture_, (3 if self.embedding_path_ else 2,))
        check_array("enough_evidence_", np.asarray(self.enough_evidence_), ())
        if path := self.linear_path_:
            keys = path["keys"]
            if keys.ndim != 1 or keys.dtype != np.int64:
                raise ValueError(f"the n-grams' keys are {keys.dtype} in shape {keys.shape}.")
            check_array("the n-grams' rarity", path["rarity"], (len(keys) + 1,))
            check_array("the n-grams' table", path["coefficients"], (len(keys) + 1, n_outputs))
        if self.embedding_path_:
            center, coefficients, intercepts = EmbeddingModel(**self.embedding_path_)
            check_array("the embeddings' center", center, (center.size,))
            check_array("the embeddings' table", coefficients, (center.size, n_outputs))
            check_array("the embeddings' intercepts", intercepts, (n_outputs,))


def _has_soft_labels(examples: Examples) -> bool:
    return len(examples) > _SOFT_LABELS_PER_TEXT * len(np.unique(examples.text_keys()))
