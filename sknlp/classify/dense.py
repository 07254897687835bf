"""The classifier for dense features."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
from sklearn.utils.validation import validate_data

from sknlp.base.parameters import FLAG, private_generator
from sknlp.base.state import check_array, public, whole_fit
from sknlp.base.threads import map_parts
from sknlp.classify.base import FEWEST_TO_HOLD_OUT, Classifier
from sknlp.classify.mixing import Spreads
from sknlp.features.batch import FeatureBatch
from sknlp.features.examples import Examples
from sknlp.heads.base import Plan
from sknlp.heads.forward import dense_layer, hidden_layers
from sknlp.numeric.dense import Layers, apply_layers

if TYPE_CHECKING:
    from torch.nn import Module

_ROWS_PER_BLOCK = 4096
_SPREADS, _GAIN_SPREAD = Spreads((1.0,), 3.0), 0.25
_NARROWEST_VECTORS, _PRIOR_ROWS = 16, 10
_FEWEST_STEPS = 120


@public
class SentimentClassifier(Classifier):
    """A feed-forward classifier on any dense matrix, such as `W2VSentenceVectorizer`'s.

    With several labels a row, or with `class_weight`, it calibrates itself on `X_val` or on `validation_fraction`
    of the data.

    Parameters
    ----------
    hidden_sizes : tuple of int, default=(128,)
    standardize : bool, default=True
        Give each column mean 0 and variance 1 first, so that columns of any scale can be mixed.
    {shared parameters}
    multilabel_, threshold_
        As in `WindowClassifier`.
    """

    _rules: ClassVar = Classifier._rules | {"standardize": FLAG}

    def __init__(
        self,
        hidden_sizes: Sequence[int] = (128,),
        *,
        standardize: bool = True,
        activation: str = "relu",
        dropout: float = 0.2,
        l2: float = 0.0,
        learning_rate: float = 0.01,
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
        self.standardize = standardize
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
        """Train on `(n_samples, n_features)` numbers and their labels."""
        self._check_fit_arguments(X_val, y_val)
        train = self._examples(self._matrix(X, reset=True), y, sample_weight)
        valid = None if X_val is None else self._held_out(self._matrix(X_val), y_val)
        self.architecture_["n_inputs"] = self.n_features_in_
        if self.standardize:
            seen = train.inputs[train.rows]
            spread = seen.std(axis=0, dtype=np.float64)
            self.architecture_["center"] = seen.mean(axis=0, dtype=np.float64).astype(np.float32)
            self.architecture_["scale"] = np.where(spread > 1e-7, spread, 1).astype(np.float32)
        # A threshold needs held-out scores, and so does a class weight: a network that fits every row ignores it.
        calibrates = bool(self.multilabel_) or self.class_weight is not None
        rng, hold_out = private_generator(self.random_state), calibrates and len(train) >= FEWEST_TO_HOLD_OUT
        _, valid = self._train(train, valid, self._label_names(), rng, always_hold_out=hold_out)
        self.blank_logits_ = self._blank_logits(train)
        if calibrates and valid is not None:
            self._calibrate(train, valid)
        return self

    def _calibrate(self, train: Examples, valid: Examples) -> None:
        truth, scores = self._truth([valid]), self._network_scores(valid.inputs[valid.rows])[None]
        mixture = truth.mixture(scores, [1], _SPREADS._replace(gain=_GAIN_SPREAD if self.multilabel_ else 0))
        self.gains_ = mixture.factors[0] * mixture.gains
        self.offsets_ += mixture.offsets
        self._fit_thresholds(train, truth, mixture.logits(scores))

    def _blank_logits(self, train: Examples) -> np.ndarray | None:
        """The answer for a row of zeros, if that stands for a text with no known word, and is no ordinary point."""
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

    def _matrix(self, X: Any, reset: bool = False) -> np.ndarray:
        if isinstance(X, FeatureBatch):
            raise ValueError("SentimentClassifier needs a dense matrix. Behind WindowFeaturizer, use WindowClassifier.")
        return validate_data(self, X, reset=reset, dtype=[np.float64, np.float32])

    def _plan(self, train: Examples) -> Plan:
        batch_size = int(np.clip(train.size // 20, 16, 128))
        epochs = int(np.clip(2000 * batch_size // train.size, 5, 40))
        return Plan(batch_size, max(epochs, _FEWEST_STEPS // -(-train.size // batch_size)))

    def _build(self, random_state: int) -> tuple["Module", "Module"]:
        from sknlp.nn import FeedForward

        return FeedForward(**self.architecture_, random_state=random_state), self._criterion()

    def _network_scores(self, matrix: np.ndarray) -> np.ndarray:
        weights, activation = self.weights_, self.architecture_["activation"]
        layers = self._derive(
            "layers", lambda: Layers.of([*hidden_layers(weights, "hidden", activation), dense_layer(weights, "output")])
        )

        def score(rows: np.ndarray) -> np.ndarray:
            standard = np.ascontiguousarray((rows - weights["center"]) / weights["scale"], np.float32)
            return apply_layers(layers, standard)[:, : len(self.prior_)]

        parts = [matrix[start : start + _ROWS_PER_BLOCK] for start in range(0, len(matrix), _ROWS_PER_BLOCK)]
        return np.concatenate(list(map_parts(score, parts)))

    def _logits(self, X: Any) -> np.ndarray:
        matrix = self._matrix(X)
        logits = self._network_scores(matrix) * self.gains_ + self.offsets_
        if self.blank_logits_ is not None:
            logits[~matrix.any(axis=1)] = self.blank_logits_
        return logits

    def _check_state(self) -> None:
        super()._check_state()
        sizes = [self.n_features_in_, *self.architecture_["hidden_sizes"], len(self.prior_)]
        layers = [*(f"hidden.layers.{depth}" for depth in range(len(sizes) - 2)), "output"]
        per_column = (sizes[0],) if "center" in self.architecture_ else ()
        shapes: dict[str, tuple[int, ...]] = {"center": per_column, "scale": per_column}
        for layer, (n_in, n_out) in zip(layers, pairwise(sizes), strict=True):
            shapes |= {f"{layer}.weight": (n_in, n_out), f"{layer}.bias": (n_out,)}
        if shapes.keys() != self.weights_.keys():
            raise ValueError(f"its weights are {sorted(self.weights_)}, but {sorted(shapes)} are expected.")
        for name, shape in shapes.items():
            check_array(name, self.weights_[name], shape)
        if not self.weights_["scale"].all():
            raise ValueError("scale holds a zero.")
        if self.blank_logits_ is not None:
            check_array("blank_logits_", self.blank_logits_, self.prior_.shape)
