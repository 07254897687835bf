"""Each kind of prediction: how it is made, how sure it is, and what it looks like in JSON and in a table."""

import json
from collections.abc import Sequence
from json.encoder import encode_basestring
from typing import Any, NamedTuple

import numpy as np

from sknlp.entities.spans import Entity
from sknlp.entities.tags import IOB2, Notation, tags_of
from sknlp.ner.recognizer import EntityRecognizer
from sknlp.report.answers import classify
from sknlp.unwrapping import is_multilabel, last_step

_DIGITS = 4
LABEL_SEPARATOR = "|"
_to_json = json.JSONEncoder(ensure_ascii=False).encode


class Classified(NamedTuple):
    """With several labels a text, `label` and `probability` are lists."""

    label: Any
    probability: Any
    confidence: float | None


class Labels:
    """Classes of texts."""

    columns: tuple[str, ...] = ("text", "label", "probability")
    added_columns: tuple[str, ...] = ("predicted", "probability")

    def __init__(self, model: Any) -> None:
        self.model, self.multilabel = model, is_multilabel(model)

    def predict(self, texts: list[str]) -> list:
        answers = classify(self.model, texts)
        confidences: list = [None] * len(texts)
        rounded = confidences
        if answers.probabilities is not None:
            support = answers.support_for(answers.chosen)
            confidences, rounded = support.tolist(), support.round(_DIGITS).tolist()
        if self.multilabel:
            labels = answers.labels()
            rounded = [[p and round(p, _DIGITS) for p in row] for row in answers.label_probabilities()]
        else:
            labels = np.array(answers.classes, object)[answers.chosen.argmax(axis=1)].tolist()
        return list(map(Classified._make, zip(labels, rounded, confidences, strict=True)))

    def confidence(self, answer: Classified) -> float | None:
        return answer.confidence

    def json_lines(self, texts: list[str], answers: list[Classified]) -> list[str]:
        if self.multilabel:
            return [
                _to_json(dict(zip(self.columns, (text, *answer[:2]), strict=True)))
                for text, answer in zip(texts, answers, strict=True)
            ]
        # Several times faster than encoding each row whole, which would cost as much as predicting.
        encoded = {label: _to_json(label) for label in {answer.label for answer in answers}}
        return [
            f'{{"text": {encode_basestring(text)}, "label": {encoded[label]}, '
            f'"probability": {"null" if probability is None else probability}}}'
            for text, (label, probability, _) in zip(texts, answers, strict=True)
        ]

    def values(self, answer: Classified) -> tuple:
        return answer[:2]

    def cells(self, answer: Classified) -> tuple:
        if not self.multilabel:
            return answer[:2]
        for label in answer.label:
            if LABEL_SEPARATOR in str(label):
                raise ValueError(f"A cell parts labels by {LABEL_SEPARATOR}, which {label!r} holds. Write JSON Lines.")
        return tuple(LABEL_SEPARATOR.join(str(item) for item in items if item is not None) for items in answer[:2])

    def in_words(self, answer: Classified) -> str:
        pairs = zip(*answer[:2], strict=True) if self.multilabel else [answer[:2]]
        return "\n".join(f"{label}" if p is None else f"{label}  {p:.2f}" for label, p in pairs) or "no label"


class Entities:
    """Entities in texts."""

    columns: tuple[str, ...] = ("text", "entities")
    added_columns: tuple[str, ...] = ("entities",)

    def __init__(self, model: EntityRecognizer) -> None:
        self.model = model

    def predict(self, texts: list[str]) -> list:
        return list(self.model.predict(texts))

    def confidence(self, answer: list[Entity]) -> float | None:
        return _least_score(answer)

    def json_lines(self, texts: list[str], answers: list[list[Entity]]) -> list[str]:
        pairs = zip(texts, answers, strict=True)
        return [f'{{"text": {encode_basestring(text)}, "entities": {_entity_list(found)}}}' for text, found in pairs]

    def values(self, answer: list[Entity]) -> tuple:
        return ([entity._asdict() | {"score": round(entity.score, _DIGITS)} for entity in answer],)

    def cells(self, answer: list[Entity]) -> tuple:
        return (_entity_list(answer),)

    def in_words(self, answer: list[Entity]) -> str:
        return "\n".join(f"{entity.label}  {entity.text}  {entity.score:.2f}" for entity in answer) or "no entities"


class Tagging(NamedTuple):
    """A token list's tags or, without them, its entities as ranges of its tokens."""

    tags: list[str] | None
    entities: Sequence[Entity] = ()
    n_tokens: int = 0


class Tags:
    """Tags of token lists, in the model's own scheme. With `needs_entities`, the answers have their entities."""

    columns: tuple[str, ...] = ("tokens", "tags")
    added_columns: tuple[str, ...] = ("tags",)

    def __init__(self, model: EntityRecognizer, needs_entities: bool) -> None:
        self.model, self._notation = model, last_step(model).notation
        # The tagger alone is faster, but knows nothing of patterns and inner entities.
        self._by_entities = needs_entities or model.patterns or model.inner_taggers_

    def predict(self, sentences: list) -> list:
        if not self._by_entities:
            return list(map(Tagging, self.model.tagger_.predict(sentences)))
        pairs = zip(self.model.predict_tokens(sentences), sentences, strict=True)
        return [Tagging(None, entities, len(tokens)) for entities, tokens in pairs]

    def tags(self, answer: Tagging) -> list[str]:
        return as_tags(answer.entities, answer.n_tokens, self._notation) if answer.tags is None else answer.tags

    def confidence(self, answer: Tagging) -> float | None:
        return _least_score(answer.entities)

    def json_lines(self, sentences: list, answers: list[Tagging]) -> list[str]:
        pairs = zip(sentences, answers, strict=True)
        return [_to_json({"tokens": tokens, "tags": self.tags(answer)}) for tokens, answer in pairs]

    def values(self, answer: Tagging) -> tuple:
        return (self.tags(answer),)

    def cells(self, answer: Tagging) -> tuple:
        return (" ".join(self.tags(answer)),)


def as_tags(entities: Sequence[Entity], n_tokens: int, notation: Notation = IOB2) -> list[str]:
    try:
        return tags_of(entities, n_tokens, notation)
    except ValueError as error:
        raise ValueError(
            f"{error} The row's entities are {[entity.text for entity in entities]!r:.200}. "
            "Use --format doccano or label-studio, or for raw text jsonl or csv."
        ) from None


Predictor = Labels | Entities | Tags


def _least_score(entities: Sequence[Entity]) -> float | None:
    return min((entity.score for entity in entities), default=None)


def _entity_list(entities: Sequence[Entity]) -> str:
    items = [
        f'{{"start": {start}, "end": {end}, "label": {encode_basestring(label)}, '
        f'"text": {encode_basestring(text)}, "score": {score:.4f}}}'
        for start, end, label, text, score in entities
    ]
    return f"[{', '.join(items)}]"
