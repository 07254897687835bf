"""skorch callbacks: the learning-rate schedule, scores for the history, and reports."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from skorch.callbacks import Callback, EarlyStopping
from skorch.helper import predefined_split

from sknlp.base.progress import Advance, progress
from sknlp.base.tables import format_table
from sknlp.nn.examples import Examples
from sknlp.nn.layers import host
from sknlp.nn.net import Net

_WARM_UP = 0.05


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

    def __init__(self, names: Sequence[str]) -> None:
        self.names = names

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

    def confusion(self) -> np.ndarray:
        matrix = np.zeros((len(self.classes_),) * 2, np.int64)
        np.add.at(matrix, tuple(np.hstack(self.held_out_)), 1)
        return matrix


class EpochReport(Callback):
    """Prints the epoch's figures, then the held-out confusion matrix with precision and recall."""

    def __init__(self, scores: Scores) -> None:
        self.scores = scores

    def on_epoch_end(self, net: Any, **kwargs: Any) -> None:
        row = net.history[-1]
        print(
            f"Epoch {row['epoch']}: training loss {row['train_loss']:.4f}, accuracy {row['train_acc']:.4f}, "
            f"learning rate {row['lr']:.6f}"
        )
        if "valid_loss" not in row:
            return
        print(f"Validation loss {row['valid_loss']:.4f}, accuracy {row['valid_acc']:.4f}. Confusion matrix:")
        matrix, names = self.scores.confusion(), list(self.scores.classes_)
        precision, recall = (matrix.diagonal() / np.maximum(matrix.sum(axis=axis), 1) for axis in (0, 1))
        rows = [[name, *matrix[i], f"{precision[i]:.4f}", f"{recall[i]:.4f}"] for i, name in enumerate(names)]
        print(format_table([["true \\ predicted", *names, "precision", "recall"], *rows]), end="\n\n")


class Progress(Callback):
    """Passes on each step's share of the whole of training."""

    def __init__(self, advance: Advance) -> None:
        self.advance = advance

    def on_train_begin(self, net: Any, **kwargs: Any) -> None:
        self.done_ = 0.0

    def on_batch_end(self, net: Any, **kwargs: Any) -> None:
        self.advance(net.progress - self.done_)
        self.done_ = net.progress

    def on_train_end(self, net: Any, **kwargs: Any) -> None:
        # The bar is gone, and must not keep the net from being pickled.
        net.callbacks = [entry for entry in net.callbacks if entry != ("report", self)]
        net.callbacks_ = [entry for entry in net.callbacks_ if entry[1] is not self]


def train_with_callbacks(
    net: Net, examples: Examples, held_out: Examples | None, parameters: Any, patience: int | None, names: Sequence[str]
) -> list[dict[str, Any]]:
    """Train `net` under the estimator's `schedule`, `verbose` and `callbacks`, and return its history as builtins."""
    scores, verbose = Scores(names), parameters.verbose
    with progress("Training", 1.0, show=0 < verbose < 2) as advance:
        callbacks: list = [("schedule", Schedule(parameters.schedule)), ("scores", scores)]
        if verbose:
            callbacks.append(("report", EpochReport(scores) if verbose > 1 else Progress(advance)))
        callbacks += parameters.callbacks or []
        if held_out is not None and patience is not None:
            callbacks.append(("stopping", EarlyStopping(patience=patience, threshold=0, load_best=True)))
        net.callbacks = callbacks
        net.initialize_callbacks()
        net.train_split = None if held_out is None else predefined_split(net.get_dataset(held_out))
        net.partial_fit(examples)
    net.train_split = None
    return [
        {name: np.asarray(value).item() for name, value in row.items() if np.isscalar(value)} for row in net.history
    ]
