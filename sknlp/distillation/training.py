"""`distill`."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import sklearn
from sklearn.base import clone
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import has_fit_parameter

from sknlp.base.inputs import as_rows, holds_texts
from sknlp.base.parameters import private_generator
from sknlp.classify.base import Classifier
from sknlp.classify.labels import label_lists, read_labels
from sknlp.distillation import lessons
from sknlp.distillation.lessons import Lesson
from sknlp.distillation.teachers import ClassTeacher, EntityTeacher, LabelMap, Teacher, as_teacher
from sknlp.entities.tags import Tagged, as_tag_lists, check_lengths
from sknlp.features.window import WindowFeaturizer
from sknlp.ner.alignment import Labelled
from sknlp.ner.recognizer import EntityRecognizer
from sknlp.numeric.ragged import lengths
from sknlp.pipelines import make_ner_pipeline, make_sentiment_pipeline
from sknlp.text.reading import Reading, Rules
from sknlp.text.strings import chunks, write_out
from sknlp.unwrapping import finds_entities, last_step, suited_to

# What a labelled row weighs beside one that the teacher labelled.
_TRUE_WEIGHT = 2.0
# A tagger's own choice of epochs saves time on many rows. After a teacher's time, the accuracy is worth more.
_MANY_ROWS, _EPOCHS_ON_MANY_ROWS = 5000, 20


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
    unlabelled : list of texts or of token lists
        It should be like the text that the student will meet.
    X, y : default=None
        Labelled data in any form that the student takes. Its labels count for more than the teacher's.
    student : unfitted model, default=None
        By default the one without vectors for the teacher's task, with the teacher's `random_state`.
    labels : dict, default=None
        From the teacher's labels, or entity types, to yours, or to None to drop one. Others stay as they are.
    verbose : bool, default=None
        Whether to show the teacher's progress. By default it shows at a terminal, or if the student is verbose.

    Returns
    -------
    Pipeline or EntityRecognizer
        A fitted copy of `student`, which holds nothing of the teacher. For entities it is a pipeline if `X`, or
        without that `unlabelled`, holds token lists, and a recognizer for texts.
    """
    if (X is None) != (y is None):
        raise ValueError("X and y must be given together.")
    rows, X = as_rows(unlabelled, "unlabelled"), [] if X is None else as_rows(X)
    holds_texts(rows, "unlabelled")
    if not any(map(len, rows)):
        raise ValueError("unlabelled holds no text for the teacher to label.")
    wrapped = as_teacher(teacher, labels)
    student = _student_for(wrapped, student, X or rows, _setting(teacher, "random_state"))
    verbose = bool(_setting(student, "verbose")) or None if verbose is None else verbose
    teach = _teach_entities if isinstance(wrapped, EntityTeacher) else _teach_classes
    return teach(wrapped, student, rows, X, y if X else None, verbose)  # type: ignore[arg-type]


def _setting(model: Any, name: str) -> Any:
    return getattr(last_step(model), name, None)


def _student_for(teacher: Teacher, student: Any, rows: list, seed: Any) -> Any:
    """An unfitted model for the teacher's task, in the form that learns from such rows."""
    is_for_entities = isinstance(teacher, EntityTeacher)
    if student is None:
        student = (make_ner_pipeline if is_for_entities else make_sentiment_pipeline)(random_state=seed)
    if finds_entities(student) != is_for_entities:
        tasks = ("classifies texts", "finds entities")
        raise ValueError(f"The teacher {tasks[is_for_entities]}, but the student {tasks[not is_for_entities]}.")
    if isinstance(student, EntityRecognizer) and not holds_texts(rows):
        raise ValueError("An EntityRecognizer learns from texts. For token lists, give its pipeline as the student.")
    return suited_to(clone(student), rows)


def _check_labels(teacher: Teacher, wanted: Sequence[Any]) -> list:
    """Raise unless each of the teacher's labels is wanted, or was mapped. Returns the wanted ones that it lacks."""
    strays = [label for label in teacher.own_labels if label not in wanted and label not in teacher.names]
    if strays:
        raise ValueError(
            f"The teacher has the labels {strays}, but those in y are {list(wanted)}. Map each with labels=: to one "
            f"of yours, to itself to keep it, or to None to drop it, as in labels={{{strays[0]!r}: None}}."
        )
    taught = [teacher.names.get(label, label) for label in teacher.own_labels]
    return [label for label in wanted if label not in taught]


def _new_rows(rows: list, X: list) -> list:
    """The distinct rows that have text and no label, in the form of `X`."""
    if X and holds_texts(X) != holds_texts(rows):
        rows = list(map(write_out, rows)) if holds_texts(X) else _cut_like(X, rows)
    if holds_texts(rows):
        known = set(X)
        return [row for row in dict.fromkeys(rows) if row not in known and row.strip()]
    known = set(map(tuple, X))
    return [list(row) for row in dict.fromkeys(map(tuple, rows)) if row and row not in known]


def _cut_like(sentences: list, texts: list[str]) -> list[list[str]]:
    featurizer = WindowFeaturizer(features=("shape",)).fit(sentences)
    rules = Rules(by_character=featurizer.unit_ == "character", splits_at_digits=False)
    parts = (Reading.all_of(part, rules, featurizer.corpus_cuts)[0].documents() for part in chunks(texts))
    return [tokens for part in parts for tokens in part.tokens.to_rows(part.sentence_bounds)]


def _teach_entities(teacher: EntityTeacher, student: Any, rows: list, X: list, y: Any, verbose: bool | None) -> Any:
    notation, wanted = teacher.notation, None
    if X and holds_texts(X):
        y = as_rows(y, "y")
        wanted = Labelled.of(X, y).type_names
    elif X:
        y = as_tag_lists(y)
        check_lengths(lengths(X), lengths(y), "tokens", "tags in y")
        tagged = Tagged(y)
        notation, wanted = tagged.notation, tagged.type_names
    untaught = [] if wanted is None else _check_labels(teacher, wanted)
    rows = _new_rows(rows, X)
    found = lessons.ask(teacher.entities, rows, verbose)
    if untaught and rows:
        # The teacher would call these types nothing, so what the labelled data alone teaches stands for them.
        alone = as_teacher(clone(student).fit(X, y))
        assert isinstance(alone, EntityTeacher)
        for row, others in zip(found, alone.entities(rows), strict=True):
            own = [entity for entity in others if entity.label in untaught]
            row[:] = [*own, *(e for e in row if all(e.end <= other.start or other.end <= e.start for other in own))]
    lesson = (
        lessons.of_texts(rows, found)
        if isinstance(student, EntityRecognizer)
        else lessons.of_tokens(rows, found, notation)
    )
    if len(X) + len(rows) >= _MANY_ROWS and _setting(student, "max_epochs") == "auto":
        last_step(student).set_params(max_epochs=_EPOCHS_ON_MANY_ROWS)
    return _fit(student, X + lesson.rows, [*(y or []), *lesson.targets], len(X), lesson)


def _teach_classes(teacher: ClassTeacher, student: Any, rows: list, X: list, y: Any, verbose: bool | None) -> Any:
    form, untaught = teacher.multilabel, []
    given: list = []
    columns = [name for name in teacher.classes if name is not None]
    if X:
        form, classes, targets = read_labels(y, len(X))
        if teacher.multilabel and not form:
            raise ValueError("The teacher gives several labels a row, but y has one. Give y as lists of labels.")
        given = list(label_lists(targets, classes)) if form else classes[targets].tolist()
        untaught = _check_labels(teacher, classes.tolist())
        columns = list(dict.fromkeys([*classes.tolist(), *columns]))
    rows, names, is_soft = _new_rows(rows, X), teacher.classes, isinstance(last_step(student), Classifier)
    n_whole = len(rows)
    if is_soft and not form:
        rng = private_generator(_setting(student, "random_state"))
        rows = _new_rows(rows + lessons.phrases(X + rows, rng), X)
    chances = np.array(lessons.ask(teacher.chances, rows, verbose)).reshape(len(rows), len(names))
    if untaught and rows:
        # The teacher would never give these classes, so what the labelled data alone teaches stands for them.
        alone = as_teacher(clone(student).fit(X, y))
        assert isinstance(alone, ClassTeacher)
        own = alone.chances(rows)[:, [alone.classes.index(name) for name in untaught]]
        chances = np.hstack([chances if form else chances * (1 - own.sum(axis=1, keepdims=True)), own])
        names = names + untaught
    if form:
        lesson = lessons.of_label_sets(rows, chances, names)
    else:
        lesson = lessons.of_classes(rows, chances, names, is_soft, n_whole)
    all_targets = [*given, *lesson.targets]
    if form == "matrix":
        return _fit(student, X + lesson.rows, _as_matrix(all_targets, columns, y), len(X), lesson)
    return _fit(student, X + lesson.rows, all_targets, len(X), lesson)


def _as_matrix(label_sets: list, columns: list, like: Any) -> Any:
    matrix = np.array([[name in labels for name in columns] for labels in label_sets], np.int64)
    return type(like)(matrix, columns=columns) if hasattr(like, "columns") else matrix


def _fit(student: Any, X: list, y: Any, n_labelled: int, lesson: Lesson) -> Any:
    last = student[-1] if isinstance(student, Pipeline) else student
    name = f"{student.steps[-1][0]}__sample_weight" if isinstance(student, Pipeline) else "sample_weight"
    weights = {name: np.append(np.full(n_labelled, _TRUE_WEIGHT), lesson.weights)}
    with sklearn.config_context(enable_metadata_routing=False):
        return student.fit(X, y, **(weights if has_fit_parameter(last, "sample_weight") else {}))
