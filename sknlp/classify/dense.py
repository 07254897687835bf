"""The classifier for matrices of features."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy.sparse import issparse
from sklearn.utils import Tags
from sklearn.utils.validation import validate_data

from sknlp.base.parameters import FLAG, private_generator
from sknlp.base.state import Array, Shapes, public, whole_fit
from sknlp.classify.base import FEWEST_TO_HOLD_OUT, Classifier
from sknlp.classify.mixing import Spreads
from sknlp.features.batch import FeatureBatch
from sknlp.nn import recipes
from sknlp.nn.designs import DenseDesign
from sknlp.nn.examples import Examples
from sknlp.nn.forward import dense_network
from sknlp.nn.training import Trainer, with_shared_parameters

# How far calibration is expected to stray from the network's own logits, and each of several labels from the others.
_SPREADS, _GAIN_SPREAD = Spreads((1.0,), 3.0), 0.25
# A row of zeros stands for no text only among vectors this wide. The class shares then count as so many such rows.
_NARROWEST_VECTORS, _PRIOR_ROWS = 16, 10
# A column that varies less than this is constant.
_LEAST_SPREAD = 1e-7


@public
@with_shared_parameters
@dataclass(eq=False, repr=False, kw_only=True)
class SentimentClassifier(Classifier):
    """A feed-forward classifier on any matrix, dense or sparse, such as `W2VSentenceVectorizer`'s.

    With several labels a row, or with `class_weight`, it calibrates itself on `X_val` or on `validation_fraction`
    of the data.

    Parameters
    ----------
    hidden_sizes : tuple of int, default=(128,)
    standardize : bool, default=True
        Give each column mean 0 and variance 1 first, so that columns of any scale can be mixed. The columns of a
        sparse matrix are only scaled down to at most 1.
    {shared parameters}
    multilabel_, threshold_
        As in `WindowClassifier`.

    Examples
    --------
    >>> classifier = SentimentClassifier(random_state=0).fit([[1, 0], [0, 1]], ["good", "bad"])
    >>> classifier.predict([[0.9, 0.1]]).tolist()
    ['good']
    """

    _design_type = DenseDesign

    standardize: bool = True
    learning_rate: float = 0.01

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    @whole_fit
    def fit(self, X: Any, y: Any, sample_weight: Any = None, *, X_val: Any = None, y_val: Any = None) -> Self:
        """Train on `(n_samples, n_features)` numbers and their labels."""
        trainer = Trainer(self, private_generator(self.random_state))
        trainer.check({"standardize": FLAG}, X_val, y_val)
        examples = self._examples(self._matrix(X, reset=True), y, sample_weight)
        dev = None if X_val is None else self._held_out(self._matrix(X_val), y_val)
        design = DenseDesign(**trainer.layers(), n_inputs=self.n_features_in_, n_outputs=len(self.prior_))
        if self.standardize:
            center, scale = _center_and_scale(examples.inputs[examples.rows])
            design = replace(design, center=center.astype(np.float32), scale=scale.astype(np.float32))
        # A threshold needs held-out scores, and so does a class weight: a network that fits every row ignores it.
        calibrates = bool(self.multilabel_) or self.class_weight is not None
        train, held_out = trainer.split(examples, dev, calibrates and len(examples) >= FEWEST_TO_HOLD_OUT)
        self._fit_network(trainer, design, recipes.classifying_rows(train), train, held_out, dev is not None)
        self.blank_logits_ = self._blank_logits(examples)
        if calibrates and held_out is not None:
            self._calibrate(examples, held_out)
        return self

    def _calibrate(self, train: Examples, valid: Examples) -> None:
        truth, scores = self._truth([valid]), self._network_scores(valid.inputs[valid.rows])[None]
        mixture = truth.mixture(scores, [1], _SPREADS._replace(gain=_GAIN_SPREAD if self.multilabel_ else 0))
        self.gains_ = mixture.factors[0] * mixture.gains
        self.offsets_ += mixture.offsets
        self._fit_thresholds(train, truth, mixture.logits(scores))

    def _blank_logits(self, train: Examples) -> np.ndarray | None:
        """The answer for a row of zeros, if that stands for a text with no known word, and is no ordinary point."""
        if issparse(train.inputs):
            return None
        rows = train.inputs[train.rows]
        filled = rows.any(axis=1)
        are_vectors = rows.shape[1] >= _NARROWEST_VECTORS and rows[filled].all(axis=1).sum() > len(rows) / 2
        if not are_vectors:
            return None
        # Training's own blank rows count, beside a few rows' worth of the class shares.
        blanks, shares = self._truth([replace(train, rows=train.rows[~filled])]), self._truth([train]).shares()
        weight = train.weights[train.rows[~filled]].sum()
        own = weight / (weight + _PRIOR_ROWS)
        return blanks.logits_of((1 - own) * shares + own * blanks.shares())

    def _matrix(self, X: Any, reset: bool = False) -> Any:
        if isinstance(X, FeatureBatch):
            raise ValueError("SentimentClassifier needs a matrix. Behind WindowFeaturizer, use WindowClassifier.")
        matrix = validate_data(self, X, reset=reset, accept_sparse="csr", dtype=[np.float64, np.float32])
        return matrix.sorted_indices() if issparse(matrix) else matrix

    def _network_scores(self, matrix: np.ndarray) -> np.ndarray:
        return self._derive("network", lambda: dense_network(DenseDesign(**self.architecture_), self.weights_))(matrix)

    def _logits(self, X: Any) -> tuple[np.ndarray, np.ndarray]:
        matrix = self._matrix(X)
        logits, trust = self._network_scores(matrix) * self.gains_ + self.offsets_, np.ones(matrix.shape[0])
        if self.blank_logits_ is not None:
            is_blank = np.ravel((matrix != 0).sum(axis=1)) == 0
            logits[is_blank], trust[is_blank] = self.blank_logits_, 0
        return logits, trust

    def _shapes(self) -> Shapes:
        n_inputs = self.architecture_["n_inputs"]
        blank = {} if self.blank_logits_ is None else {"blank_logits_": Array(self.prior_.shape)}
        return {**super()._shapes(), **blank, "n_features_in_": Array((), np.integer, n_inputs, n_inputs)}


def _center_and_scale(matrix: Any) -> tuple[np.ndarray, np.ndarray]:
    if issparse(matrix):
        # By its spread, a rare word's column would be blown up until it drowned the others.
        return np.zeros(matrix.shape[1]), np.maximum(abs(matrix).max(axis=0).toarray().ravel(), 1)
    spread = matrix.std(axis=0, dtype=np.float64)
    return matrix.mean(axis=0, dtype=np.float64), np.where(spread > _LEAST_SPREAD, spread, 1)
