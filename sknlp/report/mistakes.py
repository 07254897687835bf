"""A model's most confident mistakes, ready to show."""

from typing import Any, NamedTuple

from sknlp.base.markup import effects_html, entities_html
from sknlp.classify.explanation import explain

_SHOWN = 20
_CONTEXT = 150


class Mistake(NamedTuple):
    row: int
    confidence: float | None
    lines: list[tuple[str, str]]  # captions, and HTML to show beside them


def wrong_labels(model: Any, texts: list[str], true: list[str], predicted: list[str]) -> list[Mistake]:
    """Texts with the words that misled a classifier highlighted."""
    rows = [row for row in range(len(texts)) if true[row] != predicted[row]]
    confidences: list = [None] * len(rows)
    if rows and hasattr(model, "predict_proba"):
        confidences = model.predict_proba([texts[row] for row in rows]).max(axis=1).tolist()
    mistakes = []
    for confidence, row in _most_confident(list(zip(confidences, rows, strict=True))):
        text = texts[row][: 10 * _CONTEXT]
        label = next(label for label in model.classes_.tolist() if str(label) == predicted[row])
        shown = effects_html(text + "…" * (text != texts[row]), explain(model, text, label=label))
        mistakes.append(Mistake(row, confidence, [(f"{true[row]} taken for {predicted[row]}", shown)]))
    return mistakes


def wrong_entities(texts: list[str], true: list[list], predicted: list[list]) -> list[Mistake]:
    """The surroundings of each text's most confident wrong entity, or else of its first missed one."""
    found: list[tuple] = []
    for row, (spans, entities) in enumerate(zip(true, predicted, strict=True)):
        wrong = [(entity.score, row, *entity[:2]) for entity in entities if entity[:3] not in spans]
        missed = sorted(set(spans) - {entity[:3] for entity in entities})
        found += [max(wrong)] if wrong else [(None, row, *span[:2]) for span in missed[:1]]
    mistakes = []
    for confidence, row, start, end in _most_confident(found):
        first, last = max(start - _CONTEXT, 0), end + _CONTEXT
        lines = []
        for caption, spans in (("True", true[row]), ("Predicted", predicted[row])):
            near = [(s[0] - first, s[1] - first, *s[2:]) for s in spans if first <= s[0] and s[1] <= last]
            lines.append((caption, entities_html(texts[row][first:last], near)))
        mistakes.append(Mistake(row, confidence, lines))
    return mistakes


def _most_confident(found: list[tuple]) -> list[tuple]:
    return sorted(found, key=lambda mistake: -(mistake[0] or 0))[:_SHOWN]
