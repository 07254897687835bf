"""What the two classifiers share: labels, weights and the way from logits to answers."""

from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.special import expit
from sklearn.base import ClassifierMixin
from sklearn.utils import ClassifierTags, Tags

from sknlp.base.kernel import kernel
from sknlp.base.state import check_array
from sknlp.classify.labels import Form, label_lists, read_labels
from sknlp.classify.mixing import Truth, log_odds
from sknlp.classify.multilabel import fit_rivalry, fit_thresholds, shortfall
from sknlp.features.examples import Examples, matrix_keys
from sknlp.heads.base import Head, check_sample_weight
from sknlp.numeric.hashing import factorize

if TYPE_CHECKING:
    from torch.nn import Module

# With fewer texts than this, a held-out part would teach nothing and be missed in training.
FEWEST_TO_HOLD_OUT = 50
# The network meets a row that weighs more than this in several batches, so that no step is all about it.
_HEAVIEST = 4
# A text counts at most this many times as often as the usual one, so that a stock phrase cannot drown the rest.
_MOST_REPEATS = 10


class _ClassifierTags(ClassifierTags):
    def __deepcopy__(self, memo: dict) -> ClassifierTags:
        # `Pipeline.predict` deep-copies these on every call, which takes longer than classifying a short text.
        return ClassifierTags(self.poor_score, self.multi_class, self.multi_label)


class Classifier(ClassifierMixin, Head):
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
        tags = super().__sklearn_tags__()
        tags.classifier_tags = _ClassifierTags(multi_label=True)
        return tags

    def _logits(self, X: Any) -> np.ndarray:
        """`(n_samples, n_classes)`, or for a choice of two classes one column that stands for the second."""
        raise NotImplementedError

    def _examples(self, inputs: Any, y: Any, sample_weight: Any) -> Examples:
        """The training data. Sets the attributes that follow from the labels alone."""
        self.multilabel_, self.classes_, targets = read_labels(y, len(inputs))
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
        self.architecture_["n_outputs"] = len(self.prior_)
        return examples

    def _outputs(self) -> np.ndarray:
        """The class that each logit stands for."""
        return np.arange(int(len(self.classes_) == 2 and not self.multilabel_), len(self.classes_))

    def _held_out(self, inputs: Any, y_val: Any) -> Examples:
        """The validation data, without the classes that training lacks."""
        if not len(inputs):
            raise ValueError("X_val is empty.")
        targets = self._targets(y_val, len(inputs), "y_val")[0]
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
        everything = Examples(inputs, np.arange(len(targets)), targets, weights)
        texts = factorize(everything.text_keys())[0]
        repeats = np.bincount(texts, weights > 0)
        weights = (
            weights * np.minimum(_MOST_REPEATS * np.median(repeats[repeats > 0]) / np.maximum(repeats, 1), 1)[texts]
        )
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

    def _label_names(self) -> list[str]:
        return ["absent", "present"] if self.multilabel_ else list(map(str, self.classes_))

    def _criterion(self) -> "Module":
        from sknlp.nn.class_loss import ClassifierLoss, MultiLabelLoss

        return MultiLabelLoss() if self.multilabel_ else ClassifierLoss()

    def _prepare(self, module: "Module", train: Examples) -> None:
        super()._prepare(module, train)
        if self.multilabel_:
            # Most labels are absent from most rows, which would take many steps to learn.
            module.get_parameter("output.bias").detach().numpy()[:] = self.prior_ - self.offsets_

    def _as_trained(self, train: Examples) -> Examples:
        copies = np.ceil(np.clip(train.weights / _HEAVIEST, 1, len(train))).astype(np.int64)
        return replace(train, rows=np.repeat(train.rows, copies[train.rows]), weights=train.weights / copies)

    def _truth(self, parts: list[Examples]) -> Truth:
        """The labels and weights of the given parts' rows, one after another."""
        return Truth.of(parts, self._outputs(), is_exclusive=not self.multilabel_)

    def _check_state(self) -> None:
        super()._check_state()
        outputs = len(self._outputs())
        if (
            self.classes_.ndim != 1
            or len(self.classes_) < (1 if self.multilabel_ else 2)
            or outputs != self.architecture_["n_outputs"]
        ):
            raise ValueError(f"it has {self.classes_.size} classes but {self.architecture_['n_outputs']} outputs.")
        if self.multilabel_ not in (False, "lists", "matrix"):
            raise ValueError(f"multilabel_ is {self.multilabel_!r}.")
        if self.multilabel_:
            check_array("rivalry_", np.asarray(self.rivalry_), ())
            thresholds = np.asarray(self.threshold_, float)
            if thresholds.shape not in ((), (outputs,)) or not ((thresholds >= 0) & (thresholds <= 1)).all():
                raise ValueError(f"threshold_ is {self.threshold_!r:.80}.")
        check_array("prior_", self.prior_, (outputs,))
        check_array("gains_", self.gains_, (outputs,))
        check_array("offsets_", self.offsets_, (outputs,))

    def _fit_thresholds(self, train: Examples, truth: Truth, logits: np.ndarray) -> None:
        """Set `rivalry_` and `threshold_` from held-out logits, if rows have several labels."""
        if not self.multilabel_:
            return
        if len(logits) and train.labels[train.rows].any(axis=1).all():
            self.rivalry_ = fit_rivalry(truth, logits, self.prior_)
        self.threshold_ = fit_thresholds(truth, self._with_rivalry(logits), self.prior_)

    def _with_rivalry(self, logits: np.ndarray) -> np.ndarray:
        return logits + self.rivalry_ * shortfall(logits, self.prior_) if self.rivalry_ else logits

    def decision_function(self, X: Any) -> np.ndarray:
        """Logits: one for each class, or for two classes the log-odds of the second.

        With several labels a row, each label's log-odds less those of `threshold_`, so that 0 divides them.
        """
        self._check_fitted()
        logits = self._logits(X)
        if self.multilabel_:
            return self._with_rivalry(logits) - log_odds(self.threshold_)
        return logits[:, 0] if logits.shape[1] == 1 else logits

    def predict_proba(self, X: Any) -> np.ndarray:
        """`(n_samples, n_classes)` probabilities, in the order of `classes_`."""
        self._check_fitted()
        logits = self._logits(X)
        if self.multilabel_:
            return expit(self._with_rivalry(logits), dtype=np.float64)
        return _softmax(logits, len(self.classes_))

    def predict(self, X: Any) -> np.ndarray:
        """The likeliest class of each sample; or its labels above `threshold_`, as lists or as a matrix like y."""
        self._check_fitted()
        if not self.multilabel_:
            return self.classes_[_likeliest(self._logits(X))]
        chosen = self.decision_function(X) > 0
        return label_lists(chosen, self.classes_) if self.multilabel_ == "lists" else chosen.astype(np.int64)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Accuracy or, with several labels a row, micro-averaged F1."""
        self._check_fitted()
        if not self.multilabel_:
            return super().score(X, y, sample_weight)
        chosen = self.decision_function(X) > 0
        known, true = self._targets(y, len(chosen), "y")
        weights = check_sample_weight(sample_weight, len(chosen))
        marks = weights @ chosen.sum(axis=1) + weights @ true.sum(axis=1)
        return float(2 * weights @ (chosen & known).sum(axis=1) / marks) if marks else 1.0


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
        largest, total = chances[row].max(), 0.0
        for column in range(n_classes):
            chances[row, column] = np.exp(chances[row, column] - largest)
            total += chances[row, column]
        for column in range(n_classes):
            chances[row, column] /= total
    return chances
