"""`sknlp train`."""

import ast
import sys
from contextlib import redirect_stdout, suppress
from pathlib import Path
from typing import Any

import sklearn
from sklearn.base import clone, is_classifier
from sklearn.model_selection import GridSearchCV, KFold, StratifiedKFold, train_test_split
from sklearn.pipeline import Pipeline

from sknlp import ContextualVectors, EntityRecognizer, JiebaTokenizer, WordVectors
from sknlp.pipelines import make_ner_pipeline, make_sentiment_pipeline
from sknlp.report import Evaluation, evaluate

Labelled = tuple[list, list]
_FOLDS = 3
_FEWEST_SAMPLES = 5


def build(
    entities: bool,
    preset: str | None,
    vectors: str | None,
    contextual: bool,
    settings: list[str],
    grid: list[str],
    seed: int,
) -> tuple[Pipeline, dict[str, list]]:
    """The pipeline that the options describe, and the values to search."""
    pipeline = (make_ner_pipeline if entities else make_sentiment_pipeline)(preset, random_state=seed)
    pipeline.set_params(features__tokenizer=JiebaTokenizer(), net__verbose=pipeline["net"].verbose or 1)
    for setting in settings:
        name, value = _parse(pipeline, setting)
        pipeline.set_params(**{name: _literal(value)})
    choices = {name: _alternatives(values) for name, values in (_parse(pipeline, entry) for entry in grid)}
    if contextual and not vectors:
        raise ValueError("--contextual needs --vectors, with a hub model's name or folder.")
    if vectors:
        is_file = Path(vectors).is_file() or Path(vectors).suffix in (".txt", ".vec", ".bin", ".kv", ".model", ".gz")
        load = ContextualVectors if contextual else WordVectors.load if is_file else WordVectors.from_pretrained
        pipeline.set_params(features__vectors=load(vectors))
    return pipeline, choices


def _parse(pipeline: Pipeline, entry: str) -> tuple[str, str]:
    """A parameter's full name, from its end, and the text of its value."""
    short, equals, value = entry.partition("=")
    if not equals or not value:
        raise ValueError(f"Expected NAME=VALUE, got {entry!r}.")
    names = [name for name in pipeline.get_params() if "__" in name]
    matches = [name for name in names if f"__{name}".endswith(f"__{short.strip()}")]
    if len(matches) != 1:
        known = matches or sorted({name.rpartition("__")[2] for name in names})
        raise ValueError(f"{short!r} names no single parameter. Choose from: {', '.join(known)}.")
    return matches[0], value


def _literal(text: str) -> Any:
    spelled = text.strip().capitalize() if text.strip().lower() in ("true", "false", "none") else text.strip()
    with suppress(ValueError, SyntaxError):
        return ast.literal_eval(spelled)
    return spelled


def _alternatives(text: str) -> list:
    values = _literal(f"[{text}]")
    return values if isinstance(values, list) else list(map(_literal, text.split(",")))


def run(
    pipeline: Pipeline, choices: dict[str, list], data: Labelled, dev: Labelled | None, seed: int
) -> tuple[Any, Evaluation]:
    """The model to save, and the scores on held-out data."""
    if len(data[0]) < _FEWEST_SAMPLES:
        raise ValueError(f"The data has {len(data[0])} samples; training needs at least {_FEWEST_SAMPLES}.")
    if dev and isinstance(dev[0][0], str) != isinstance(data[0][0], str):
        raise ValueError("--dev must be of the training data's kind: both column files, or both span exports.")
    has_spans = not is_classifier(pipeline) and isinstance(data[0][0], str)
    model = EntityRecognizer(pipeline) if has_spans else pipeline
    prefix = "tagger__" if has_spans else ""
    silence = {f"{prefix}net__verbose": 0}
    train, held_out = (data, dev) if dev else _split(data, is_classifier(model), seed)

    with redirect_stdout(sys.stderr):
        if choices:
            quiet = clone(model).set_params(**silence)
            folds = StratifiedKFold if is_classifier(model) else KFold
            search = GridSearchCV(
                quiet,
                {prefix + name: values for name, values in choices.items()},
                cv=folds(_FOLDS, shuffle=True, random_state=seed),
                refit=False,
                error_score="raise",
                verbose=3,
            ).fit(*train)
            print(f"Best: {search.best_params_}, scoring {search.best_score_:.4f} in cross-validation")
            model.set_params(**search.best_params_)
        print(f"Training on {len(train[0])} samples; {len(held_out[0])} are held out")
        _fit(model, train, dev)
        evaluation = evaluate(model, *held_out)
        if not dev:
            print(f"Training on all {len(data[0])} samples, for the model to save")
            model = clone(model).fit(*data)
    return model.set_params(**silence), evaluation


def _split(data: Labelled, stratify: bool, seed: int) -> tuple[Labelled, Labelled]:
    try:
        parts = train_test_split(*data, test_size=0.2, random_state=seed, stratify=data[1] if stratify else None)
    except ValueError:
        # Some class is too small to stratify.
        parts = train_test_split(*data, test_size=0.2, random_state=seed)
    return (parts[0], parts[2]), (parts[1], parts[3])


def _fit(model: Any, train: Labelled, dev: Labelled | None) -> None:
    if dev is None:
        model.fit(*train)
    elif isinstance(model, EntityRecognizer):
        model.fit(*train, X_val=dev[0], y_val=dev[1])
    else:
        usual = model.transform_input
        with sklearn.config_context(enable_metadata_routing=True):
            model.set_params(transform_input=["X_val"]).fit(*train, X_val=dev[0], y_val=dev[1])
        # Left set, it would break a plain `fit` of the saved pipeline.
        model.set_params(transform_input=usual)
