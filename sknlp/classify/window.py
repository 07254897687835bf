"""The classifier of featurized texts."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Self, TypeVar

import numpy as np

from sknlp.base.inputs import refuse_columns
from sknlp.base.parameters import private_generator
from sknlp.base.state import Array, Shapes, public, whole_fit
from sknlp.base.threads import map_parts
from sknlp.classify.base import FEWEST_TO_HOLD_OUT, Classifier
from sknlp.classify.embedding_path import EmbeddingModel, fit_embedding_models, mixed
from sknlp.classify.evidence import temper, trust_in
from sknlp.classify.linear import N_MODELS, OF_EMBEDDINGS, OF_NGRAMS, LinearPaths, further_folds
from sknlp.classify.ngram_table import NgramTable
from sknlp.features.batch import FeatureBatch, as_batch
from sknlp.nn import recipes
from sknlp.nn.designs import PooledDesign, encoder_inputs
from sknlp.nn.examples import Examples, TrainingNoise
from sknlp.nn.forward import WindowNetwork
from sknlp.nn.training import WINDOW_RULES, Trainer, with_shared_parameters
from sknlp.numeric.ragged import even_blocks

T = TypeVar("T")

_TOKENS_PER_BLOCK = 24_000
_TOKENS_PER_SMALL_BLOCK = 10_000
# A text is trusted in full with this share of the evidence in a typical training text, judged on a sample.
_ENOUGH_EVIDENCE, _SAMPLE_SIZE = 0.3, 1000


@public
@with_shared_parameters
@dataclass(eq=False, repr=False, kw_only=True)
class WindowClassifier(Classifier):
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

    Examples
    --------
    >>> from sknlp import WindowFeaturizer
    >>> features = WindowFeaturizer().fit(["great food", "awful food"])
    >>> classifier = WindowClassifier(random_state=0).fit(features.transform(["great food", "awful food"]), [1, 0])
    >>> classifier.predict(features.transform(["just great"])).tolist()
    [1]
    """

    _design_type = PooledDesign

    embedding_size: int | str = "auto"
    feature_dropout: float = 0.1
    dropout: float = 0.3

    @whole_fit
    def fit(self, X: Any, y: Any, sample_weight: Any = None, *, X_val: Any = None, y_val: Any = None) -> Self:
        """Train on featurized texts, or token lists, and their labels."""
        trainer = Trainer(self, private_generator(self.random_state))
        trainer.check(WINDOW_RULES, X_val, y_val)
        batch = _of_one_column(as_batch(X))
        everything = self._examples(batch, y, sample_weight)
        design = PooledDesign(
            **trainer.layers(),
            **encoder_inputs(batch),
            embedding_size=trainer.chosen("embedding_size", recipes.classifier_embedding_size(batch)),
            embedding_rate=recipes.classifier_embedding_rate(batch),
            n_outputs=len(self.prior_),
        )
        dev = None if X_val is None else self._held_out(design.checked(X_val, "X_val"), y_val)
        can_spare = len(everything) >= FEWEST_TO_HOLD_OUT
        train, valid = trainer.split(everything, dev, can_spare)
        train.noise = TrainingNoise(batch, train.rows, self.feature_dropout, [])
        recipe = recipes.classifying_texts(train, len(self.classes_))
        self._fit_network(trainer, design, recipe, train, valid, dev is not None)

        paths = LinearPaths(batch, self._outputs(), int(trainer.rng.integers(2**31)))
        folds = [] if valid is None else [(train, valid)]
        if dev is None and can_spare:
            folds += further_folds(everything, train, trainer.rng)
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
        network = np.concatenate(self._by_blocks(batch, lambda scores, *_: scores))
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

    @property
    def _network(self) -> WindowNetwork:
        return self._derive("network", lambda: WindowNetwork(PooledDesign(**self.architecture_), self.weights_))

    def _logits(self, X: Any) -> tuple[np.ndarray, np.ndarray]:
        parts = self._by_blocks(_of_one_column(self._network.design.checked(X)), self._mix)
        logits, trust = parts[0] if len(parts) == 1 else map(np.concatenate, zip(*parts, strict=True))
        return logits, trust

    def _by_blocks(self, batch: FeatureBatch, finish: Callable[[np.ndarray, FeatureBatch, int, int], T]) -> list[T]:
        """What `finish` makes of the network's logits, for each block of texts `first:last`."""
        network = self._network
        words = network.embed_words(batch)

        def score(block: tuple[int, int]) -> T:
            return finish(network.scores(batch, words, *block)[:, : network.n_outputs].copy(), batch, *block)

        if len(batch) < 2:
            return [score((0, len(batch)))]
        # Small blocks share the work more evenly, but where each computes its own words' shares they repeat it.
        size = _TOKENS_PER_SMALL_BLOCK if words.ndim == 1 else _TOKENS_PER_BLOCK
        return list(map_parts(score, even_blocks(batch.bounds, size)))

    def _mix(self, logits: np.ndarray, batch: FeatureBatch, first: int, last: int) -> tuple[np.ndarray, np.ndarray]:
        table = self._derive("ngrams", lambda: NgramTable.of(**self.linear_path_) if self.linear_path_ else None)
        logits *= np.float32(self.mixture_[0])
        evidence = np.zeros(last - first, np.float32) if table is None else table.add_scores(batch, first, last, logits)
        if self.embedding_path_:
            if batch.sentence_vectors is None:
                raise ValueError("X lacks the sentence embeddings that training had: use the same WindowFeaturizer.")
            logits += EmbeddingModel(**self.embedding_path_).scores(batch.sentence_vectors[first:last])
        trust = trust_in(batch, first, last, evidence, self.enough_evidence_)
        temper(logits, self.gains_, self.offsets_, trust, self.prior_)
        return logits, trust

    def _shapes(self) -> Shapes:
        shapes: dict[str, Any] = {"mixture_": Array((3 if self.embedding_path_ else 2,)), "enough_evidence_": Array(())}
        if self.linear_path_:
            count = len(self.linear_path_["keys"])
            table = Array((count + 1, len(self.prior_)))
            shapes["linear_path_"] = {
                "keys": Array((count,), np.int64),
                "rarity": Array((count + 1,)),
                "coefficients": table,
            }
        if self.embedding_path_:
            size = len(self.embedding_path_["center"])
            table = Array((size, len(self.prior_)))
            shapes["embedding_path_"] = {
                "center": Array((size,)),
                "coefficients": table,
                "intercepts": Array(self.prior_.shape),
            }
        return {**super()._shapes(), **shapes}


def _of_one_column(batch: FeatureBatch) -> FeatureBatch:
    if batch.form == "table":
        refuse_columns(list(range(batch.bounds[1])))
    return batch
