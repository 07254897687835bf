"""Finding one's way around a fitted model, whatever wraps it."""

from typing import Any

from sklearn.pipeline import Pipeline

from sknlp.base.inputs import holds_texts
from sknlp.base.state import best_of
from sknlp.ner.recognizer import EntityRecognizer
from sknlp.ner.tagger import NERTagger


def steps_of(model: Any) -> list:
    """The estimators in a search, a recognizer or a pipeline, in order; any other model alone."""
    model = best_of(model)
    if isinstance(model, EntityRecognizer):
        model = getattr(model, "tagger_", model.tagger) or model
    if isinstance(model, Pipeline):
        return [inner for _, step in model.steps if hasattr(step, "fit") for inner in steps_of(step)]
    return [model]


def last_step(model: Any) -> Any:
    return steps_of(model)[-1]


def describe(model: Any) -> str:
    """A name for a model that has no file: the classes of its steps."""
    return " + ".join(type(step).__name__ for step in steps_of(model))


def finds_entities(model: Any) -> bool:
    """Whether a model, fitted or not, is for NER."""
    return isinstance(last_step(model), EntityRecognizer | NERTagger)


def is_multilabel(model: Any) -> bool:
    return bool(getattr(last_step(model), "multilabel_", False))


def as_recognizer(model: Any) -> EntityRecognizer | None:
    """An NER model in the form that reads raw text, whose `tagger_` reads tokens. None for other models."""
    model = best_of(model)
    if isinstance(model, EntityRecognizer):
        return model
    return EntityRecognizer.around(model) if finds_entities(model) else None


def suited_to(model: Any, X: list) -> Any:
    """An unfitted model in the form that learns from these rows: a tagger needs a recognizer around it for texts."""
    is_tagger = isinstance(model, Pipeline) and finds_entities(model)
    return EntityRecognizer(model) if is_tagger and holds_texts(X) else model
