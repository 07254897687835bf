"""What the two classifiers share: labels, weights and the way from logits to answers."""

from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
from scipy.special import expit
from sklearn.base import ClassifierMixin
from sklearn.utils import ClassifierTags, Tags, TargetTags

from sknlp.base.inputs import check_sample_weight
from sknlp.base.kernel import kernel, may_run_plain
from sknlp.base.parameters import private_generator
from sknlp.base.state import Array, Estimator, Shapes
from sknlp.classify.labels import Form, label_lists, read_labels
from sknlp.classify.mixing import Truth, fit_rivalry, fit_thresholds, log_odds, shortfall
from sknlp.nn.designs import Design
from sknlp.nn.examples import Examples, matrix_keys
from sknlp.nn.recipes import Recipe
from sknlp.nn.training import Trainer, TrainingParameters
from sknlp.numeric.hashing import factorize
from sknlp.numeric.ragged import largest
from sknlp.scoring import Tally

if TYPE_CHECKING:
    from torch.nn import Module

    from sknlp.nn.net import Net

# With fewer texts than this, a held-out part would teach nothing and be missed in training.
FEWEST_TO_HOLD_OUT = 50
# The network meets a row that weighs more than this in several batches, so that no step is all about it.
_HEAVIEST = 4
# A text counts at most this many times as often as the usual one, so that a stock phrase cannot drown the rest.
_MOST_REPEATS = 10
# For a text without evidence, the log-odds of each of several labels count as at least this far below its threshold.
_MARGIN_WITHOUT_EVIDENCE = 1.0


class _ClassifierTags(ClassifierTags):
    def __deepcopy__(self, memo: dict) -> ClassifierTags:
        # `Pipeline.predict` deep-copies these on every call, which takes longer than classifying a short text.
        return ClassifierTags(self.poor_score, self.multi_class, self.multi_label)


class Classifier(ClassifierMixin, TrainingParameters, Estimator):
    __metadata_request__fit: ClassVar = {"X_val": True, "y_val": True}
    _design_type: ClassVar[type[Design]]

    classes_: np.ndarray
    multilabel_: Form
    threshold_: np.ndarray
    rivalry_: float
    # The logits of the class shares, for a text with no evidence.
    prior_: np.ndarray
    # Calibration: what each output's score is multiplied by, and what is then added.
    gains_: np.ndarray
    offsets_: np.ndarray

    def __sklearn_tags__(self) -> Tags:
        # A pipeline asks for these three times in each prediction, so they are built in one step.
        return Tags("classifier", TargetTags(required=True), classifier_tags=_ClassifierTags(multi_label=True))

    def _logits(self, X: Any) -> tuple[np.ndarray, np.ndarray]:
        """`(n_samples, n_classes)`, or for a choice of two classes one column that stands for the second.

        Beside them comes how far each row's evidence is trusted, from 0 to 1.
        """
        raise NotImplementedError

    def _examples(self, inputs: Any, y: Any, sample_weight: Any) -> Examples:
        """The training data. Sets the attributes that follow from the labels alone."""
        self.multilabel_, self.classes_, targets = read_labels(y, _count_rows(inputs))
        weights = check_sample_weight(sample_weight, len(targets))
        examples = self._weighted(inputs, targets, weights)
        totals = _class_totals(examples.labels[examples.rows], examples.weights[examples.rows], len(self.classes_))
        if self.multilabel_ and not totals.any():
            raise ValueError("Training needs a row with a label and with weight, but y has none.")
        if not self.multilabel_ and np.count_nonzero(totals) < 2:
            raise ValueError(
                "Training needs at least two classes with weight, "
                f"but y has 1 class: {self.classes_[totals > 0].tolist()}."
            )
        truth = self._truth([examples])
        self.prior_ = truth.logits_of(truth.shares())
        # A class without weight keeps its vanishing odds, whatever the scores say.
        self.offsets_ = np.where(totals[self._outputs()] > 0, 0, self.prior_)
        self.gains_ = np.ones_like(self.prior_)
        if self.multilabel_:
            self.threshold_, self.rivalry_ = np.full(len(self.classes_), 0.5), 0.0
        self.n_samples_ = _count_rows(inputs)
        return examples

    def _outputs(self) -> np.ndarray:
        """The class that each logit stands for."""
        return np.arange(int(len(self.classes_) == 2 and not self.multilabel_), len(self.classes_))

    def _held_out(self, inputs: Any, y_val: Any) -> Examples:
        """The validation data, without the classes that training lacks."""
        if not _count_rows(inputs):
            raise ValueError("X_val is empty.")
        targets = self._targets(y_val, _count_rows(inputs), "y_val")[0]
        is_known = np.ones(len(targets)) if self.multilabel_ else (targets >= 0).astype(float)
        if not (targets.any() if self.multilabel_ else is_known.any()):
            raise ValueError(f"y_val has none of the classes in y, which are {self.classes_.tolist()}.")
        return self._weighted(inputs, np.maximum(targets, 0), is_known)

    def _targets(self, y: Any, n_samples: int, name: str) -> tuple[np.ndarray, np.ndarray]:
        """`y` in terms of `classes_`, and in terms of its own classes."""
        labels = read_labels(y, n_samples, name, as_lists=self.multilabel_ == "lists")
        if labels.form != self.multilabel_:
            forms = {False: "one label a row", "lists": "lists of labels", "matrix": "an indicator matrix"}
            raise ValueError(f"{name} holds {forms[labels.form]}, but training had {forms[self.multilabel_]}.")
        if labels.form != "matrix":
            return labels.among(self.classes_), labels.targets
        if len(labels.classes) != len(self.classes_):
            raise ValueError(f"{name} has {len(labels.classes)} columns, but training had {len(self.classes_)}.")
        is_named_alike = set(labels.classes.tolist()) == set(self.classes_.tolist())
        return labels.among(self.classes_) if is_named_alike else labels.targets, labels.targets

    def _weighted(self, inputs: Any, targets: np.ndarray, weights: np.ndarray) -> Examples:
        """Examples in which a text weighs 1 on average, and a repeated row is one row with the weight of all.

        So giving every row again changes nothing, and a text whose labels share its weight counts as one text.
        """
        texts = factorize(Examples(inputs, np.arange(len(targets)), targets, weights).text_keys())[0]
        repeats = np.bincount(texts, weights > 0)
        most_repeats = _MOST_REPEATS * np.median(repeats[repeats > 0])
        weights = weights * np.minimum(most_repeats / np.maximum(repeats, 1), 1)[texts]
        class_weights = self._class_weights(_class_totals(targets, weights, len(self.classes_)))
        if self.multilabel_:
            counts = targets.sum(axis=1)
            weights *= np.where(counts, np.einsum("rc,c", targets, class_weights) / np.maximum(counts, 1), 1)
            targets = targets * (class_weights > 0)
        else:
            weights *= class_weights[targets]
        rows = np.flatnonzero(weights)
        if not len(rows):
            raise ValueError("class_weight leaves no row with any weight.")
        labels = factorize(matrix_keys(targets[rows]))[0] if self.multilabel_ else targets[rows]
        pairs = texts[rows].astype(np.int64) * (labels.max() + 1) + labels
        _, firsts, copies = np.unique(pairs, return_index=True, return_inverse=True)
        merged = np.zeros(len(weights))
        merged[rows[firsts]] = np.bincount(copies, weights[rows]) * len(np.unique(texts[rows])) / weights.sum()
        return Examples(inputs, rows[firsts], targets, merged)

    def _class_weights(self, totals: np.ndarray) -> np.ndarray:
        if self.class_weight is None:
            return np.ones(len(totals))
        if not isinstance(self.class_weight, Mapping):
            return totals.sum() / max(len(totals), 1) / np.where(totals > 0, totals, 1)
        classes = self.classes_.tolist()
        # A fold may lack a class, so a stray key is surely a mistake only if some class has none.
        if self.class_weight.keys() - classes and classes - self.class_weight.keys():
            raise ValueError(f"class_weight names {list(self.class_weight)}, but the classes are {classes}.")
        return np.array([self.class_weight.get(label, 1.0) for label in classes], float)

    def _criterion(self) -> "Module":
        from sknlp.nn.losses import ClassifierLoss, MultiLabelLoss

        return MultiLabelLoss() if self.multilabel_ else ClassifierLoss()

    def _fit_network(
        self,
        trainer: Trainer,
        design: Design,
        recipe: Recipe,
        train: Examples,
        held_out: Examples | None,
        has_dev_set: bool,
    ) -> None:
        copies = np.ceil(np.clip(train.weights / _HEAVIEST, 1, len(train))).astype(np.int64)
        self.architecture_, self.weights_, self.recipe_, self.history_, self.net_ = trainer.train(
            design,
            self._criterion,
            recipe,
            replace(train, rows=np.repeat(train.rows, copies[train.rows]), weights=train.weights / copies),
            held_out,
            has_dev_set=has_dev_set,
            label_names=["absent", "present"] if self.multilabel_ else list(map(str, self.classes_)),
            # Most of several labels are absent from most rows, which would take many steps to learn.
            first_biases=self.prior_ - self.offsets_ if self.multilabel_ else None,
        )

    def to_skorch(self) -> "Net":
        """A new skorch net on the processor, with a copy of the fitted weights in `module_`."""
        self._check_fitted()
        design, recipe = self._design_type(**self.architecture_), Recipe(**self.recipe_)
        return Trainer(self, private_generator(0)).rebuild(design, self._criterion(), recipe, self.weights_)

    def _truth(self, parts: list[Examples]) -> Truth:
        """The labels and weights of the given parts' rows, one after another."""
        return Truth.of(parts, self._outputs(), is_exclusive=not self.multilabel_)

    def _shapes(self) -> Shapes:
        for_each_output = Array((len(self._outputs()),))
        shapes: dict[str, Any] = dict.fromkeys(("prior_", "gains_", "offsets_"), for_each_output)
        # One logit may stand for two classes.
        shapes["classes_"] = Array((max(len(self.prior_), 1 if self.multilabel_ else 2),), np.generic)
        shapes["weights_"] = self._design_type(**self.architecture_).shapes() | {"output.bias": for_each_output}
        shapes["architecture_"] = {"n_outputs": Array((), np.integer, len(self.prior_), len(self.prior_))}
        if self.multilabel_:
            shapes["rivalry_"] = Array(())
            shapes["threshold_"] = Array(for_each_output.shape * np.ndim(self.threshold_), np.number, 0, 1)
        return shapes

    def _fit_thresholds(self, train: Examples, truth: Truth, logits: np.ndarray) -> None:
        """Set `rivalry_` and `threshold_` from held-out logits, if rows have several labels."""
        if not self.multilabel_:
            return
        if len(logits) and train.labels[train.rows].any(axis=1).all():
            self.rivalry_ = fit_rivalry(truth, logits, self.prior_)
        self.threshold_ = fit_thresholds(truth, self._with_rivalry(logits), self.prior_)

    def _with_rivalry(self, logits: np.ndarray) -> np.ndarray:
        return logits + self.rivalry_ * shortfall(logits, self.prior_) if self.rivalry_ else logits

    def _margins(self, logits: np.ndarray, trust: np.ndarray) -> np.ndarray:
        """How far each of several labels is above its threshold. No text gets one just because it is common."""
        level = log_odds(self.threshold_)
        head_start = np.maximum(self.prior_ - level + _MARGIN_WITHOUT_EVIDENCE, 0)
        return self._with_rivalry(logits) - level - (1 - trust[:, None]) * head_start

    def _probabilities(self, logits: np.ndarray) -> np.ndarray:
        if self.multilabel_:
            return expit(self._with_rivalry(logits), dtype=np.float64)
        return _softmax(logits, len(self.classes_))

    @may_run_plain
    def decision_function(self, X: Any) -> np.ndarray:
        """Logits: one for each class, or for two classes the log-odds of the second.

        With several labels a row, each label's log-odds less those of `threshold_`, so that 0 divides them.
        """
        self._check_fitted()
        logits, trust = self._logits(X)
        if self.multilabel_:
            return self._margins(logits, trust)
        return logits[:, 0] if logits.shape[1] == 1 else logits

    @may_run_plain
    def predict_proba(self, X: Any) -> np.ndarray:
        """`(n_samples, n_classes)` probabilities, in the order of `classes_`."""
        self._check_fitted()
        return self._probabilities(self._logits(X)[0])

    @may_run_plain
    def predict(self, X: Any) -> np.ndarray:
        """The likeliest class of each sample; or its labels above `threshold_`, as lists or as a matrix like y."""
        self._check_fitted()
        if not self.multilabel_:
            return self.classes_[_likeliest(self._logits(X)[0])]
        chosen = self._margins(*self._logits(X)) > 0
        return label_lists(chosen, self.classes_) if self.multilabel_ == "lists" else chosen.astype(np.int64)

    @may_run_plain
    def choices_and_chances(self, X: Any) -> tuple[np.ndarray, np.ndarray]:
        """What `predict` gives, as a flag for each class, and what `predict_proba` gives, from one pass."""
        self._check_fitted()
        logits, trust = self._logits(X)
        if self.multilabel_:
            return self._margins(logits, trust) > 0, self._probabilities(logits)
        return _likeliest(logits)[:, None] == np.arange(len(self.classes_)), self._probabilities(logits)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Accuracy or, with several labels a row, micro-averaged F1."""
        self._check_fitted()
        if not self.multilabel_:
            return super().score(X, y, sample_weight)
        chosen = self.decision_function(X) > 0
        known, given = self._targets(y, len(chosen), "y")
        tally = Tally.of_matrices([""] * max(known.shape[1], given.shape[1]), known > 0, chosen)
        # The labels that training never saw are wanted too.
        tally = tally._replace(wanted=np.array(given.nonzero()))
        return tally.f1(weights=check_sample_weight(sample_weight, len(chosen)))


def _count_rows(inputs: Any) -> int:
    """A sparse matrix has no length."""
    return inputs.shape[0] if hasattr(inputs, "shape") else len(inputs)


def _class_totals(targets: np.ndarray, weights: np.ndarray, n_classes: int) -> np.ndarray:
    return np.bincount(targets, weights, n_classes) if targets.ndim == 1 else np.einsum("r,rc", weights, targets)


@kernel
def _likeliest(logits: np.ndarray) -> np.ndarray:
    numbers = np.empty(len(logits), np.int64)
    for row in range(len(logits)):
        numbers[row] = logits[row, 0] > 0 if logits.shape[1] == 1 else logits[row].argmax()
    return numbers


@kernel
def _softmax(logits: np.ndarray, n_classes: int) -> np.ndarray:
    """Where there is a logit too few, the first class's is 0."""
    chances = np.zeros((len(logits), n_classes))
    for row in range(len(logits)):
        for output in range(logits.shape[1]):
            chances[row, n_classes - logits.shape[1] + output] = logits[row, output]
        top, total = largest(chances[row]), 0.0
        for column in range(n_classes):
            chances[row, column] = np.exp(chances[row, column] - top)
            total += chances[row, column]
        for column in range(n_classes):
            chances[row, column] /= total
    return chances
