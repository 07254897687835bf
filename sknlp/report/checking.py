"""Finding wrong labels by cross-validation."""

from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Iterator, Sequence
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.base import clone

from sknlp.base.inputs import holds_texts
from sknlp.base.progress import Advance, progress
from sknlp.entities.spans import Span
from sknlp.entities.spelling import is_outside
from sknlp.ner.recognizer import EntityRecognizer
from sknlp.report.answers import as_samples, classify, indicator, label_lists
from sknlp.report.comparison import as_sentences, compare, differences, given_entities, shown_as_texts
from sknlp.report.findings import Doubt, Findings, find_conflicts, find_rare_labels
from sknlp.report.splits import Split, splits, take
from sknlp.unwrapping import as_recognizer, finds_entities, suited_to

_SHARE_LEFT_OUT, _MOST_OF_A_CLASS = 0.03, 0.1


def check(
    model: Any, X: Any, y: Any, *, folds: int = 5, places: Sequence[str] | None = None, random_state: int | None = 0
) -> Findings:
    """Find the rows whose labels are most likely wrong, equal texts labelled differently, and labels like typos.

    Each row is predicted by a copy of `model` trained on the other folds. Equal texts share a fold.
    For classes this is done twice, the second time without learning from the rows that were most doubted.

    Parameters
    ----------
    model : classifier with `predict_proba`, NER pipeline or EntityRecognizer
        It is cloned, so it need not be fitted.
    X, y
        Texts or token lists with a label or several each; token lists with tags; or texts with spans.
    folds : int, default=5
    places : list of str, optional
        What to call each row in print. By default "row 0", "row 1" and so on.
    random_state : int or None, default=0
        Seeds the folds.

    Returns
    -------
    Findings
        `print` it, or read its `doubts` (worst first), `conflicts` and `rare_labels`.
    """
    X, y = as_samples(X, y)
    if not isinstance(folds, Integral) or folds < 2:
        raise ValueError(f"folds must be a whole number, 2 or more, got {folds!r}.")
    places = [f"row {row}" for row in range(len(X))] if places is None else list(places)
    if len(places) != len(X):
        raise ValueError(f"X has {len(X)} rows but there are {len(places)} places.")
    if finds_entities(model):
        texts, spans = given_entities(X, y)
        labels = [[label for _, _, label in row] for row in spans]
        labellings = list(map(_spans_in_words, texts, spans))
    elif hasattr(model, "predict_proba"):
        texts, labels = shown_as_texts(X), [list(map(str, row)) for row in label_lists(y)]
        labellings = list(map(_labels_in_words, labels))
    else:
        raise ValueError("check needs a model for NER, or a classifier with predict_proba.")

    parts = list(splits(X, y, folds, random_state, spare_lone_texts=False))
    with progress("Checking", len(parts) * (1 if finds_entities(model) else 2)) as advance:
        doubts = _cross_validate(model, X, y, parts, advance)
        # A classifier finds a few more when it has not learned from the labels that are most surely wrong.
        if not finds_entities(model) and (worst := _worst_rows(doubts, texts, labellings)):
            parts = [([row for row in train if row not in worst], held_out) for train, held_out in parts]
            doubts = _cross_validate(model, X, y, parts, advance)
    doubts = [doubt._replace(text=texts[doubt.row]) for doubt in doubts]
    return Findings(doubts, find_conflicts(texts, labellings), find_rare_labels(labels), places)


def _cross_validate(model: Any, X: list, y: list, parts: list[Split], advance: Advance) -> list[Doubt]:
    """The doubts about each part's held-out rows, worst first, as yet without their texts."""
    find_doubts = _doubted_entities if finds_entities(model) else _doubted_labels
    doubts = []
    for train, held_out in parts:
        fitted = clone(suited_to(model, X)).fit(take(X, train), take(y, train))
        found = find_doubts(fitted, take(X, held_out), take(y, held_out))
        doubts += [doubt._replace(row=held_out[doubt.row]) for doubt in found]
        advance(1)
    return sorted(doubts, key=lambda doubt: (-doubt.confidence, doubt.row))


def _worst_rows(doubts: list[Doubt], texts: list[str], labellings: list[str]) -> set[int]:
    """The most doubted rows, but few of any one class, so that a small or hard class is still learned."""
    n_texts = Counter(labelling for _, labelling in set(zip(texts, labellings, strict=True)))
    taken: Counter[str] = Counter()
    worst = set()
    for doubt in doubts[: int(_SHARE_LEFT_OUT * len(texts))]:
        labelling = labellings[doubt.row]
        taken[labelling] += 1
        if taken[labelling] <= _MOST_OF_A_CLASS * n_texts[labelling]:
            worst.add(doubt.row)
    return worst


def _labels_in_words(labels: list) -> str:
    return ", ".join(sorted(map(str, labels))) or "no label"


def _spans_in_words(text: str, spans: list[Span]) -> str:
    return ", ".join(f"{text[start:end]} {label} at {start}" for start, end, label in sorted(spans)) or "no entity"


def _doubted_labels(model: Any, X: list, y: list) -> Iterator[Doubt]:
    answers = classify(model, X)
    given, known = label_lists(y, model), set(answers.classes)
    support = answers.support_for(indicator(given, answers.classes)).tolist()
    for row, (labels, predicted, suggested) in enumerate(
        zip(given, answers.labels(), model.predict(X).tolist(), strict=True)
    ):
        if set(labels) != set(predicted):
            confidence = 1 - support[row] if known.issuperset(labels) else 1.0
            change = f"{_labels_in_words(labels)} → {_labels_in_words(predicted)}"
            yield Doubt(row, "", y[row], suggested, confidence, change)


def _doubted_entities(model: Any, X: list, y: list) -> Iterator[Doubt]:
    """A row is doubted as much as its surest difference: an entity found, or none found where one is given."""
    recognizer = as_recognizer(model)
    assert recognizer
    texts, given, predicted = compare(recognizer, X, y)
    found = {row: each for row in range(len(X)) if (each := differences(given[row], predicted[row]))}
    if not found:
        return
    rows = list(found)
    if holds_texts(X):
        cut = recognizer.tokenize(take(X, rows))
        tokens = [[token for token, _, _ in row] for row in cut]
        ranges = [([start for _, start, _ in row], [end for _, _, end in row]) for row in cut]
        suggestions = [[entity[:3] for entity in predicted[row]] for row in rows]
    else:
        tokens = take(X, rows)
        ranges = [(sentence.starts, sentence.ends) for sentence in take(as_sentences(X), rows)]
        suggestions = list(recognizer.tagger_.predict(tokens))
    outside = _outside_probabilities(recognizer, tokens)
    for row, (starts, ends), probabilities, suggested in zip(rows, ranges, outside, suggestions, strict=True):
        confidences = []
        for difference in found[row]:
            if difference.predicted:
                confidences.append(difference.predicted.score)
            else:
                start, end = difference.range
                under = probabilities[bisect_right(ends, start) : bisect_left(starts, end)]
                confidences.append(float(under.min(initial=1)))
        surest = int(np.argmax(confidences))
        yield Doubt(row, "", y[row], suggested, confidences[surest], found[row][surest].describe(texts[row]))


def _outside_probabilities(recognizer: EntityRecognizer, sentences: list) -> list[np.ndarray]:
    """For each token, the probability that it is in no entity."""
    columns = [is_outside(tag) for tag in recognizer.tagger_.classes_]
    return [marginals[:, columns].sum(axis=1) for marginals in recognizer.tagger_.predict_proba(sentences)]
