"""From a design, a recipe and examples to weights, under the parameters that the networks share."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from sknlp.base.devices import choose_device
from sknlp.base.parameters import COUNT, FLAG, NON_NEGATIVE, POSITIVE, SEED, SHARE, Rule, check_parameters, one_of
from sknlp.features.batch import PADDING
from sknlp.nn.designs import Design, Weights
from sknlp.nn.examples import Examples
from sknlp.nn.recipes import Recipe
from sknlp.numeric.dense import ACTIVATIONS

if TYPE_CHECKING:
    from torch.nn import Module

    from sknlp.nn.net import Net


_SHARED_PARAMETERS = """\
activation : {"relu", "tanh"}, default="relu"
    dropout : float
        The share of hidden units dropped in training.
    l2 : float, default=0.0
        Adds `l2 / 2` times the squared norm of the dense weight matrices to the loss.
    weight_decay : float or "auto", default="auto"
        AdamW's decay of those matrices. `"auto"` is some for a tagger on a small corpus and for `WindowClassifier`
        behind pretrained vectors, and otherwise 0.
    n_networks : int or "auto", default="auto"
        How many networks are trained in turn and merged into one, so many times as wide, that gives the mean of
        their scores. Callbacks see each. `"auto"` is 4 for a tagger behind an encoder, and otherwise 1.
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
        `valid_loss` and `valid_acc`. Of several networks, it is the last one's.
    recipe_ : dict
        The `batch_size`, `max_epochs`, `weight_decay` and `n_networks` that were used.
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


TRAINING_RULES = {
    "hidden_sizes": Rule(
        "a tuple of positive integers",
        lambda v: all(map(COUNT.accepts, v if isinstance(v, tuple | list | np.ndarray) else [v])),
    ),
    "activation": one_of(*ACTIVATIONS),
    "dropout": SHARE,
    "l2": NON_NEGATIVE,
    "weight_decay": NON_NEGATIVE.or_else("auto"),
    "n_networks": COUNT.or_else("auto"),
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
WINDOW_RULES = {"embedding_size": COUNT.or_else("auto"), "feature_dropout": SHARE}


@dataclass(eq=False, repr=False)
class TrainingParameters:
    """The parameters that the networks share. An estimator that inherits them declares only its own."""

    hidden_sizes: Sequence[int] = (128,)
    _: KW_ONLY
    activation: str = "relu"
    dropout: float = 0.2
    l2: float = 0.0
    weight_decay: float | str = "auto"
    n_networks: int | str = "auto"
    learning_rate: float = 0.005
    schedule: str | dict[str, float] = "linear"
    max_epochs: int | str = "auto"
    batch_size: int | str = "auto"
    early_stopping: bool | str = "auto"
    validation_fraction: float = 0.1
    patience: int = 5
    class_weight: dict[Any, float] | str | None = None
    callbacks: list | None = None
    device: str = "cpu"
    random_state: Any = None
    verbose: int = 0


def with_shared_parameters[T](cls: type[T]) -> type[T]:
    """Fill in the docstring of an estimator that trains a network."""
    cls.__doc__ = cls.__doc__ and cls.__doc__.replace("{shared parameters}", _SHARED_PARAMETERS)
    return cls


class Trained(NamedTuple):
    """The fitted attributes that training gives an estimator."""

    architecture_: dict[str, Any]
    weights_: Weights
    recipe_: dict[str, Any]
    history_: list[dict[str, Any]]
    net_: "Net"


@dataclass(frozen=True)
class Trainer:
    """Trains networks as an estimator's parameters say."""

    parameters: Any  # anything with the attributes of `TrainingParameters`
    rng: np.random.Generator

    def check(self, own_rules: dict[str, Rule], X_val: Any = None, y_val: Any = None) -> None:
        check_parameters(self.parameters, TRAINING_RULES | own_rules)
        if (X_val is None) != (y_val is None):
            raise ValueError("X_val and y_val must be given together.")
        if X_val is not None and _is_untransformed(X_val):
            raise ValueError(
                "X_val is raw text, but it must pass through the pipeline's first step as X does. Use:\n"
                "    sklearn.set_config(enable_metadata_routing=True)\n"
                '    pipeline.set_params(transform_input=["X_val"])\n'
                "    pipeline.fit(X, y, X_val=X_val, y_val=y_val)"
            )

    def chosen[T](self, name: str, automatic: T) -> T:
        """A parameter's value, or what `"auto"` stands for."""
        value = getattr(self.parameters, name)
        return automatic if value == "auto" else type(automatic)(value)  # type: ignore[call-arg]

    def layers(self) -> dict[str, Any]:
        """The fields that every design has."""
        given = self.parameters
        sizes = [int(size) for size in np.atleast_1d(given.hidden_sizes)]
        return {"hidden_sizes": sizes, "activation": str(given.activation), "dropout": float(given.dropout)}

    def split(
        self, examples: Examples, dev: Examples | None, must_hold_out: bool = False
    ) -> tuple[Examples, Examples | None]:
        """The rows to learn, and the rows to hold out, if any are needed."""
        if dev is not None and not len(dev):
            raise ValueError("X_val is empty.")
        if dev is None and (must_hold_out or self.chosen("early_stopping", False)):
            return examples.split(self.parameters.validation_fraction, self.rng)
        return examples, dev

    def train(
        self,
        design: Design,
        criterion: Callable[[], "Module"],
        recipe: Recipe,
        examples: Examples,
        held_out: Examples | None,
        *,
        has_dev_set: bool,
        label_names: Sequence[str],
        first_biases: np.ndarray | None = None,
    ) -> Trained:
        given, members = self.parameters, []
        recipe = replace(recipe, **{name: self.chosen(name, value) for name, value in vars(recipe).items()})
        patience = given.patience if self.chosen("early_stopping", has_dev_set) else None
        for _ in range(recipe.n_networks):
            net = self._net(design, criterion(), recipe, choose_device(given.device))
            _initialise(net.module_, examples, first_biases)
            history = net.train_on(examples, held_out, given, patience, label_names)
            members.append(net.weights())
        design, weights = design.merged(members)
        if not all(np.isfinite(array).all() for name, array in weights.items() if name != "mask"):
            raise ValueError("Training diverged: some weights are not finite. Lower learning_rate.")
        if len(members) > 1:
            net = self.rebuild(design, criterion(), recipe, weights)
        return Trained(dict(vars(design)), weights, dict(vars(recipe)), history, net)

    def rebuild(self, design: Design, criterion: "Module", recipe: Recipe, weights: Weights) -> "Net":
        """A new skorch net on the processor, with a copy of `weights`."""
        net = self._net(design, criterion, recipe, "cpu")
        net.load_weights(weights)
        return net

    def _net(self, design: Design, criterion: "Module", recipe: Recipe, device: str) -> "Net":
        from sknlp.nn.net import Net

        module, given = design.module(int(self.rng.integers(2**32))), self.parameters
        return Net.around(module, criterion, recipe, self.rng, given.l2, lr=given.learning_rate, device=device)


def _initialise(module: "Module", examples: Examples, biases: np.ndarray | None) -> None:
    if biases is not None:
        bias = module.get_parameter("output.bias").detach()
        bias.copy_(bias.new_tensor(biases))
    if examples.noise is not None:
        # The featurizer may have seen more sentences than we do. Their features must count as unknown.
        is_unseen = examples.noise.word_counts == 0
        is_unseen[PADDING] = False
        module.get_parameter("encoder.embeddings.weight").detach().numpy()[is_unseen] = 0


def _is_untransformed(X: Any) -> bool:
    if hasattr(X, "columns"):
        X = X.to_numpy()
    first = next(iter(X), None)
    if isinstance(first, list | tuple | np.ndarray):
        first = next(iter(first), None)
    return isinstance(first, str)
