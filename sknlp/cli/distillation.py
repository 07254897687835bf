"""`sknlp distill`."""

import re
import sys
import time
from collections.abc import Callable, Sequence
from contextlib import redirect_stdout, suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from sklearn.pipeline import Pipeline

import sknlp
from sknlp.base.inputs import holds_texts
from sknlp.base.tables import format_table
from sknlp.cli.data import Reading
from sknlp.cli.samples import hold_out, subset
from sknlp.cli.training import build, fit, silenced
from sknlp.distillation import as_teacher
from sknlp.io.labelled import Labelled
from sknlp.metrics import entity_f1_score
from sknlp.ner.recognizer import EntityRecognizer
from sknlp.report.answers import label_lists
from sknlp.report.comparison import shown_as_texts
from sknlp.report.splits import splits, take, text_key
from sknlp.unwrapping import finds_entities, is_multilabel

SELF = "self"
# Without labelled rows to spare, agreement is measured on about this many unlabelled ones, and at most a tenth.
_ROWS_FOR_AGREEMENT, _FEWEST_PARTS = 1000, 10
_ROWS_TO_WARM_UP = 4


class Lesson(NamedTuple):
    """What the models learn from and what they are compared on. The two share no text."""

    labelled: Labelled | None
    unlabelled: list
    held_out: list
    held_out_labels: list | None


def read_unlabelled(reading: Reading, paths: Sequence[Path], entities: bool) -> list:
    parts = []
    for path in paths:
        tokens = entities and Reading(token_column=reading.token_column, encoding=reading.encoding).holds_tokens(path)
        own = reading if tokens or not _is_lines(path) else Reading()
        parts.append([row for row in own.unlabelled(path, tokens) if "".join(row).strip()])
        if not parts[-1]:
            raise ValueError(f"{path} holds no text.")
    any_texts = any(map(holds_texts, parts))
    return [row for part in parts for row in (shown_as_texts(part) if any_texts else part)]


def _is_lines(path: Path) -> bool:
    """The options for tables describe the labelled data, and need not fit a plain text file beside it."""
    with suppress(ValueError), Reading().table(path) as table:
        return table.kind == "lines"
    return False


def read_label_map(entries: Sequence[str]) -> dict[str, str | None]:
    for entry in entries:
        if not entry.partition("=")[0] or "=" not in entry:
            raise ValueError(f"--labels expects OLD=NEW, or OLD= to drop a label; got {entry!r}.")
    return {old: new or None for old, _, new in (entry.partition("=") for entry in entries)}


def open_teacher(name: str, entities: bool, has_data: bool, student: Pipeline, seed: int) -> tuple[Any, bool]:
    """The teacher, and whether it comes fitted. If not, it is a pipeline to fit on the labelled data."""
    from sknlp.vectors.finetuned import is_finetuned

    if name != SELF and Path(name).is_file():
        model = sknlp.load(name)
        if finds_entities(model) != entities:
            raise ValueError(f"{name} is a model for {'sentiment' if entities else 'ner'}, the other task.")
        return model, True
    if name.endswith(".sknlp"):
        raise ValueError(f"There is no model file {name}.")
    if name != SELF and is_finetuned(name):
        return name, True
    if not has_data:
        raise ValueError(f"The teacher {name} must first learn the task: give labelled DATA, or a fine-tuned teacher.")
    return student if name == SELF else build(entities, seed, vectors=name, contextual=True), False


def plan(data: Labelled | None, dev: Labelled | None, unlabelled: list, comes_fitted: bool, seed: int) -> Lesson:
    # A teacher that comes fitted may have seen the data, so no part of that can score it.
    if data and not dev and not comes_fitted:
        data, dev = hold_out(data, seed)
    if dev:
        held_out = dev.X
    else:
        n_parts = max(len(unlabelled) // _ROWS_FOR_AGREEMENT, _FEWEST_PARTS)
        labelled_keys = set(map(text_key, data.X if data else ()))
        rows = take(unlabelled, next(splits(unlabelled, [None] * len(unlabelled), n_parts, seed))[1])
        held_out = [row for row in rows if text_key(row) not in labelled_keys] or rows
    held_out_keys = set(map(text_key, held_out))
    unlabelled = [row for row in unlabelled if text_key(row) not in held_out_keys]
    data = data and subset(data, [number for number, row in enumerate(data.X) if text_key(row) not in held_out_keys])
    if not unlabelled or (data and not data.X):
        raise ValueError(f"All of the {'labelled' if unlabelled else 'unlabelled'} texts are among the held-out ones.")
    return Lesson(data, unlabelled, held_out, dev.y if dev else None)


def run(
    teacher: Any, comes_fitted: bool, pipeline: Pipeline, lesson: Lesson, label_map: dict[str, str | None]
) -> tuple[Any, str]:
    """The student, and the table that compares it with the model alone and with the teacher."""
    data, models = lesson.labelled, {}
    with redirect_stdout(sys.stderr):
        if data:
            print(f"Training the model alone on {len(data.X):,} samples")
            models["alone"] = fit(pipeline, data)
            if teacher is pipeline:
                teacher = models["alone"]
            elif not comes_fitted:
                print("Training the teacher on them")
                teacher = fit(teacher, data)
        print(f"Teaching the student on {len(lesson.unlabelled):,} unlabelled samples")
        X, y = data[:2] if data else (None, None)
        try:
            names = label_map if finds_entities(pipeline) else _typed(label_map, teacher, data)
            models["teacher"] = as_teacher(teacher, names)
            models["student"] = silenced(sknlp.distill(models["teacher"], lesson.unlabelled, X, y, student=pipeline))
        except ValueError as error:
            raise ValueError(_with_the_option(str(error))) from None
    return models["student"], _compare(models, lesson, finds_entities(pipeline))


def _with_the_option(message: str) -> str:
    """The library's errors name its parameter `labels`."""
    message = re.sub(r"labels=\{'?(.*?)'?: None\}", r"--labels '\1='", message)
    return re.sub(r"^labels\b|\blabels=", "--labels", message).replace("to None", "to nothing")


def _typed(label_map: dict[str, str | None], teacher: Any, data: Labelled | None) -> dict:
    """An option's value is text, where the classes on either side may be numbers."""
    theirs = {str(label): label for label in np.asarray(getattr(teacher, "classes_", [])).tolist()}
    ours = {str(label): label for labels in label_lists(data.y) for label in labels} if data else {}
    return {theirs.get(old, old): new and ours.get(new, new) for old, new in label_map.items()}


def _compare(models: dict[str, Any], lesson: Lesson, entities: bool) -> str:
    rows, given = lesson.held_out, lesson.held_out_labels
    score: Callable[[list, list], float]
    if entities:
        measure, score = "entity F1", entity_f1_score
    else:
        several = is_multilabel(models["student"]) or bool(given and isinstance(given[0], list))
        measure, score = ("micro F1", _label_f1) if several else ("accuracy", _accuracy)
    answers, table = {}, [["", "samples a second"] if given is None else ["", measure, "samples a second"]]
    for name, model in models.items():
        answers[name], seconds = _timed_answers(model, rows)
        scores = [] if given is None else [f"{score(given, answers[name]):.4f}"]
        table.append([name, *scores, f"{len(rows) / seconds:,.0f}"])
    # A teacher has no answer where its class was dropped.
    answered = [row for row, answer in enumerate(answers["teacher"]) if answer is not None]
    agreement = score(take(answers["teacher"], answered), take(answers["student"], answered))
    summary = f"Student and teacher agree at {agreement:.4f} ({measure}) on {len(answered):,} held-out samples."
    advice = "\nFor scores, give --dev: labelled data that the teacher has not seen." * (given is None)
    return f"{format_table(table)}\n\n{summary}{advice}"


def _timed_answers(model: Any, rows: list) -> tuple[list, float]:
    if finds_entities(model) and isinstance(model, EntityRecognizer) != holds_texts(rows):
        model = as_teacher(model)  # It reads either form.
    # Backwards, the rows load what prediction needs, and leave nothing useful in a cache.
    model.predict([row[::-1] for row in rows[:_ROWS_TO_WARM_UP]])
    started = time.perf_counter()
    answers = model.predict(rows)
    seconds = time.perf_counter() - started
    return label_lists(answers, model) if is_multilabel(model) else list(answers), seconds


def _accuracy(given: list, predicted: list) -> float:
    return sum(str(label) == str(answer) for label, answer in zip(given, predicted, strict=True)) / max(len(given), 1)


def _label_f1(given: list, predicted: list) -> float:
    first, second = (
        {(row, str(label)) for row, labels in enumerate(y) for label in np.ravel(labels)} for y in (given, predicted)
    )
    return 2 * len(first & second) / (len(first) + len(second)) if first or second else 1.0
