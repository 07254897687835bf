"""The training parameters, and the steps from checked data to fitted weights."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

import numpy as np
from sklearn.utils import check_array

from sknlp.base.devices import choose_device
from sknlp.base.parameters import COUNT, FLAG, NON_NEGATIVE, POSITIVE, SEED, SHARE, Rule, check_parameters, one_of
from sknlp.base.state import Estimator
from sknlp.features.examples import Examples
from sknlp.numeric.dense import ACTIVATIONS

if TYPE_CHECKING:
    from torch.nn import Module

    from sknlp.nn.net import Net
    from sknlp.nn.training import Course

_SHARED_PARAMETERS = """\
activation : {"relu", "tanh"}, default="relu"
    dropout : float
        The share of hidden units dropped in training.
    l2 : float, default=0.0
        Adds `l2 / 2` times the squared norm of the dense weight matrices to the loss. At 0, the tagger
        decays them on small corpora, and `WindowClassifier` behind pretrained vectors.
    learning_rate : float
        Adam's peak rate. Feature embeddings follow its square root, with row-wise Adagrad.
    schedule : "linear", "constant" or dict, default="linear"
        Warm-up then linear decay; no change; or steps, as `{"factor": 0.5, "every": 10, "floor": 1e-4}`.
    max_epochs : int or "auto", default="auto"
        `"auto"` gives small corpora more passes.
    batch_size : int or "auto", default="auto"
        Tokens in a batch for the window networks, and rows for `SentimentClassifier`.
    early_stopping : bool or "auto", default="auto"
        Stop when the held-out loss stalls, and restore the best weights. `"auto"` does so if `fit` is
        given `X_val`; `True` otherwise holds out `validation_fraction`.
    validation_fraction : float, default=0.1
    patience : int, default=5
        Stop after this many epochs without a new best.
    class_weight : dict or "balanced", default=None
    callbacks : list of skorch callbacks, default=None
    device : str, default="cpu"
        Where to train: `"cpu"`, `"cuda"` or `"auto"`. Prediction runs on the processor, without torch.
    random_state : int, RandomState or None, default=None
    verbose : {0, 1, 2}, default=0
        Silence; a progress bar on standard error; or a report of each epoch on standard output.

    Attributes
    ----------
    classes_ : ndarray
    history_ : list of dict
        For each epoch: `epoch`, `train_loss`, `train_acc`, `lr`, `dur`, and with held-out data
        `valid_loss` and `valid_acc`.
    weights_ : dict of ndarray
        The torch module's state.
    net_ : skorch.NeuralNet
        The net that was trained. It is not saved; `to_skorch` rebuilds it."""


def _is_step_decay(value: Any) -> bool:
    return (
        isinstance(value, Mapping)
        and {"factor", "every"} <= value.keys() <= {"factor", "every", "floor"}
        and POSITIVE.accepts(value["factor"])
        and COUNT.accepts(value["every"])
        and NON_NEGATIVE.accepts(value.get("floor", 0))
    )


def as_sizes(hidden_sizes: Any) -> list[int]:
    return [int(size) for size in np.atleast_1d(hidden_sizes)]


class Plan(NamedTuple):
    """How a corpus is trained on, where the parameters leave that open."""

    batch_size: int
    epochs: int
    decay: float = 0.0  # AdamW's


class Head(Estimator):
    """Base of the estimators that train a network."""

    __metadata_request__fit: ClassVar = {"X_val": True, "y_val": True}
    _rules: ClassVar = {
        "hidden_sizes": Rule(
            "a tuple of positive integers",
            lambda v: all(map(COUNT.accepts, v if isinstance(v, tuple | list | np.ndarray) else [v])),
        ),
        "activation": one_of(*ACTIVATIONS),
        "dropout": SHARE,
        "l2": NON_NEGATIVE,
        "learning_rate": POSITIVE,
        "schedule": Rule("a dict with factor, every and floor", _is_step_decay).or_else("linear", "constant"),
        "max_epochs": COUNT.or_else("auto"),
        "batch_size": COUNT.or_else("auto"),
        "early_stopping": FLAG.or_else("auto"),
        "validation_fraction": SHARE,
        "patience": COUNT,
        "class_weight": Rule(
            "a dict of weights", lambda v: isinstance(v, Mapping) and all(map(NON_NEGATIVE.accepts, v.values()))
        ).or_else("balanced", None),
        "callbacks": Rule("a list of skorch callbacks", lambda v: isinstance(v, list | tuple)).or_else(None),
        "random_state": SEED,
        "verbose": NON_NEGATIVE,
    }

    hidden_sizes: Sequence[int]
    activation: str
    dropout: float
    l2: float
    learning_rate: float
    schedule: str | dict[str, float]
    max_epochs: int | str
    batch_size: int | str
    early_stopping: bool | str
    validation_fraction: float
    patience: int
    class_weight: dict[Any, float] | str | None
    callbacks: list | None
    device: str
    random_state: Any
    verbose: int
    architecture_: dict[str, Any]
    weights_: dict[str, np.ndarray]
    net_: "Net"
    n_samples_: int | None  # None in models of format 1

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        if cls.__doc__:
            cls.__doc__ = cls.__doc__.replace("{shared parameters}", _SHARED_PARAMETERS)

    def _build(self, random_state: int) -> tuple["Module", "Module"]:
        """The module that `architecture_` describes, and its criterion."""
        raise NotImplementedError

    def _plan(self, train: Examples) -> Plan:
        raise NotImplementedError

    def _check_fit_arguments(self, X_val: Any, y_val: Any) -> None:
        check_parameters(self, self._rules)
        if (X_val is None) != (y_val is None):
            raise ValueError("X_val and y_val must be given together.")
        if X_val is not None and _is_untransformed(X_val):
            raise ValueError(
                "X_val is raw text, but it must pass through the pipeline's first step as X does. Use:\n"
                "    sklearn.set_config(enable_metadata_routing=True)\n"
                '    pipeline.set_params(transform_input=["X_val"])\n'
                "    pipeline.fit(X, y, X_val=X_val, y_val=y_val)"
            )
        self.architecture_ = {
            "hidden_sizes": as_sizes(self.hidden_sizes),
            "activation": str(self.activation),
            "dropout": float(self.dropout),
        }

    def _train(
        self,
        train: Examples,
        valid: Examples | None,
        names: list[str],
        rng: np.random.Generator,
        always_hold_out: bool = False,
    ) -> tuple[Examples, Examples | None]:
        """Set `net_`, `weights_` and `history_`, and return the data trained on and the data held out.

        `names` are the labels' names in reports.
        """
        from sknlp.nn import training

        if valid is not None and not len(valid):
            raise ValueError("X_val is empty.")
        stop_early = valid is not None if self.early_stopping == "auto" else self.early_stopping
        if valid is None and (stop_early or always_hold_out):
            train, valid = train.split(self.validation_fraction, rng)
        self.n_samples_ = len(train.inputs)
        plan = self._plan(train)
        self.batch_size_ = plan.batch_size if self.batch_size == "auto" else int(self.batch_size)
        patience = self.patience if stop_early else None
        course = training.Course(self.schedule, patience, self.verbose, self.callbacks or [], names)
        self._fit_network(plan, course, train, valid, rng)
        return train, valid

    def _fit_network(
        self, plan: Plan, course: "Course", train: Examples, valid: Examples | None, rng: np.random.Generator
    ) -> None:
        from sknlp.nn import training

        epochs = plan.epochs if self.max_epochs == "auto" else int(self.max_epochs)
        net = self._net(rng, choose_device(self.device), max_epochs=epochs, decay=plan.decay)
        self._prepare(net.module_, train)
        self.history_ = training.train(net, course, self._as_trained(train), valid)
        self.net_, self.weights_ = net, net.weights()
        if not all(np.isfinite(array).all() for name, array in self.weights_.items() if name != "mask"):
            raise ValueError("Training diverged: some weights are not finite. Lower learning_rate.")

    def _prepare(self, module: "Module", train: Examples) -> None:
        """Adapt the new module, or the training data, before the first step."""

    def _as_trained(self, train: Examples) -> Examples:
        """The rows of one epoch."""
        return train

    def _net(self, rng: np.random.Generator, device: str, **options: Any) -> "Net":
        from sknlp.nn.net import Net

        options |= {"lr": self.learning_rate, "batch_size": self.batch_size_, "device": device}
        return Net.around(*self._build(int(rng.integers(2**32))), rng, self.l2, **options)

    def to_skorch(self) -> "Net":
        """A new skorch net on the processor, with a copy of the fitted weights in `module_`."""
        self._check_fitted()
        net = self._net(np.random.default_rng(0), "cpu")
        net.load_weights(self.weights_)
        return net


def _is_untransformed(X: Any) -> bool:
    if hasattr(X, "columns"):
        X = X.to_numpy()
    first = next(iter(X), None)
    if isinstance(first, list | tuple | np.ndarray):
        first = next(iter(first), None)
    return isinstance(first, str)


def check_sample_weight(sample_weight: Any, n_samples: int) -> np.ndarray:
    if sample_weight is None:
        return np.ones(n_samples)
    weights = check_array(sample_weight, ensure_2d=False, dtype=np.float64, copy=True, input_name="sample_weight")
    if weights.shape != (n_samples,):
        raise ValueError(f"sample_weight has shape {weights.shape}, but ({n_samples},) is expected.")
    if (weights < 0).any():
        raise ValueError(f"sample_weight is negative in row {np.argmax(weights < 0)}.")
    if not weights.any():
        raise ValueError("sample_weight is zero for every sample; at least one weight must be non-zero.")
    return weights
