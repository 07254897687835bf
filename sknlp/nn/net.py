"""The one place that drives skorch: the callbacks and the net."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch
from skorch import NeuralNet
from skorch.callbacks import Callback, EarlyStopping
from skorch.helper import predefined_split
from skorch.utils import to_tensor

from sknlp.base.devices import one_torch_thread
from sknlp.base.progress import Advance, progress
from sknlp.base.tables import format_table
from sknlp.features.batch import as_batch
from sknlp.nn.data import Batches
from sknlp.nn.examples import Examples
from sknlp.nn.layers import FeatureTable, Matrix, host
from sknlp.nn.losses import TaggerLoss
from sknlp.nn.modules import FeedForward
from sknlp.nn.recipes import Recipe

_WARM_UP = 0.05
_DIVERGED = 1e4
_USUAL_RATE = 0.005


class Schedule(Callback):
    """Sets the learning rate before each batch: warm-up and linear decay, or decay in steps."""

    def __init__(self, schedule: str | Mapping[str, float]) -> None:
        self.schedule = schedule

    def on_batch_begin(self, net: Any, batch: Any = None, training: bool = False, **kwargs: Any) -> None:
        if not training or self.schedule == "constant":
            return
        if isinstance(self.schedule, Mapping):
            drops = (len(net.history) - 1) // self.schedule["every"]
            rate = max(net.lr * self.schedule["factor"] ** drops, min(net.lr, self.schedule.get("floor", 0)))
        else:
            done = net.progress
            rate = net.lr * min(done / _WARM_UP, (1 - done) / (1 - _WARM_UP))
        for group in net.optimizer_.param_groups:
            group["lr"] = rate


class Scores(Callback):
    """Records each epoch's learning rate and accuracies, and keeps its confusion matrix on held-out data.

    `names` gives each of the module's labels a name; labels of one name count as one. Unknown labels, which are
    negative or beyond the names, are skipped. With several labels a row, each counts as a yes or a no.
    """

    def __init__(self, names: Sequence[str], prints: bool = False) -> None:
        self.names, self.prints = names, prints

    def initialize(self) -> "Scores":
        self.classes_, self.groups_ = np.unique(np.array(self.names, object), return_inverse=True)
        return self

    def on_epoch_begin(self, net: Any, **kwargs: Any) -> None:
        self.right_: Counter[str] = Counter()
        self.seen_: Counter[str] = Counter()
        self.held_out_: list[np.ndarray] = []

    def on_batch_end(self, net: Any, batch: Any = None, training: bool = False, **step: Any) -> None:
        labels = np.array([host(batch[1]).ravel(), net.criterion_.decode(step["y_pred"]).ravel()], np.int32)
        is_known = ((labels >= 0) & (labels < len(self.groups_))).all(axis=0)
        pairs, name = self.groups_[labels[:, is_known]], "train_acc" if training else "valid_acc"
        self.right_[name] += int(np.count_nonzero(pairs[0] == pairs[1]))
        self.seen_[name] += pairs.shape[1]
        if not training:
            self.held_out_.append(pairs)

    def on_epoch_end(self, net: Any, **kwargs: Any) -> None:
        net.history.record("lr", float(net.optimizer_.param_groups[0]["lr"]))
        for name, seen in self.seen_.items():
            net.history.record(name, self.right_[name] / max(seen, 1))
        if self.prints:
            self._print(net.history[-1])

    def confusion(self) -> np.ndarray:
        matrix = np.zeros((len(self.classes_),) * 2, np.int64)
        np.add.at(matrix, tuple(np.hstack(self.held_out_)), 1)
        return matrix

    def _print(self, row: dict[str, Any]) -> None:
        """The epoch's figures, then the held-out confusion matrix with precision and recall."""
        print(
            f"Epoch {row['epoch']}: training loss {row['train_loss']:.4f}, accuracy {row['train_acc']:.4f}, "
            f"learning rate {row['lr']:.6f}"
        )
        if "valid_loss" not in row:
            return
        print(f"Validation loss {row['valid_loss']:.4f}, accuracy {row['valid_acc']:.4f}. Confusion matrix:")
        matrix, names = self.confusion(), list(self.classes_)
        precision, recall = (matrix.diagonal() / np.maximum(matrix.sum(axis=axis), 1) for axis in (0, 1))
        rows = [[name, *matrix[i], f"{precision[i]:.4f}", f"{recall[i]:.4f}"] for i, name in enumerate(names)]
        print(format_table([["true \\ predicted", *names, "precision", "recall"], *rows]), end="\n\n")


def _figures(row: dict[str, Any]) -> dict[str, Any]:
    return {name: np.asarray(value).item() for name, value in row.items() if np.isscalar(value)}


def _matrices(module: torch.nn.Module) -> list[torch.nn.Parameter]:
    return [layer.weight for layer in module.modules() if isinstance(layer, Matrix)]


def _adam(_: Any, lr: float, module: torch.nn.Module, decay: float) -> torch.optim.Optimizer:
    """AdamW for the dense layers, of which only the matrices decay."""
    matrices = _matrices(module)
    others = [parameter for parameter in module.parameters() if all(parameter is not matrix for matrix in matrices)]
    groups: list[dict[str, Any]] = [{"params": matrices, "weight_decay": decay}, {"params": others}]
    return torch.optim.AdamW(groups, lr=lr, weight_decay=0, fused=True)


class Net(NeuralNet):
    """A skorch net with sample weights, sparse row updates and flat batches, which Ctrl-C interrupts.

    It takes features as its estimator does, and labels as numbers: a class or a row of 0 and 1 for each
    row, or a state for each token. `predict` returns them alike.
    """

    progress = l2 = 0.0
    _advance: Advance | None = None

    @classmethod
    def around(
        cls,
        module: torch.nn.Module,
        criterion: torch.nn.Module,
        recipe: Recipe,
        rng: np.random.Generator,
        l2: float,
        **kwargs: Any,
    ) -> "Net":
        for table in module.modules():
            if isinstance(table, FeatureTable):
                table.sparse = True
        net = cls(
            module,
            criterion,
            optimizer=_adam,
            optimizer__module=module,
            optimizer__decay=recipe.weight_decay,
            batch_size=recipe.batch_size,
            max_epochs=recipe.max_epochs,
            iterator_train=Batches,
            iterator_train__rng=rng,
            iterator_valid=Batches,
            predict_nonlinearity=criterion.probabilities,
            train_split=None,
            callbacks__print_log=None,
            verbose=0,
            **kwargs,
        )
        net.l2 = l2
        return net.initialize()

    def train_on(
        self, examples: Examples, held_out: Examples | None, parameters: Any, patience: int | None, names: Sequence[str]
    ) -> list[dict[str, Any]]:
        """Train under the estimator's `schedule`, `verbose` and `callbacks`, and return the history as builtins."""
        scores, shows_bar = Scores(names, prints=parameters.verbose > 1), 0 < parameters.verbose < 2
        self.callbacks = [("schedule", Schedule(parameters.schedule)), ("scores", scores)]
        self.callbacks += parameters.callbacks or []
        if held_out is not None and patience is not None:
            self.callbacks.append(("stopping", EarlyStopping(patience=patience, threshold=0, load_best=True)))
        self.initialize_callbacks()
        self.train_split = None if held_out is None else predefined_split(held_out)
        with progress("Training", 1.0, show=shows_bar) as advance:
            self._advance = advance if shows_bar else None
            self.partial_fit(examples)
        # The bar is gone, and must not keep the net from being pickled.
        self.train_split = self._advance = None
        return list(map(_figures, self.history))

    def get_dataset(self, X: Any, y: Any = None) -> Examples:
        if isinstance(X, Examples):
            return X
        inputs = np.asarray(X) if isinstance(self.module_, FeedForward) else as_batch(X)
        labels_tokens = y is not None and isinstance(self.criterion_, TaggerLoss)
        labels = np.zeros(len(inputs)) if y is None else np.hstack(y) if labels_tokens else np.asarray(y)
        return Examples(inputs, np.arange(len(inputs)), labels, np.ones(len(inputs)), labels_tokens)

    def partial_fit(self, X: Any, y: Any = None, classes: Any = None, **fit_params: Any) -> "Net":
        dataset = self.get_dataset(X, y)
        self._planned, self._done = dataset.size * self.max_epochs, 0
        self._loss_limit = 0.0
        self._penalised = _matrices(self.module_) if self.l2 else []
        self._tables = [table for table in self.module_.modules() if isinstance(table, FeatureTable)]
        callbacks = [callback for _, callback in self.callbacks_]
        try:
            self.notify("on_train_begin", X=X, y=y)
            with one_torch_thread(), torch.enable_grad(), np.errstate(all="ignore"):
                self.fit_loop(dataset)
        except BaseException as error:
            # skorch's early stopping raises KeyboardInterrupt, and skorch swallows every one.
            stopped = any(isinstance(c, EarlyStopping) and c.misses_ == c.patience for c in callbacks)
            if not (isinstance(error, KeyboardInterrupt) and stopped):
                raise
        self.notify("on_train_end", X=X, y=y)
        return self

    def on_batch_begin(self, net: Any, batch: Any = None, training: bool = False, **kwargs: Any) -> None:
        super().on_batch_begin(net, batch, training, **kwargs)
        self._weights = batch.weights
        if training:
            inputs = batch[0]
            size = len(inputs) if torch.is_tensor(inputs) else int(np.maximum(np.diff(inputs.bounds), 1).sum())
            self.progress = (self._done + size / 2) / self._planned
            self._done += size
            if self._advance:
                self._advance(size / self._planned)

    def get_loss(self, y_pred: Any, y_true: Any, X: Any = None, training: bool = False) -> torch.Tensor:
        return self.criterion_(y_pred, to_tensor(y_true, self.device), self.__dict__.pop("_weights", None))

    def _set_training(self, training: bool = True) -> None:
        if self.module_.training != training or self.criterion_.training != training:
            super()._set_training(training)

    def train_step_single(self, batch: Any, **fit_params: Any) -> dict[str, Any]:
        step = super().train_step_single(batch, **fit_params)
        for matrix in self._penalised:
            if matrix.grad is not None:
                matrix.grad.add_(matrix.detach(), alpha=self.l2)
        return step

    def train_step(self, batch: Any, **fit_params: Any) -> dict[str, Any]:
        step = super().train_step(batch, **fit_params)
        loss = step["loss"].item()
        self._loss_limit = self._loss_limit or _DIVERGED * max(loss, 1.0)
        if not loss < self._loss_limit:
            raise ValueError(
                f"Training diverged: the loss reached {loss:.3g} in epoch {len(self.history)}. "
                "Lower learning_rate, or scale the features."
            )
        # Adagrad needs a narrower range of rates than Adam, so the tables follow the square root of the peak rate.
        rate = self.optimizer_.param_groups[0]["lr"] * (_USUAL_RATE / self.lr) ** 0.5
        for table in self._tables:
            table.step(rate)
        return step

    def predict(self, X: Any) -> np.ndarray:
        return np.concatenate([self.criterion_.decode(output) for output in self.forward_iter(X)])

    def weights(self) -> dict[str, np.ndarray]:
        return {name: host(tensor).copy() for name, tensor in self.module_.state_dict().items()}

    def load_weights(self, weights: dict[str, np.ndarray]) -> None:
        with one_torch_thread():
            self.module_.load_state_dict({name: torch.tensor(array) for name, array in weights.items()})
        self.module_.eval()
