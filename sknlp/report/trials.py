"""Training and distilling with a report on held-out data, and then on everything. Each stage prints what it does."""

import time
import warnings
from collections import Counter
from typing import Any, NamedTuple

from sklearn.base import clone
from sklearn.model_selection import GridSearchCV

from sknlp.base.inputs import take
from sknlp.base.labelled import Labelled
from sknlp.base.tables import format_table
from sknlp.distillation import distill
from sknlp.models.adapter import as_model, learner_for, task_of
from sknlp.models.base import Answers, LabelMap, Model
from sknlp.models.estimators import fit_copy, last_step, steps_of
from sknlp.report.evaluation import CAPTIONS, Evaluation
from sknlp.splitting import splits, text_key, without_sentences_of

_FEWEST_SAMPLES, _HELD_OUT_ONE_IN, _SEARCH_FOLDS = 5, 5, 3
# Without labelled rows to spare, agreement is measured on about this many unlabelled ones, and at most a tenth.
_ROWS_FOR_AGREEMENT, _FEWEST_PARTS = 1000, 10
_ROWS_TO_WARM_UP = 4


def train(
    estimator: Any, data: Labelled, dev: Labelled | None, grid: dict[str, list], patterns: Any, seed: int
) -> tuple[Any, Evaluation]:
    """The model to keep, and the scores on `dev`, or on a fifth that was held out of an earlier fit."""

    def fitted(rows: Labelled) -> Any:
        model = _fit(estimator, rows, dev)
        return model if patterns is None else as_model(model).with_patterns(patterns).estimator

    known, held_out = _split(data, dev, seed)
    if grid:
        estimator = clone(estimator).set_params(**_search(estimator, grid, known, seed))
    print(f"Training on {len(known.X)} samples; {len(held_out.X)} are held out")
    model = fitted(known)
    evaluation = Evaluation(model, held_out)
    if not dev:
        print(f"Training on all {len(data.X)} samples, for the model to save")
        model = fitted(data)
    return model, evaluation


def count_labels(estimator: Any, data: Labelled) -> str:
    """A table of every label in the data, the commonest first."""
    task = task_of(estimator, data.X, data.y)
    counts = Counter(label for marks in task.marks(data) for label in task.labels_in(marks))
    return format_table([[f"{task.counted[0]} in the data", task.counted[1]], *counts.most_common()])


def _split(data: Labelled, dev: Labelled | None, seed: int) -> tuple[Labelled, Labelled]:
    """Rows to train on, and rows that share no text with them."""
    if len(data.X) < _FEWEST_SAMPLES:
        raise ValueError(f"The data has {len(data.X)} samples; training needs at least {_FEWEST_SAMPLES}.")
    if dev is None:
        known, held_out = next(splits(data.X, data.y, _HELD_OUT_ONE_IN, seed))
        return data.take(known), data.take(held_out)
    keys = set(map(text_key, dev.X))
    known = [number for number, row in enumerate(data.X) if text_key(row) not in keys]
    if not known:
        raise ValueError("All of the labelled texts are among the held-out ones. Give a dev set of other texts.")
    if n_shared := len(data.X) - len(known):
        warnings.warn(f"{n_shared} training rows are also in the dev set, and were left out of training.", stacklevel=1)
    return data.take(known), dev


def _fit(estimator: Any, data: Labelled, dev: Labelled | None = None) -> Any:
    return _silenced(fit_copy(learner_for(estimator, data.X), data.X, data.y, dev=dev))


def _silenced(model: Any) -> Any:
    """The model without progress reports, which a program that refits it would not expect."""
    for step in (*steps_of(model), *steps_of(getattr(model, "tagger", None))):
        if hasattr(step, "verbose"):
            step.verbose = 0
    return model


def _search(estimator: Any, grid: dict[str, list], data: Labelled, seed: int) -> dict[str, Any]:
    quiet = _silenced(clone(estimator))
    learner = learner_for(quiet, data.X)
    prefix, folds = "" if learner is quiet else "tagger__", list(splits(data.X, data.y, _SEARCH_FOLDS, seed))
    choices = {prefix + name: values for name, values in grid.items()}
    search = GridSearchCV(learner, choices, cv=folds, refit=False, error_score="raise", verbose=3).fit(data.X, data.y)
    print(f"Best: {search.best_params_}, scoring {search.best_score_:.4f} in cross-validation")
    return {name.removeprefix(prefix): value for name, value in search.best_params_.items()}


class Course(NamedTuple):
    """A student, and its teacher: a `Model`, an estimator to fit first, or the student itself."""

    student: Any
    teacher: Any
    labels: LabelMap

    def run(self, unlabelled: list, data: Labelled | None, dev: Labelled | None, seed: int) -> tuple[Any, str]:
        """The student to keep, and a table that compares one with the model alone and with the teacher."""
        # A teacher that comes fitted may have seen the data, so no part of that can score it.
        is_split = dev or not isinstance(self.teacher, Model)
        known, held_out = _split(data, dev, seed) if data and is_split else (data, dev)
        rows = held_out.X if held_out else _rows_for_agreement(unlabelled, data, seed)
        if not (unseen := without_sentences_of(rows, unlabelled)):
            raise ValueError("All of the unlabelled texts are among the held-out ones.")
        models = self._fit(unseen, known, with_alone=True)
        table = _compare({name: as_model(model, rows) for name, model in models.items()}, rows, held_out)
        if held_out and not dev:
            print("Starting again with the held-out samples too, for the model to save")
            models = self._fit(unlabelled, data, with_alone=False)
        return models["student"], table

    def _fit(self, unlabelled: list, data: Labelled | None, with_alone: bool) -> dict[str, Any]:
        models, teacher = {}, self.teacher
        if data and (with_alone or teacher is self.student):
            print(f"Training the model alone on {len(data.X):,} samples")
            models["alone"] = _fit(self.student, data)
        if teacher is self.student:
            teacher = models["alone"]
        elif hasattr(teacher, "descriptions"):
            print(f"Training the teacher on {len(unlabelled):,} unlabelled samples")
            teacher = clone(teacher).fit(unlabelled)
            if data:
                print(f"Refining the teacher on {len(data.X):,} samples")
                teacher = teacher.refined(unlabelled, data.X, data.y, random_state=last_step(self.student).random_state)
        elif data and not isinstance(teacher, Model):
            print(f"Training the teacher on {len(data.X):,} samples")
            teacher = _fit(teacher, data)
        print(f"Teaching the student on {len(unlabelled):,} unlabelled samples")
        teacher = as_model(teacher)
        models["teacher"] = teacher.renamed(_typed(self.labels, teacher, data))
        X, y = data[:2] if data else (None, None)
        return models | {"student": _silenced(distill(models["teacher"], unlabelled, X, y, student=self.student))}


def _rows_for_agreement(unlabelled: list, data: Labelled | None, seed: int) -> list:
    n_parts = max(len(unlabelled) // _ROWS_FOR_AGREEMENT, _FEWEST_PARTS)
    labelled = set(map(text_key, data.X if data else ()))
    rows = take(unlabelled, next(splits(unlabelled, [None] * len(unlabelled), n_parts, seed))[1])
    if not (unseen := [row for row in rows if text_key(row) not in labelled]):
        raise ValueError("The unlabelled texts are among the labelled ones, so the teacher has nothing to label.")
    return unseen


def _typed(names: LabelMap, teacher: Model, data: Labelled | None) -> LabelMap:
    """The names may be given as text, where the classes on either side are numbers."""
    theirs = {str(label): label for label in teacher.own_labels}
    rows = data.y if data and not teacher.has_spans else ()
    ours = {str(label): label for row in rows for label in (row if isinstance(row, list | dict) else [row])}
    return {theirs.get(old, old): new and ours.get(new, new) for old, new in names.items()}


def _compare(models: dict[str, Model], rows: list, held_out: Labelled | None) -> str:
    timed = {name: _timed_answers(model, rows) for name, model in models.items()}
    # A teacher has no answer where its class was dropped.
    taught = models["teacher"].as_y(timed["teacher"][0])
    answered = [row for row, answer in enumerate(taught) if answer is not None]
    agreement = models["student"].judge(timed["student"][0].take(answered), Labelled.of(rows, taught).take(answered))
    measure = CAPTIONS[models["student"].measure]
    measure = measure[0].lower() + measure[1:]
    table = [["", *[measure] * bool(held_out), "samples a second"]]
    for name, (answers, seconds) in timed.items():
        scores = [f"{models[name].judge(answers, held_out).tally.f1():.4f}"] if held_out else []
        table.append([name, *scores, f"{len(rows) / seconds:,.0f}"])
    agreed = f"{agreement.tally.f1():.4f} ({measure})"
    summary = f"Student and teacher agree at {agreed} on {len(answered):,} held-out samples."
    advice = "" if held_out else "\nFor scores, give --dev: labelled data that the teacher has not seen."
    return f"{format_table(table)}\n\n{summary}{advice}"


def _timed_answers(model: Model, rows: list) -> tuple[Answers, float]:
    # Backwards, the rows load what prediction needs, and leave nothing useful in a cache.
    model.answer([row[::-1] for row in rows[:_ROWS_TO_WARM_UP]])
    started = time.perf_counter()
    return model.answer(rows), time.perf_counter() - started
