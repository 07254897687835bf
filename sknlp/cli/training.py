"""`sknlp train`."""

import ast
import sys
from collections.abc import Sequence
from contextlib import redirect_stdout, suppress
from pathlib import Path
from typing import Any

import sklearn
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline

from sknlp import ContextualVectors, EntityRecognizer, JiebaTokenizer, WordVectors
from sknlp.cli.patterns import Patterns, with_patterns
from sknlp.cli.samples import hold_out
from sknlp.io.labelled import Labelled
from sknlp.pipelines import make_ner_pipeline, make_sentiment_pipeline
from sknlp.report import Evaluation, evaluate
from sknlp.report.splits import splits
from sknlp.unwrapping import steps_of, suited_to

_FOLDS = 3


def build(
    entities: bool,
    seed: int,
    settings: Sequence[str] | None = None,
    vectors: str | None = None,
    contextual: bool = False,
    preset: str | None = None,
) -> Pipeline:
    """The pipeline that the options describe."""
    pipeline = (make_ner_pipeline if entities else make_sentiment_pipeline)(preset, random_state=seed)
    pipeline.set_params(features__tokenizer=JiebaTokenizer(), net__verbose=pipeline["net"].verbose or 1)
    for setting in settings or ():
        name, value = _parse(pipeline, setting)
        pipeline.set_params(**{name: _literal(value)})
    if contextual and not vectors:
        raise ValueError("--contextual needs --vectors, with a hub model's name or folder.")
    if vectors:
        is_file = Path(vectors).is_file() or Path(vectors).suffix in (".txt", ".vec", ".bin", ".kv", ".model", ".gz")
        load = ContextualVectors if contextual else WordVectors.load if is_file else WordVectors.from_pretrained
        pipeline.set_params(features__vectors=load(vectors))
    return pipeline


def read_grid(pipeline: Pipeline, grid: Sequence[str] | None) -> dict[str, list]:
    """The values to search, by each parameter's full name."""
    return {name: _alternatives(values) for name, values in (_parse(pipeline, entry) for entry in grid or ())}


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
    pipeline: Pipeline,
    choices: dict[str, list],
    data: Labelled,
    dev: Labelled | None,
    patterns: Patterns | None,
    seed: int,
) -> tuple[Any, Evaluation]:
    """The model to save, and the scores on held-out data."""
    train, held_out = (data, dev) if dev else hold_out(data, seed)
    # Reports of epochs and of the search are no results.
    with redirect_stdout(sys.stderr):
        if choices:
            pipeline.set_params(**_search(pipeline, choices, train, seed))
        print(f"Training on {len(train.X)} samples; {len(held_out.X)} are held out")
        model = with_patterns(fit(pipeline, train, dev), patterns)
        evaluation = evaluate(model, held_out.X, held_out.y)
        if not dev:
            print(f"Training on all {len(data.X)} samples, for the model to save")
            model = with_patterns(fit(pipeline, data), patterns)
    return model, evaluation


def _search(pipeline: Pipeline, choices: dict[str, list], train: Labelled, seed: int) -> dict[str, Any]:
    model = suited_to(clone(pipeline).set_params(net__verbose=0), train.X)
    prefix = "tagger__" if isinstance(model, EntityRecognizer) else ""
    search = GridSearchCV(
        model,
        {prefix + name: values for name, values in choices.items()},
        cv=list(splits(train.X, train.y, _FOLDS, seed)),
        refit=False,
        error_score="raise",
        verbose=3,
    ).fit(train.X, train.y)
    print(f"Best: {search.best_params_}, scoring {search.best_score_:.4f} in cross-validation")
    return {name.removeprefix(prefix): value for name, value in search.best_params_.items()}


def fit(pipeline: Pipeline, train: Labelled, dev: Labelled | None = None) -> Any:
    """A fitted copy of the pipeline, inside a recognizer if the data has spans."""
    model = suited_to(clone(pipeline), train.X)
    if dev is None:
        model.fit(train.X, train.y)
    elif isinstance(model, EntityRecognizer):
        model.fit(train.X, train.y, X_val=dev.X, y_val=dev.y)
    else:
        usual = model.transform_input
        with sklearn.config_context(enable_metadata_routing=True):
            model.set_params(transform_input=["X_val"]).fit(train.X, train.y, X_val=dev.X, y_val=dev.y)
        # Left set, it would break a plain `fit` of the saved pipeline.
        model.set_params(transform_input=usual)
    return silenced(model)


def silenced(model: Any) -> Any:
    """The model without the command's progress reports, which a program that refits it would not expect."""
    for step in (*steps_of(model), *steps_of(getattr(model, "tagger", None))):
        if hasattr(step, "verbose"):
            step.verbose = 0
    return model
