"""The classifier of featurized texts."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from sknlp.base.inputs import refuse_columns
from sknlp.base.kernel import kernel
from sknlp.base.parameters import private_generator
from sknlp.base.state import Array, Shapes, public, whole_fit
from sknlp.base.threads import map_parts
from sknlp.classify.base import FEWEST_TO_HOLD_OUT, Classifier
from sknlp.classify.linear import N_MODELS, OF_EMBEDDINGS, OF_NGRAMS, LinearPaths, embedding_scores, further_folds
from sknlp.classify.ngram_path import NgramTable
from sknlp.features.batch import UNKNOWN, FeatureBatch, as_batch
from sknlp.nn import recipes
from sknlp.nn.designs import PooledDesign, encoder_inputs
from sknlp.nn.examples import Examples, TrainingNoise
from sknlp.nn.forward import WindowNetwork
from sknlp.nn.training import WINDOW_RULES, Trainer, with_shared_parameters
from sknlp.numeric.ragged import even_blocks
from sknlp.text.folding import HAN, KIND_SHIFT, character_table

_TOKENS_PER_BLOCK = 24_000
_TOKENS_PER_SMALL_BLOCK = 10_000
# A text is trusted in full with this share of the evidence in a typical training text, judged on a sample.
_ENOUGH_EVIDENCE, _SAMPLE_SIZE = 0.3, 1000
_NO_VECTORS, _NO_FEATURES = np.zeros((0, 0), np.uint8), np.zeros((0, 0), np.int32)
# What only parts sentences and clauses, as folded. Brackets and other symbols make faces, which do say something.
_PERIOD = ord(".")
_SENTENCE_MARKS = tuple(map(ord, ".,;:!?'\"-。、…—“”‘"))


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
        network = np.concatenate(_by_blocks(self._new_network(), batch, lambda scores, *_: scores))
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
            self.embedding_path_ = paths.fit_embeddings(everything, factors[OF_EMBEDDINGS])
        if paths.ngrams is not None:
            self.linear_path_, intercepts = paths.ngrams.fit(everything, factors[OF_NGRAMS])
            self.offsets_ += self.gains_ * intercepts
            sample = everything.inputs.select(everything.rows[:: len(everything) // _SAMPLE_SIZE + 1])
            unused = np.zeros((len(sample), len(self.prior_)), np.float32)
            evidence = NgramTable.of(**self.linear_path_).add_scores(sample, 0, len(sample), unused)
            self.enough_evidence_ = _ENOUGH_EVIDENCE * float(np.median(evidence))

    def _new_network(self) -> WindowNetwork:
        return WindowNetwork(PooledDesign(**self.architecture_), self.weights_)

    def _new_predictors(self) -> tuple[WindowNetwork, NgramTable | None]:
        return self._new_network(), NgramTable.of(**self.linear_path_) if self.linear_path_ else None

    def _logits(self, X: Any) -> tuple[np.ndarray, np.ndarray]:
        network = self._derive("predictors", self._new_predictors)[0]
        parts = _by_blocks(network, _of_one_column(network.design.checked(X)), self._mix)
        logits, trust = parts[0] if len(parts) == 1 else map(np.concatenate, zip(*parts, strict=True))
        return logits, trust

    def _mix(self, scores: np.ndarray, batch: FeatureBatch, first: int, last: int) -> tuple[np.ndarray, np.ndarray]:
        """The logits of texts `first:last` and the trust in them, given the network's `scores`."""
        table, logits = self._derived["predictors"][1], scores * float(self.mixture_[0])
        evidence = np.zeros(last - first, np.float32) if table is None else table.add_scores(batch, first, last, logits)
        if self.embedding_path_:
            if batch.sentence_vectors is None:
                raise ValueError("X lacks the sentence embeddings that training had: use the same WindowFeaturizer.")
            logits += embedding_scores(batch.sentence_vectors[first:last], **self.embedding_path_)
        trust = _trust_in(batch, first, last, evidence, self.enough_evidence_)
        _temper(logits, self.gains_, self.offsets_, trust, self.prior_)
        return logits, trust

    def _shapes(self) -> Shapes:
        shapes: dict[str, Any] = {"mixture_": Array((3 if self.embedding_path_ else 2,)), "enough_evidence_": Array(())}
        if self.linear_path_:
            count = len(self.linear_path_["keys"])
            keys, table = Array((count,), np.int64), Array((count + 1, len(self.prior_)))
            shapes["linear_path_"] = {"keys": keys, "rarity": Array((count + 1,)), "coefficients": table}
        if self.embedding_path_:
            size = len(self.embedding_path_["center"])
            table, intercepts = Array((size, len(self.prior_))), Array(self.prior_.shape)
            shapes["embedding_path_"] = {"center": Array((size,)), "coefficients": table, "intercepts": intercepts}
        return {**super()._shapes(), **shapes}


def _of_one_column(batch: FeatureBatch) -> FeatureBatch:
    if batch.form == "table":
        refuse_columns(list(range(batch.bounds[1])))
    return batch


def _by_blocks[T](
    network: WindowNetwork, batch: FeatureBatch, finish: Callable[[np.ndarray, FeatureBatch, int, int], T]
) -> list[T]:
    """What `finish` makes of the network's scores, for each block of texts `first:last`."""
    words, n_texts = network.embed_words(batch), len(batch)

    def score(block: tuple[int, int]) -> T:
        return finish(network.scores(batch, words, *block)[:, : network.n_outputs], batch, *block)

    if n_texts < 2:
        return [score((0, n_texts))]
    # Small blocks share the work more evenly, but where each computes its own words' shares they repeat it.
    size = _TOKENS_PER_SMALL_BLOCK if words.ndim == 1 else _TOKENS_PER_BLOCK
    return list(map_parts(score, even_blocks(batch.bounds, size)))


def _trust_in(batch: FeatureBatch, first: int, last: int, evidence: np.ndarray, enough: float) -> np.ndarray:
    """How far each of sentences `first:last` is trusted, from 0 to 1, given the `evidence` in its n-grams.

    A network and an SVM give some score to any text, and training has no empty or foreign texts to tell them which.
    One that the network can read is trusted in full: it has a word with a pretrained vector or, where n-grams are
    off, any known token. One of nothing but sentence marks is not trusted at all.
    """
    vectors, bounds = batch.word_vectors, batch.bounds[first : last + 1]
    # Kernels cannot read half precision, but zero has the same bits in every type.
    bits = _NO_VECTORS if vectors is None else np.ascontiguousarray(vectors).view(np.uint8)
    known = batch.word_features if batch.joins is None else _NO_FEATURES
    return _trust(tuple(batch.words), batch.token_words, bounds, known, bits, evidence, enough, character_table())


@kernel
def _trust(
    words: tuple,
    token_words: np.ndarray,
    bounds: np.ndarray,
    word_features: np.ndarray,
    vector_bits: np.ndarray,
    evidence: np.ndarray,
    enough: float,
    table: np.ndarray,
) -> np.ndarray:
    codes, starts, ends = words
    trust = np.zeros(len(bounds) - 1, np.float32)
    for text in range(len(trust)):
        for word in token_words[bounds[text] : bounds[text + 1]]:
            entry = table[codes[starts[word]]] if starts[word] < ends[word] else _PERIOD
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
def _temper(logits: np.ndarray, gains: np.ndarray, offsets: np.ndarray, trust: np.ndarray, prior: np.ndarray) -> None:
    """Calibrate `logits` in place, and draw each row toward `prior` as far as it is not trusted."""
    for row in range(len(logits)):
        for output in range(len(prior)):
            calibrated = gains[output] * logits[row, output] + offsets[output]
            logits[row, output] = trust[row] * calibrated + (1 - trust[row]) * prior[output]
