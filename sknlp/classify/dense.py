"""The classifier for dense features."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
from sklearn.utils.validation import validate_data

from sknlp.base.parameters import FLAG, private_generator
from sknlp.base.state import public, whole_fit
from sknlp.classify.base import Classifier
from sknlp.features.batch import FeatureBatch
from sknlp.heads.inference import feed_forward

if TYPE_CHECKING:
    from torch.nn import Module

_ROWS_PER_BLOCK = 4096


@public
class SentimentClassifier(Classifier):
    """A feed-forward classifier on any dense matrix, such as `W2VSentenceVectorizer`'s.

    Parameters
    ----------
    hidden_sizes : tuple of int, default=(128,)
    standardize : bool, default=True
        Give each column mean 0 and variance 1 first, so that columns of any scale can be mixed.
    {shared parameters}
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
        self._train(train, valid, list(map(str, self.classes_)), private_generator(self.random_state))
        return self

    def _matrix(self, X: Any, reset: bool = False) -> np.ndarray:
        if isinstance(X, FeatureBatch):
            raise ValueError("SentimentClassifier needs a dense matrix. Behind WindowFeaturizer, use WindowClassifier.")
        return validate_data(self, X, reset=reset, dtype=[np.float64, np.float32])

    def _plan(self, size: int) -> tuple[int, int]:
        batch_size = int(np.clip(size // 20, 16, 128))
        return batch_size, int(np.clip(2000 * batch_size // size, 5, 40))

    def _build(self, random_state: int) -> tuple["Module", "Module"]:
        from sknlp.nn import FeedForward
        from sknlp.nn.class_loss import ClassifierLoss

        return FeedForward(**self.architecture_, random_state=random_state), ClassifierLoss()

    def _logits(self, X: Any) -> np.ndarray:
        matrix, activation = self._matrix(X), self.architecture_["activation"]
        parts = (matrix[start : start + _ROWS_PER_BLOCK] for start in range(0, len(matrix), _ROWS_PER_BLOCK))
        return np.concatenate([feed_forward(self.weights_, activation, part) for part in parts])
