"""Training a fast model on a slow one's answers."""

import warnings
from collections import Counter
from functools import partial
from typing import Any

import numpy as np

from sknlp.base.inputs import as_rows, has_own_features, holds_texts, take, words_of
from sknlp.base.labelled import Labelled
from sknlp.base.progress import progress
from sknlp.encoder.embedding import uncached
from sknlp.encoder.passages import in_groups
from sknlp.features.window import WindowFeaturizer
from sknlp.models.adapter import as_model, default_estimator, learner_for, task_of
from sknlp.models.base import Answers, LabelMap, Model, Teaching, new_rows
from sknlp.models.estimators import fit_copy, last_step, needs_frame, rows_for, text_column
from sknlp.numeric.ragged import lengths
from sknlp.text.plain import PlainTexts
from sknlp.text.reading import Reading, Rules
from sknlp.text.strings import chunks, write_out

# The teacher is first given a sample. If nearly all of enough rows get one answer, it may not read such text at all.
_SAMPLE_SIZE, _FEWEST_TO_JUDGE, _NEARLY_ALL = 200, 50, 0.95


def distill(
    teacher: Any,
    unlabelled: Any,
    X: Any = None,
    y: Any = None,
    *,
    student: Any = None,
    labels: LabelMap | None = None,
    verbose: bool | None = None,
) -> Any:
    """Fit a fast model on `X, y` and on a teacher's answers for `unlabelled`.

    Parameters
    ----------
    teacher : fitted model, str or path
        A pipeline or `EntityRecognizer` of ours, any fitted scikit-learn classifier of texts, or the name or folder
        of a hub model that was fine-tuned to classify tokens or texts.
    unlabelled : list of texts or of token lists, or DataFrame
        It should be like the text that the student will meet. Of a DataFrame, the student learns only the text
        that `column=` names, in the teacher or in the student.
    X, y : default=None
        Labelled data in any form that the student takes. Its labels count for more than the teacher's, which
        stand in for tags that are None.
    student : unfitted model, default=None
        By default the one without vectors for the teacher's task, with the teacher's `random_state` and `column`.
    labels : dict, default=None
        From the teacher's labels, or entity types, to yours, or to None to drop one. Others stay as they are.
        It also names a hub tagger's tags, such as `LABEL_1`.
    verbose : bool, default=None
        Whether to show the teacher's progress. By default it shows at a terminal, or if the student is verbose.

    Returns
    -------
    Pipeline or EntityRecognizer
        A fitted copy of `student`, which holds nothing of the teacher. For entities it is a pipeline if `X`, or
        without that `unlabelled`, holds token lists, and a recognizer for texts or with patterns.

    Examples
    --------
    >>> from sknlp import make_sentiment_pipeline
    >>> teacher = make_sentiment_pipeline(random_state=0).fit(["great", "awful"], ["good", "bad"])
    >>> distill(teacher, ["great soup", "awful rice"]).predict(["great"]).tolist()
    ['good']
    """
    if (X is None) != (y is None):
        raise ValueError("X and y must be given together.")
    _check_columns(unlabelled, teacher, student)
    rows = as_rows(rows_for(unlabelled, teacher, student), "unlabelled")
    X = [] if X is None else rows_for(X, teacher, student)
    holds_texts(rows, "unlabelled")
    X = X if hasattr(X, "shape") else as_rows(X)
    known = Labelled.of(X, y) if len(X) else Labelled([], [], [])
    rows = new_rows(_in_form_of(known.X, rows), known.X)
    if not rows and not any(isinstance(tags, list | tuple | np.ndarray) and None in tags for tags in known.y):
        raise ValueError("unlabelled holds no text for the teacher to label, beyond what has labels in X.")
    like = known.X or rows
    model = as_model(teacher, like, labels)
    if student is None:
        student = default_estimator(model.task, getattr(last_step(model.estimator), "random_state", None))
        if (column := text_column(model.estimator)) is not None:
            student.set_params(features__column=column)
    if (task := task_of(student, like)).task != model.task:
        raise ValueError(f"The teacher {model.purpose}, but the student {task.purpose}.")
    student = learner_for(student, like)
    verbose = bool(getattr(last_step(student), "verbose", 0)) or None if verbose is None else verbose

    def alone() -> Model:
        return as_model(fit_copy(student, known.X, y if known.columns else known.y), like)

    return model.teach(Teaching(student, known, rows, partial(_ask, verbose=verbose), alone))


def _check_columns(unlabelled: Any, teacher: Any, student: Any) -> None:
    if hasattr(unlabelled, "columns") and unlabelled.shape[1] > 1:
        named = {str(column) for column in map(text_column, (teacher, student)) if column is not None}
        if len(named) != 1 or needs_frame(student):
            raise ValueError(
                f"unlabelled has the columns {list(unlabelled.columns)}, but a student reads one text and nothing "
                "else. Select it, or name it with column= in the teacher, in the student, or alike in both."
            )


def _in_form_of(X: list, rows: list) -> list:
    """Token lists are written out for texts, and texts are cut as the token lists in `X` were."""
    if not (X and rows):
        return rows
    if not has_own_features(X):
        rows = words_of(rows)
    elif not has_own_features(rows):
        raise ValueError("The tokens of X have features of your own, so unlabelled must hold such tuples too.")
    if holds_texts(X) == holds_texts(rows):
        return rows
    if holds_texts(X):
        return list(map(write_out, rows))
    featurizer = WindowFeaturizer(features=("shape",)).fit(X)
    rules = Rules.like_tokens(by_character=featurizer.unit_ == "character")
    parts = (Reading.of(PlainTexts.of(part), rules, featurizer.corpus_joins).documents() for part in chunks(rows))
    return [tokens for part in parts for tokens in part.tokens.to_rows(part.sentence_bounds)]


def _ask(teacher: Model, rows: list, verbose: bool | None) -> Answers:
    """The answers for all rows, asked a group at a time, which bounds an encoder's memory."""
    sizes, shuffled = lengths(rows), np.random.default_rng(0).permutation(len(rows))
    parts: list[Answers] = []
    asked: list[int] = []
    with uncached(), progress("Labelling", int(sizes.sum()), verbose) as advance:

        def ask(numbers: np.ndarray) -> None:
            with in_groups("Labelling", sizes[numbers]) as groups:
                for group, _ in groups:
                    asked.extend(numbers[group])
                    parts.append(teacher.answer(take(rows, numbers[group])))
                    advance(int(sizes[numbers[group]].sum()))

        ask(shuffled[:_SAMPLE_SIZE])
        _check_variety(teacher, Answers.join(parts))
        ask(np.sort(shuffled[_SAMPLE_SIZE:]))
    return Answers.join(parts).take(np.argsort(asked))


def _check_variety(teacher: Model, answers: Answers) -> None:
    ((usual, count),) = Counter(map(tuple, teacher.marks_of(answers))).most_common(1)
    if count >= max(_NEARLY_ALL * len(answers.rows), _FEWEST_TO_JUDGE):
        answer = ", ".join(teacher.labels_in(list(usual))) or "nothing"
        warnings.warn(
            f"The teacher gives nearly all texts the same answer: {answer} for {count} of {len(answers.rows)} sampled. "
            "Was it made for this language and this kind of text? If not, its student will be useless.",
            stacklevel=2,
        )
