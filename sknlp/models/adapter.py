"""From anything that predicts to a `Model`. Only this module asks what class an estimator is."""

import os
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags
from sklearn.utils.validation import check_is_fitted

from sknlp.base.inputs import holds_texts, words_of
from sknlp.base.state import unwrapped
from sknlp.classify.base import Classifier
from sknlp.classify.descriptions import DescriptionClassifier
from sknlp.classify.labels import Form
from sknlp.classify.window import WindowClassifier
from sknlp.encoder.finetuned import SequenceClassifier, load_finetuned
from sknlp.entities.spans import Entity
from sknlp.entities.spelling import looks_like_tags
from sknlp.entities.tags import spans_of
from sknlp.models.base import LabelMap, Model
from sknlp.models.classes import OneLabel, SeveralLabels
from sknlp.models.entities import EntitiesInTexts, EntitiesInTokens
from sknlp.models.estimators import as_input, last_step
from sknlp.models.hub_tagger import HubTagger
from sknlp.models.opinions import OpinionsOnCategories, OpinionsOnTerms
from sknlp.ner.recognizer import EntityRecognizer
from sknlp.ner.tagger import NERTagger
from sknlp.opinions.aspects import kind_of
from sknlp.opinions.miner import OpinionMiner
from sknlp.pipelines import make_ner_pipeline, make_sentiment_pipeline
from sknlp.text.strings import write_out

_OPINIONS: dict[str, Any] = {"categories": OpinionsOnCategories, "terms": OpinionsOnTerms}

_SOME_TEXT = ["a"]


def default_estimator(task: str, random_state: Any, preset: str | None = None) -> Any:
    """The usual estimator, unfitted, for the command's name of a task."""
    if task != "opinions":
        return (make_ner_pipeline if task == "ner" else make_sentiment_pipeline)(preset, random_state=random_state)
    if preset:
        raise ValueError("There are no presets for opinions.")
    return OpinionMiner(random_state=random_state)


def task_of(estimator: Any, rows: list, y: Sequence = ()) -> type[Model]:
    """The task that an estimator, fitted or not, would learn from such rows and labels."""
    if isinstance(last_step(estimator), OpinionMiner):
        return _OPINIONS[kind_of(y)]
    if isinstance(last_step(estimator), EntityRecognizer | NERTagger):
        return EntitiesInTexts if holds_texts(rows) else EntitiesInTokens
    return OneLabel


def learner_for(estimator: Any, rows: list) -> Any:
    """An unfitted estimator in the form that learns from such rows."""
    if isinstance(estimator, EntityRecognizer) and not holds_texts(rows):
        raise ValueError("An EntityRecognizer learns from texts. For token lists, give its pipeline instead.")
    is_bare = isinstance(estimator, Pipeline) and task_of(estimator, rows) is EntitiesInTexts
    return EntityRecognizer(estimator) if is_bare else estimator


def as_model(source: Any, rows: list = _SOME_TEXT, labels: LabelMap | None = None) -> Model:
    """A fitted estimator, or the name or folder of a fine-tuned hub model, for rows like `rows`."""
    if not isinstance(labels, Mapping | None):
        raise ValueError(f"labels must be a dict from the teacher's labels to yours, got {labels!r:.60}.")
    if isinstance(source, str | os.PathLike):
        return _of_hub(source, labels or {}).suited_to(rows)
    model = source if isinstance(source, Model) else _of_estimator(unwrapped(source), rows[:1])
    return model.renamed(labels or {}).suited_to(rows)


def _of_hub(name: str | os.PathLike[str], labels: LabelMap) -> Model:
    loaded = load_finetuned(name)
    if not isinstance(loaded, SequenceClassifier):
        tagger = HubTagger(loaded, labels)
        return EntitiesInTexts(None, tagger.type_names, tagger.entities).renamed(tagger.type_map)

    def classify(rows: list) -> tuple[np.ndarray, np.ndarray]:
        chances = loaded.predict_proba(rows if holds_texts(rows) else list(map(write_out, words_of(rows))))
        is_best = chances.argmax(axis=1)[:, None] == np.arange(chances.shape[1])
        return chances > 0.5 if loaded.is_multilabel else is_best, chances

    form: Form = "lists" if loaded.is_multilabel else False
    return (SeveralLabels if form else OneLabel)(None, loaded.classes_.tolist(), classify, True, form).renamed(labels)


def _of_estimator(estimator: Any, sample: list) -> Model:
    if not hasattr(estimator, "predict"):
        raise ValueError(f"Expected a fitted model, or a hub model's name or folder; got {estimator!r:.60}.")
    last = last_step(estimator)
    if hasattr(estimator, "__sklearn_tags__"):
        check_is_fitted(estimator, msg="This %(name)s is not fitted. Fit a model or a teacher on labelled data first.")
    if isinstance(estimator, OpinionMiner):
        return _OPINIONS[estimator.kind_].of(estimator)
    if isinstance(last, OpinionMiner):
        raise ValueError("This needs the OpinionMiner itself: give it the texts that the pipeline's first steps make.")
    if isinstance(last, NERTagger):
        return EntitiesInTexts.of(estimator)
    if not hasattr(estimator, "classes_"):
        raise ValueError(f"This {type(estimator).__name__} has no classes_, so its labels are not known.")
    form = _form_of(estimator, last, sample)
    has_outputs = not np.isscalar(estimator.classes_[0])
    classes: list = list(range(len(estimator.classes_))) if has_outputs else np.asarray(estimator.classes_).tolist()
    if "O" in classes and not form and all(isinstance(name, str) for name in classes) and looks_like_tags(classes):
        types = sorted({span[2] for row in spans_of([[tag] for tag in classes]) for span in row})
        return EntitiesInTexts(estimator, types, partial(_tagged_by, estimator))
    classify = partial(_classified_by, estimator, classes)
    return (SeveralLabels if form else OneLabel)(estimator, classes, classify, isinstance(last, WindowClassifier), form)


def _form_of(estimator: Any, last: Any, sample: list) -> Form:
    """Of another library's classifier that could give several labels, only an answer tells whether it does."""
    if isinstance(last, Classifier):
        return last.multilabel_
    if not np.isscalar(estimator.classes_[0]):
        return "matrix"
    tags = get_tags(last).classifier_tags if hasattr(last, "__sklearn_tags__") else None
    is_matrix = tags and tags.multi_label and len(estimator.predict(as_input(sample, estimator)).shape) == 2
    return "matrix" if is_matrix else False


def _classified_by(estimator: Any, classes: list, inputs: Any) -> tuple[np.ndarray, np.ndarray | None]:
    """A pipeline's transformers run only once."""
    inputs = as_input(inputs, estimator)
    while isinstance(estimator, Pipeline):
        inputs = estimator[:-1].transform(inputs) if len(estimator) > 1 else inputs
        estimator = unwrapped(estimator[-1])
    if isinstance(estimator, Classifier | DescriptionClassifier):
        return estimator.choices_and_chances(inputs)
    predicted = estimator.predict(inputs)
    predicted = predicted.toarray() if hasattr(predicted, "toarray") else np.asarray(predicted)
    chosen = predicted != 0 if predicted.ndim == 2 else predicted.astype(object)[:, None] == np.array(classes, object)
    chances = estimator.predict_proba(inputs) if hasattr(estimator, "predict_proba") else None
    if isinstance(chances, list) and predicted.ndim == 2:
        # Each label is an output of its own, with a column for each value that it took in training.
        chances = np.column_stack([own @ values for own, values in zip(chances, estimator.classes_, strict=True)])
    return chosen, None if chances is None else np.asarray(chances, float)


def _tagged_by(estimator: Any, rows: list) -> list[list[Entity]]:
    if holds_texts(rows):
        raise ValueError("This model tags token lists, so the rows must be token lists.")
    found = spans_of(list(estimator.predict(rows)), estimator.classes_)
    return [[Entity(*span, "", 1.0) for span in row] for row in found]
