"""Every kind of teacher behind one of two interfaces, under the user's labels."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import expit
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from sknlp.base.inputs import holds_texts
from sknlp.base.state import best_of
from sknlp.classify.base import Classifier
from sknlp.classify.window import WindowClassifier
from sknlp.distillation.hub_tagger import HubTagger
from sknlp.entities.nesting import outermost
from sknlp.entities.spans import Entity
from sknlp.entities.spelling import looks_like_tags
from sknlp.entities.tags import IOB2, Notation, spans_of, tags_of
from sknlp.ner.answers import as_entities, as_token_entities
from sknlp.ner.recognizer import EntityRecognizer
from sknlp.ner.tagger import NERTagger
from sknlp.text.documents import Documents
from sknlp.text.reading import Reading, Rules
from sknlp.text.strings import write_out
from sknlp.vectors.finetuned import SequenceClassifier, load_finetuned

LabelMap = Mapping[Any, Any]


@dataclass(frozen=True)
class EntityTeacher:
    """`find` gives each row's entities: with ranges of characters for texts, and of tokens for token lists."""

    find: Callable[[list], Iterable[Sequence[Entity]]]
    own_labels: Sequence[str]
    names: LabelMap
    notation: Notation = IOB2

    def entities(self, rows: list) -> list[list[Entity]]:
        named = ([e._replace(label=self.names.get(e.label, e.label)) for e in row] for row in self.find(rows))
        return [[entity for entity in row if entity.label is not None] for row in named]

    def predict(self, rows: list) -> list:
        """Entities for texts, and tags for token lists."""
        found = self.entities(rows)
        if holds_texts(rows):
            return found
        return [tags_of(outermost(row), len(tokens), self.notation) for tokens, row in zip(rows, found, strict=True)]


@dataclass(frozen=True)
class ClassTeacher:
    """`score` gives a probability for each of `own_labels`. With several labels a row, 0.5 divides them."""

    score: Callable[[list], np.ndarray]
    own_labels: Sequence[Any]
    names: LabelMap
    multilabel: bool | str

    @property
    def classes(self) -> list:
        """The user's labels. Those that were dropped are one class, `None`."""
        return list(dict.fromkeys(self.names.get(label, label) for label in self.own_labels))

    def chances(self, rows: list) -> np.ndarray:
        """A column for each of `classes`."""
        own, classes = self.score(rows), self.classes
        chances = np.zeros((len(rows), len(classes)), np.float32)
        for label, column in zip(self.own_labels, own.T, strict=True):
            merged = chances[:, classes.index(self.names.get(label, label))]
            (np.maximum if self.multilabel else np.add)(merged, column, out=merged)
        return chances

    def predict(self, rows: list) -> list:
        """A label for each row, or a list of labels. A row whose class was dropped gets None."""
        chances, classes = self.chances(rows), self.classes
        if not self.multilabel:
            return [classes[number] for number in chances.argmax(axis=1)]
        return [[name for name, p in zip(classes, row, strict=True) if p > 0.5 and name is not None] for row in chances]


Teacher = EntityTeacher | ClassTeacher


def as_teacher(teacher: Any, labels: LabelMap | None = None) -> Teacher:
    """A fitted model, or the name or folder of a fine-tuned hub model, with its labels mapped by `labels`."""
    if not isinstance(labels, Mapping | None):
        raise ValueError(f"labels must be a dict from the teacher's labels to yours, got {labels!r:.60}.")
    wrap = _of_hub if isinstance(teacher, str | os.PathLike) else _of_model
    wrapped = teacher if isinstance(teacher, Teacher) else wrap(teacher, dict(labels or {}))
    if strays := [label for label in labels or {} if label not in wrapped.own_labels]:
        raise ValueError(f"labels maps {strays}, but the teacher's labels are {list(wrapped.own_labels)}.")
    return wrapped


def _as_texts(rows: list) -> list[str]:
    return rows if holds_texts(rows) else list(map(write_out, rows))


def _of_hub(name: str | os.PathLike[str], names: LabelMap) -> Teacher:
    model = load_finetuned(name)
    if isinstance(model, SequenceClassifier):
        return ClassTeacher(
            lambda rows: model.predict_proba(_as_texts(rows)),
            model.classes_.tolist(),
            names,
            model.is_multilabel and "lists",
        )
    finder = HubTagger(model)

    def find(rows: list) -> Iterable[Sequence[Entity]]:
        if holds_texts(rows):
            reading = Reading.of(rows, Rules(splits_at_digits=False))
            return as_entities(finder.find(reading.documents()), rows, reading.source.offsets)
        documents = Documents.of_token_lists(rows)
        return as_token_entities(finder.find(documents), rows, documents.sentence_bounds)

    return EntityTeacher(find, finder.type_names, names)


def _of_model(model: Any, names: LabelMap) -> Teacher:
    model = best_of(model)
    if not hasattr(model, "predict"):
        raise ValueError(f"teacher must be a fitted model, or a hub model's name or folder; got {model!r:.60}.")
    if hasattr(model, "__sklearn_tags__"):
        check_is_fitted(model, msg="The teacher, a %(name)s, is not fitted. Fit it on labelled data first.")
    last = model[-1] if isinstance(model, Pipeline) else model
    if isinstance(last, NERTagger | EntityRecognizer):
        recognizer = model if isinstance(model, EntityRecognizer) else EntityRecognizer.around(model)
        return EntityTeacher(
            lambda rows: (recognizer.predict if holds_texts(rows) else recognizer.predict_tokens)(rows),
            recognizer.labels,
            names,
            recognizer.tagger_[-1].notation,
        )
    if not hasattr(model, "classes_"):
        raise ValueError(f"The teacher, a {type(model).__name__}, has no classes_, so its labels are not known.")
    return _of_other(model, last, names)


def _of_other(model: Any, last: Any, names: LabelMap) -> Teacher:
    """Any scikit-learn style classifier of texts, or tagger of token lists."""
    has_outputs = isinstance(model.classes_, list) and all(np.ndim(each) for each in model.classes_)
    classes: list = list(range(len(model.classes_))) if has_outputs else np.asarray(model.classes_).tolist()
    form = getattr(last, "multilabel_", has_outputs)
    multilabel = form and (form if isinstance(form, str) else "matrix")
    if (
        not multilabel
        and all(isinstance(name, str) for name in classes)
        and "O" in classes
        and looks_like_tags(classes)
    ):
        types = sorted({span[2] for row in spans_of([[tag] for tag in classes]) for span in row})
        return EntityTeacher(lambda rows: _tagged_by(model, rows), types, names)

    def score(rows: list) -> np.ndarray:
        rows = rows if isinstance(last, WindowClassifier) else _as_texts(rows)
        if multilabel:
            if isinstance(last, Classifier):
                return expit(model.decision_function(rows))
            answers = model.predict(rows)
            return answers.toarray() if hasattr(answers, "toarray") else np.asarray(answers)
        return _chances(model, rows, classes, is_ours=isinstance(last, Classifier))

    return ClassTeacher(score, classes, names, multilabel)


def _chances(model: Any, rows: list, classes: list, is_ours: bool) -> np.ndarray:
    """Probabilities whose highest is the model's own answer, which a tuned threshold need not make the likeliest."""
    if is_ours:
        return model.predict_proba(rows)
    answers = np.array([classes.index(label) for label in np.asarray(model.predict(rows)).tolist()], np.int64)
    certain = np.eye(len(classes), dtype=np.float32)[answers]
    if not hasattr(model, "predict_proba"):
        return certain
    chances = np.asarray(model.predict_proba(rows))
    return np.where((chances.argmax(axis=1) == answers)[:, None], chances, certain)


def _tagged_by(model: Any, rows: list) -> list[list[Entity]]:
    if holds_texts(rows):
        raise ValueError("This teacher tags token lists, so X and unlabelled must be token lists.")
    return [[Entity(*span, "", 1.0) for span in row] for row in spans_of(list(model.predict(rows)), model.classes_)]
