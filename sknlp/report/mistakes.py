"""A model's most confident mistakes, ready to show. One that is made again and again is shown once."""

from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Sequence
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from sknlp.base.markup import effect_colour, effects_html, entities_html, type_colours
from sknlp.classify.explanation import explain
from sknlp.entities.spans import Entity, Span
from sknlp.report.answers import Answers, indicator
from sknlp.report.comparison import Comparison, differences

_SHOWN = 20
_CONTEXT = 80
_LONGEST_EXPLAINED = 1500


class Mistake(NamedTuple):
    row: int
    confidence: float | None
    times: int
    summary: str
    lines: list[tuple[str, str]]  # captions, and HTML to show beside them


class Mistakes(NamedTuple):
    legend: dict[str, str]  # what each colour means, and the colour
    shown: list[Mistake]


def wrong_labels(model: Any, texts: list[str], true: list[list[str]], answers: Answers) -> Mistakes:
    """Texts with the words that misled a classifier highlighted."""
    names = list(map(str, answers.classes))
    predicted = [list(map(str, labels)) for labels in answers.labels()]
    wrong = [row for row in range(len(texts)) if set(true[row]) != set(predicted[row])]
    is_true = indicator(true, names)
    confidences: list[float | None] = [None] * len(texts)
    # The class to explain is the predicted one; of several, the one that the model is most surely wrong about.
    columns = answers.chosen.argmax(axis=1)
    if answers.probabilities is not None:
        sureness = np.where(answers.chosen, answers.probabilities, 1 - answers.probabilities)
        columns = (sureness * (answers.chosen != is_true)).argmax(axis=1) if answers.multilabel else columns
        confidences = sureness[range(len(texts)), columns].tolist()
    wrong.sort(key=lambda row: -(confidences[row] or 0))

    shown = []
    for row, times in islice(_once_each(((texts[row], *true[row]), row) for row in wrong), _SHOWN):
        text, label = texts[row][:_LONGEST_EXPLAINED], answers.classes[columns[row]]
        can_explain = answers.probabilities is not None or hasattr(model, "decision_function")
        html = effects_html(text + "…" * (text != texts[row]), explain(model, text, label=label) if can_explain else [])
        summary = f"{', '.join(true[row]) or 'No label'} taken for {', '.join(predicted[row]) or 'no label'}"
        shown.append(Mistake(row, confidences[row], times, summary, [(str(label), html)]))
    legend = {"speaks for the class on the left": effect_colour(1), "speaks against it": effect_colour(-1)}
    return Mistakes(legend, shown)


def wrong_entities(comparison: Comparison) -> Mistakes:
    """The surroundings of the most confident wrong entities, and then of missed ones."""
    texts, given, predicted = comparison
    found = [(row, each) for row in range(len(texts)) for each in differences(given[row], predicted[row])]
    found.sort(key=lambda pair: -(pair[1].predicted.score if pair[1].predicted else 0))
    colours = type_colours(span[2] for rows in comparison[1:] for spans in rows for span in spans)

    shown: list[Mistake] = []
    windows: list[tuple[int, int, int]] = []
    for (row, difference), times in _once_each((pair[1].describe(texts[pair[0]]), pair) for pair in found):
        start, end = difference.range
        if any(row == other and first <= start and end <= last for other, first, last in windows):
            continue
        first, last = max(start - _CONTEXT, 0), end + _CONTEXT
        windows.append((row, first, last))
        lines = [
            (caption, _excerpt(texts[row], spans, first, last, colours))
            for caption, spans in (("True", given[row]), ("Predicted", predicted[row]))
        ]
        confidence = difference.predicted.score if difference.predicted else None
        shown.append(Mistake(row, confidence, times, difference.describe(texts[row]), lines))
        if len(shown) == _SHOWN:
            break
    return Mistakes(colours, shown)


def _excerpt(text: str, spans: Sequence[Span | Entity], first: int, last: int, colours: dict[str, str]) -> str:
    before, after = "…" * (first > 0), "…" * (last < len(text))
    shift = len(before) - first
    near = [
        (max(span[0], first) + shift, min(span[1], last) + shift, *span[2:])
        for span in spans
        if first < span[1] and span[0] < last
    ]
    return entities_html(before + text[first:last] + after, near, colours)


def _once_each(keyed: Iterable[tuple[Hashable, Any]]) -> Iterator[tuple[Any, int]]:
    """The first item of each key, in order, with how many items have that key."""
    counts: Counter = Counter()
    firsts: dict = {}
    for key, item in keyed:
        counts[key] += 1
        firsts.setdefault(key, item)
    return ((item, counts[key]) for key, item in firsts.items())
