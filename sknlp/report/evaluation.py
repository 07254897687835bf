"""Scoring a model on labelled data."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from sklearn.metrics import classification_report

from sknlp.base.tables import format_table
from sknlp.metrics import entity_confusion_matrix, entity_report, format_scores
from sknlp.ner.recognizer import EntityRecognizer
from sknlp.report.answers import as_samples, classify, indicator, label_lists
from sknlp.report.comparison import compare, shown_as_texts
from sknlp.report.mistakes import Mistakes, wrong_entities, wrong_labels
from sknlp.report.page import render
from sknlp.unwrapping import as_recognizer, describe, last_step

_WIDEST_TEXT_MATRIX = 14
_CAPTIONS = {
    "accuracy": "Accuracy",
    "entity_f1": "Entity F1",
    "micro_f1": "Micro F1",
    "macro_f1": "macro F1",
    "exact_match": "exact match",
    "majority_baseline": "majority baseline",
}


@dataclass(repr=False)
class Evaluation:
    """What `evaluate` returns. It prints as text."""

    model: Any
    n_samples: int
    figures: dict[str, float]  # the headline first
    scores: dict[str, dict[str, float]]
    confusion: list[list]  # with a header row and a header column
    find_mistakes: Callable[[], Mistakes]
    model_name: str = ""
    data_name: str | None = None

    @property
    def headline(self) -> tuple[str, float]:
        return self._captioned()[0]

    def _captioned(self) -> list[tuple[str, float]]:
        return [(_CAPTIONS[key], value) for key, value in self.figures.items()]

    def _subject(self) -> str:
        return f"{self.model_name} on {self.n_samples:,} samples" + (f" of {self.data_name}" if self.data_name else "")

    def __repr__(self) -> str:
        figures = ", ".join(f"{caption} {value:.4f}" for caption, value in self._captioned())
        parts = [f"{figures}\n{self._subject()}", format_scores(self.scores)]
        if len(self.confusion[0]) <= _WIDEST_TEXT_MATRIX:
            parts.append(format_table(self.confusion))
        return "\n\n".join(parts)

    def to_dict(self) -> dict[str, Any]:
        """The figures, ready for JSON."""
        header, *rows = self.confusion
        matrix = {"rows": [row[0] for row in rows], "columns": header[1:], "counts": [row[1:] for row in rows]}
        subject = {"model": self.model_name, "data": self.data_name, "samples": self.n_samples}
        return self.figures | subject | {"scores": self.scores, "confusion_matrix": matrix}

    def to_html(self) -> str:
        """One page that works offline: scores, confusion matrix, training curve and confident mistakes."""
        history = getattr(last_step(self.model), "history_", [])
        return render(self._captioned(), self._subject(), self.scores, self.confusion, history, self.find_mistakes())


def evaluate(model: Any, X: Any, y: Any, *, model_name: str | None = None, data_name: str | None = None) -> Evaluation:
    """Score a fitted model. `print` the result, or call its `to_dict()` or `to_html()`.

    Parameters
    ----------
    model : fitted classifier, NER pipeline or EntityRecognizer
    X, y
        Texts or token lists with a label or several each; token lists with tags; or texts with spans.
        A tag of `None` is unknown, and what is predicted there counts neither way.
    model_name, data_name : str, optional
        What the report calls them.
    """
    recognizer = as_recognizer(model)
    X, rows = as_samples(X, y)
    # The columns of a data frame name its labels.
    y = y if recognizer is None and hasattr(y, "columns") and y.shape[1] > 1 else rows
    evaluation = _evaluate_classifier(model, X, y) if recognizer is None else _evaluate_recognizer(recognizer, X, y)
    evaluation.model_name, evaluation.data_name = model_name or describe(model), data_name
    return evaluation


def _evaluate_recognizer(recognizer: EntityRecognizer, X: list, y: list) -> Evaluation:
    comparison = compare(recognizer, X, y)
    scores = entity_report(comparison.given, comparison.predicted, output_dict=True)
    confusion = entity_confusion_matrix(comparison.given, comparison.predicted).table()
    figures = {"entity_f1": scores["micro avg"]["f1-score"], "macro_f1": scores["macro avg"]["f1-score"]}
    return Evaluation(recognizer, len(X), figures, scores, confusion, partial(wrong_entities, comparison))


def _evaluate_classifier(model: Any, X: list, y: Any) -> Evaluation:
    answers = classify(model, X)
    given = label_lists(y, model)
    for row, labels in enumerate([] if answers.multilabel else given):
        if len(labels) != 1:
            raise ValueError(f"Row {row} has the labels {labels}, but this model gives each row exactly one.")
    # A file whose labels are all numbers gives ints, where the training file may have given strings.
    name_of = {label: str(label) for label in answers.classes}
    true = [[name_of.get(label, str(label)) for label in labels] for labels in given]
    predicted = [[name_of[label] for label in labels] for labels in answers.labels()]
    true_names = dict.fromkeys(name for names in true for name in names)
    if true_names.keys().isdisjoint(name_of.values()):
        raise ValueError(f"The labels {sorted(true_names)[:5]} are none of the model's: {answers.classes[:10]}.")
    present = {*true_names, *(name for names in predicted for name in names)}
    names = [name for name in dict.fromkeys([*name_of.values(), *true_names]) if name in present]

    is_true, is_predicted = indicator(true, names), indicator(predicted, names)
    right, found, wanted = (marks.sum(axis=0) for marks in (is_true & is_predicted, is_predicted, is_true))
    scores = _class_scores(names, is_true, is_predicted)
    exact = float((is_true == is_predicted).all(axis=1).mean())
    macro = scores["macro avg"]["f1-score"]
    # The headline figure of always answering with the commonest label. With one label a row, F1 is accuracy.
    baseline = float(2 * wanted.max() / (wanted.sum() + len(X)))
    confusion: list[list]
    if answers.multilabel:
        figures = {"micro_f1": scores["micro avg"]["f1-score"], "macro_f1": macro, "exact_match": exact}
        counts = zip(names, right.tolist(), (wanted - right).tolist(), (found - right).tolist(), strict=True)
        confusion = [["label", "found", "missed", "spurious"], *map(list, counts)]
    else:
        del scores["micro avg"]
        figures = {"accuracy": exact, "macro_f1": macro}
        pairs = Counter((row[0], answer[0]) for row, answer in zip(true, predicted, strict=True))
        confusion = [["true \\ predicted", *names], *([name, *(pairs[name, to] for to in names)] for name in names)]
    mistakes = partial(wrong_labels, model, shown_as_texts(X), true, answers)
    return Evaluation(model, len(X), figures | {"majority_baseline": baseline}, scores, confusion, mistakes)


def _class_scores(names: list[str], is_true: np.ndarray, is_predicted: np.ndarray) -> dict[str, dict[str, float]]:
    # A spare column keeps a lone class from being read as a binary target.
    true, predicted = (np.pad(marks, [(0, 0), (0, 1)]) for marks in (is_true, is_predicted))
    scores = classification_report(
        true, predicted, labels=range(len(names)), target_names=names, output_dict=True, zero_division=0
    )
    del scores["samples avg"]
    return scores
