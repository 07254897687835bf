"""Scoring a model on labelled data."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

from sklearn.metrics import classification_report

from sknlp.base.inputs import as_rows, holds_texts
from sknlp.base.tables import format_table
from sknlp.entities.spans import Entity, as_spans
from sknlp.entities.tags import Tagged, TagSet, as_tag_lists, check_lengths, distinct_tags
from sknlp.metrics import entity_confusion_matrix, entity_report, format_scores
from sknlp.ner.recognizer import EntityRecognizer
from sknlp.numeric.ragged import bounds_of, lengths, row_numbers
from sknlp.report.mistakes import wrong_entities, wrong_labels
from sknlp.report.page import render
from sknlp.report.unwrapping import as_recognizer, last_step
from sknlp.text.strings import space_out

_WIDEST_TEXT_MATRIX = 14


@dataclass(repr=False)
class Evaluation:
    """What `evaluate` returns. It prints as text."""

    model: Any
    X: list
    true: list
    predicted: list
    headline: tuple[str, float]
    scores: dict[str, dict[str, float]]
    confusion: list[list]  # with a header row and a header column

    def __repr__(self) -> str:
        parts = [f"{self.headline[0]} {self.headline[1]:.4f} on {len(self.X)} samples"]
        parts.append(format_scores(self.scores))
        if len(self.confusion) <= _WIDEST_TEXT_MATRIX:
            parts.append(format_table(self.confusion))
        return "\n\n".join(parts)

    def to_dict(self) -> dict[str, Any]:
        """The figures, ready for JSON."""
        header, *rows = self.confusion
        matrix = {"rows": [row[0] for row in rows], "columns": header[1:], "counts": [row[1:] for row in rows]}
        key = self.headline[0].lower().replace(" ", "_")
        return {key: self.headline[1], "samples": len(self.X), "scores": self.scores, "confusion_matrix": matrix}

    def to_html(self) -> str:
        """One page that works offline: scores, confusion matrix, training curve and confident mistakes."""
        history = getattr(last_step(self.model), "history_", [])
        answers = self.X, self.true, self.predicted
        mistakes = wrong_entities(*answers) if as_recognizer(self.model) else wrong_labels(self.model, *answers)
        return render(self.headline, len(self.X), self.scores, self.confusion, history, mistakes)


def evaluate(model: Any, X: Any, y: Any) -> Evaluation:
    """Score a fitted model: on labels of texts or token lists, on tags of token lists, or on spans of texts.

    `print` the result, or call its `to_dict()` or `to_html()`.
    """
    X, y = as_rows(X), as_rows(y, "y")
    if len(X) != len(y) or not X:
        raise ValueError(f"X has {len(X)} rows and y has {len(y)}; evaluating needs as many of each, and some.")
    recognizer = as_recognizer(model)
    if recognizer is None:
        return _evaluate_classifier(model, X, y)
    if holds_texts(X):
        true, predicted = [as_spans(row, number) for number, row in enumerate(y)], list(recognizer.predict(X))
    else:
        X, true, predicted = _tags_as_spans(recognizer, X, as_tag_lists(y))
    scores = entity_report(true, predicted, output_dict=True)
    confusion = entity_confusion_matrix(true, predicted).table()
    return Evaluation(model, X, true, predicted, ("Entity F1", scores["micro avg"]["f1-score"]), scores, confusion)


def _evaluate_classifier(model: Any, X: list, y: list) -> Evaluation:
    # A file whose labels are all numbers gives ints, where the training file may have given strings.
    classes = {label: str(label) for label in model.classes_.tolist()}
    true = [classes.get(label, str(label)) for label in y]
    predicted = [classes[label] for label in model.predict(X).tolist()]
    if set(true).isdisjoint(classes.values()):
        raise ValueError(f"The labels {sorted(set(true))[:5]} are none of the model's: {list(classes)[:10]}.")
    present = {*true, *predicted}
    names = [name for name in dict.fromkeys([*classes.values(), *true]) if name in present]
    scores = classification_report(true, predicted, labels=names, output_dict=True, zero_division=0)
    scores = {name: row for name, row in scores.items() if isinstance(row, dict)}
    counts = Counter(zip(true, predicted, strict=True))
    confusion: list[list] = [
        ["true \\ predicted", *names],
        *([name, *(counts[name, other] for other in names)] for name in names),
    ]
    accuracy = sum(counts[name, name] for name in names) / len(y)
    texts = X if holds_texts(X) else ["".join(space_out(tokens))[1:] for tokens in X]
    return Evaluation(model, texts, true, predicted, ("Accuracy", accuracy), scores, confusion)


def _tags_as_spans(recognizer: EntityRecognizer, sentences: list, y: list) -> tuple[list[str], list, list]:
    """The sentences as texts, with their true and predicted entities as ranges of characters."""
    check_lengths(lengths(sentences), lengths(y), "tokens", "tags in y")
    spaced = list(map(space_out, sentences))
    texts = ["".join(tokens)[1:] for tokens in spaced]
    ends = [end - 1 for tokens in spaced for end in bounds_of(lengths(tokens))[1:].tolist()]
    sizes = [len(token) for tokens in sentences for token in tokens]
    gold = Tagged(y, TagSet(distinct_tags(y)))
    row_of = row_numbers(gold.bounds).tolist()

    true: list[list] = [[] for _ in texts]
    predicted: list[list] = [[] for _ in texts]
    for first, last, type_ in zip(*gold.spans, strict=True):
        true[row_of[first]].append((ends[first] - sizes[first], ends[last - 1], gold.tag_set.types[type_]))
    for block in recognizer._token_spans(sentences):
        for first, last, label, score in zip(*block, strict=True):
            start, end, row = ends[first] - sizes[first], ends[last - 1], row_of[first]
            predicted[row].append(Entity(start, end, label, texts[row][start:end], score))
    return texts, true, predicted
