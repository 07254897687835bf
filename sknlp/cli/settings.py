"""From the text of options to estimators and their parameters."""

import ast
import json
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from sklearn.pipeline import Pipeline

from sknlp import ContextualVectors, DescriptionClassifier, JiebaTokenizer, WordVectors, load
from sknlp.base.files import read_text
from sknlp.base.labelled import Labelled
from sknlp.classify.descriptions import described_classes
from sknlp.encoder.finetuned import is_finetuned
from sknlp.models.adapter import as_model, default_estimator

_SELF = "self"


def build(
    task: str,
    seed: int,
    settings: Sequence[str] | None = None,
    vectors: str | None = None,
    contextual: bool = False,
    preset: str | None = None,
) -> Any:
    """The estimator that the options describe."""
    estimator = default_estimator(task, seed, preset)
    given, verbose = estimator.get_params(), _full_name(estimator, "verbose")
    # A tokenizer that is there can have its parameters set.
    tokenizers = {name: JiebaTokenizer() for name in given if name.endswith("__tokenizer")}
    estimator.set_params(**tokenizers, **{verbose: given[verbose] or 1})
    for setting in settings or ():
        name, value = _parse(estimator, setting)
        estimator.set_params(**{name: _literal(value)})
    if contextual and not vectors:
        raise ValueError("--contextual needs --vectors, with a hub model's name or folder.")
    if vectors:
        is_file = Path(vectors).is_file() or Path(vectors).suffix in (".txt", ".vec", ".bin", ".kv", ".model", ".gz")
        source = ContextualVectors if contextual else WordVectors.load if is_file else WordVectors.from_pretrained
        estimator.set_params(**{_full_name(estimator, "vectors"): source(vectors)})
    return estimator


def read_grid(estimator: Any, grid: Sequence[str] | None) -> dict[str, list]:
    """The values to search, by each parameter's full name."""
    return {name: _alternatives(values) for name, values in (_parse(estimator, entry) for entry in grid or ())}


def _parse(estimator: Any, entry: str) -> tuple[str, str]:
    """A parameter's full name, and the text of its value."""
    short, equals, value = entry.partition("=")
    if not equals or not value:
        raise ValueError(f"Expected NAME=VALUE, got {entry!r}.")
    return _full_name(estimator, short), value


def _full_name(estimator: Any, short: str) -> str:
    names = [name for name in estimator.get_params() if "__" in name or not isinstance(estimator, Pipeline)]
    matches = [name for name in names if f"__{name}".endswith(f"__{short.strip()}")]
    if len(matches) != 1:
        known = matches or sorted({name.rpartition("__")[2] for name in names})
        raise ValueError(f"{short!r} names no single parameter. Choose from: {', '.join(known)}.")
    return matches[0]


def _literal(text: str) -> Any:
    spelled = text.strip().capitalize() if text.strip().lower() in ("true", "false", "none") else text.strip()
    with suppress(ValueError, SyntaxError):
        return ast.literal_eval(spelled)
    return spelled


def _alternatives(text: str) -> list:
    values = _literal(f"[{text}]")
    return values if isinstance(values, list) else list(map(_literal, text.split(",")))


def read_label_map(entries: Sequence[str]) -> dict[str, str | None]:
    for entry in entries:
        if not entry.partition("=")[0] or "=" not in entry:
            raise ValueError(f"--labels expects OLD=NEW, or OLD= to drop a label; got {entry!r}.")
    return {old: new or None for old, _, new in (entry.partition("=") for entry in entries)}


def open_teacher(name: str, task: str, has_data: bool, student: Any, seed: int, labels: dict) -> tuple[Any, dict]:
    """A `Model`, or an estimator to fit on the labelled data; and the `labels` that are still to be mapped."""
    if name != _SELF and Path(name).is_file():
        teacher = as_model(load(name))
    elif name.endswith(".sknlp"):
        raise ValueError(f"There is no model file {name}.")
    elif name != _SELF and is_finetuned(name):
        # A tagger's tags must be named before it can answer.
        teacher, labels = (as_model(name, labels=labels), {}) if task == "ner" else (as_model(name), labels)
    elif has_data:
        return student if name == _SELF else build(task, seed, vectors=name, contextual=True), labels
    else:
        raise ValueError(
            f"The teacher {name} must first learn the task: give labelled DATA, --descriptions of classes, "
            "or a fine-tuned teacher."
        )
    if teacher.task != task:
        raise ValueError(f"{name} is a model for {teacher.task}, not for {task}.")
    return teacher, labels


def described_teacher(encoder: str, path: Path, data: Labelled | None) -> tuple[DescriptionClassifier, dict]:
    """Like `open_teacher`. Every described class is kept, though the labelled data may lack it."""
    if encoder == _SELF or encoder.endswith(".sknlp") or Path(encoder).is_file():
        raise ValueError(f"With --descriptions, --teacher must be a sentence encoder's name or folder, not {encoder}.")
    try:
        descriptions = described_classes(json.loads(read_text(path)))
    except ValueError as error:
        example = '{"refund": "wants money back", "delivery": ["late parcel", "wrong address"]}'
        raise ValueError(f"{path}: {str(error).rstrip('.')}. Expected JSON like {example}.") from None
    # JSON's keys are text, even where a table's labels are read as numbers.
    if data and isinstance(data.y[0], int) and all(name.removeprefix("-").isdecimal() for name in descriptions):
        descriptions = {int(name): texts for name, texts in descriptions.items()}
    return DescriptionClassifier(descriptions, ContextualVectors(encoder)), {name: name for name in descriptions}
