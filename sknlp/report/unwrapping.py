"""Finding one's way around a fitted model, whatever wraps it."""

from typing import Any

from sklearn.pipeline import Pipeline

from sknlp.base.state import best_of
from sknlp.ner.recognizer import EntityRecognizer
from sknlp.ner.tagger import NERTagger


def last_step(model: Any) -> Any:
    """The estimator at the end of a search, a recognizer or a pipeline."""
    model = best_of(model)
    model = getattr(model, "tagger_", model)
    return model[-1] if isinstance(model, Pipeline) else model


def as_recognizer(model: Any) -> EntityRecognizer | None:
    """An NER model in the form that reads raw text, whose `tagger_` reads tokens. None for other models."""
    model = best_of(model)
    if isinstance(model, EntityRecognizer):
        return model
    return EntityRecognizer.from_fitted(model) if isinstance(last_step(model), NERTagger) else None
