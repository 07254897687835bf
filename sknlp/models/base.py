"""What every task provides. Code above this package asks a `Model`, and never what class an estimator is."""

import json
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from sknlp.base.inputs import has_own_features, holds_texts, take
from sknlp.base.labelled import Labelled
from sknlp.models.estimators import fit_copy, last_step, steps_of
from sknlp.scoring import Scores, Tally
from sknlp.text.strings import as_sentences

# From a model's own labels to the user's, or to None for one that is dropped.
LabelMap = Mapping[Any, Any]

# Probabilities are written with so many decimals.
DIGITS = 4

encode_json = json.JSONEncoder(ensure_ascii=False).encode


class Answers(NamedTuple):
    """What a model says of some rows. Both arrays have an entry for each row, in a form that the task chooses."""

    rows: list
    chosen: np.ndarray
    chances: np.ndarray | None = None

    @classmethod
    def join(cls, parts: Sequence["Answers"]) -> "Answers":
        rows, chosen, chances = zip(*parts, strict=True)
        return cls(list(chain(*rows)), np.concatenate(chosen), None if chances[0] is None else np.concatenate(chances))

    def take(self, numbers: Sequence[int] | np.ndarray) -> "Answers":
        chances = None if self.chances is None else self.chances[numbers]
        return Answers(take(self.rows, numbers), self.chosen[numbers], chances)


class Mistake(NamedTuple):
    """A place where a model's answer is not the given one."""

    row: int
    kind: str
    text: str  # the row, or the part of it in question
    start: int  # of that part
    given: list[str]
    predicted: list[str]
    confidence: float | None  # the model's, in its answer
    change: str  # from the given to the predicted, in words


class Mentions(NamedTuple):
    """What a model finds in some rows, for counting. All but `columns` have an entry for each mention."""

    columns: list  # what a mention is split among: polarities, or one nameless column
    subjects: list[str]  # such as classes, names or aspects
    rows: np.ndarray
    counts: np.ndarray  # for each column, what the mention adds: a probability, unless it counts in full
    sureness: np.ndarray  # for each column, how sure the model is; 0 unless that is its answer
    ranges: np.ndarray  # a start and an end in the row's text, which are 0 if all of it is meant
    are_words: bool  # whether the subjects come from the texts, and are no labels


class Teaching(NamedTuple):
    """What a teacher has to work with."""

    student: Any  # unfitted
    known: Labelled  # which may be empty
    rows: list  # distinct, without labels, and in the form of `known.X`
    ask: Callable[["Model", list], Answers]  # for many rows, in bounded memory
    alone: Callable[[], "Model"]  # the student, fitted on `known` only

    def fitted(self, rows: list, y: Any, weights: Any = 1.0, known_shares: Any = 1.0) -> Any:
        """The student, fitted on the known rows and then `rows`. One that the user labelled counts twice as much."""
        all_weights = np.append(np.ones(len(self.known.X)) + known_shares, np.ones(len(rows)) * weights)
        return fit_copy(self.student, self.known.X + rows, y, all_weights)


@dataclass(eq=False)
class Judgement(ABC):
    """A model's answers beside the given ones."""

    model: "Model"
    answers: Answers
    texts: list[str]
    tally: Tally

    def scores(self) -> Scores:
        return self.tally.scores()

    @abstractmethod
    def figures(self) -> dict[str, float]:
        """The headline first, which is the tally's micro-averaged F1."""

    @abstractmethod
    def confusion(self) -> list[list]:
        """A table with a header row and a header column."""

    @abstractmethod
    def mistakes(self) -> list[Mistake]: ...

    @abstractmethod
    def doubts(self, mistakes: list[Mistake]) -> list[float]:
        """For each mistake, the model's probability that it is the given label that is wrong."""

    @abstractmethod
    def legend(self) -> dict[str, str]:
        """What each colour in `illustrate` means, and the colour."""

    @abstractmethod
    def illustrate(self, mistake: Mistake) -> list[tuple[str, str]]:
        """Captions, and HTML to show beside them."""

    def headline(self, mistake: Mistake) -> str:
        return mistake.change


@dataclass(frozen=True, eq=False)
class Model(ABC):
    """A fitted model of some task, under the user's labels. The class methods need no model."""

    task: ClassVar[str]  # as the command calls it
    purpose: ClassVar[str]  # completes "This model ..."
    counted: ClassVar[tuple[str, str]]  # what a label is called, and what has one
    has_spans: ClassVar[bool]
    subject: ClassVar[str]  # what a summary counts the mentions of
    measure: ClassVar[str]  # the name of its headline figure
    takes_column_files: ClassVar[bool] = False

    estimator: Any  # None for a hub model
    own_labels: list
    names: LabelMap = field(default_factory=dict, kw_only=True)

    # Rows and their labels.

    @classmethod
    def texts(cls, rows: list) -> list[str]:
        """Texts as they are, and token lists as texts."""
        return rows if holds_texts(rows) else [sentence.text for sentence in as_sentences(rows)]

    @classmethod
    @abstractmethod
    def marks(cls, data: Labelled) -> list[list]:
        """What `y` says of each row: its labels as text or, if the task `has_spans`, ranges of its `texts`."""

    @classmethod
    def labels_in(cls, marks: list) -> list[str]:
        return [mark[2] for mark in marks] if cls.has_spans else marks

    # The model.

    @property
    def name(self) -> str:
        """For a model that has no file: the classes of its steps."""
        return " + ".join(type(step).__name__ for step in steps_of(self.estimator))

    @property
    def labels(self) -> list:
        """The user's labels. Those that were dropped are one, `None`."""
        return list(dict.fromkeys(self.names.get(label, label) for label in self.own_labels))

    def renamed(self, names: LabelMap) -> Self:
        if strays := [label for label in names if label not in self.own_labels]:
            raise ValueError(f"labels maps {strays}, but the teacher's labels are {self.own_labels}.")
        return replace(self, names={**self.names, **names})

    def suited_to(self, rows: list) -> "Model":
        """The same model, for rows like these: texts or token lists."""
        return self

    def with_patterns(self, patterns: Any) -> "Model":
        raise ValueError(f"Patterns are for ner models, but this model {self.purpose}.")

    def facts(self) -> dict[str, str]:
        """What `sknlp info` shows."""
        holder = self.estimator if hasattr(self.estimator, "n_samples_") else last_step(self.estimator)
        size = getattr(holder, "n_samples_", None)
        return {
            "Task": self.task,
            "Model": self.name,
            "Labels": ", ".join(map(str, self.labels)),
            "Training size": "not recorded" if size is None else f"{size:,} samples",
        }

    # Its answers.

    @property
    @abstractmethod
    def added_columns(self) -> tuple[str, ...]:
        """The names of an answer's parts in the user's own table."""

    @property
    def columns(self) -> tuple[str, ...]:
        """The names of a row and of its answer's parts in a stream."""
        return "text", *self.added_columns

    @abstractmethod
    def answer(self, rows: list) -> Answers: ...

    def rehearse(self, rows: list) -> None:
        """Run all that answering such rows may need, also what only some answers would reach."""
        for name in "predict", "predict_proba":
            if hasattr(self.estimator, name):
                getattr(self.estimator, name)(rows)
        self.answer(rows)

    @abstractmethod
    def as_y(self, answers: Answers) -> list:
        """The answers in the form that the task learns from."""

    @abstractmethod
    def marks_of(self, answers: Answers) -> list[list]:
        """The answers in the form of `marks`."""

    @abstractmethod
    def confidences(self, answers: Answers) -> np.ndarray:
        """For each row, the probability of the least sure part of its answer, or NaN."""

    @abstractmethod
    def uncertainties(self, rows: list) -> np.ndarray:
        """For each row, how much the model stands to learn from its labels: a number that is higher for more."""

    @abstractmethod
    def mentions(self, rows: list) -> Mentions: ...

    @abstractmethod
    def judge(self, answers: Answers, data: Labelled) -> Judgement: ...

    @abstractmethod
    def values(self, answers: Answers) -> list[tuple]:
        """Each row's `added_columns`, for JSON."""

    def cells(self, answers: Answers) -> list[tuple]:
        """The same for a table."""
        return self.values(answers)

    def json_lines(self, answers: Answers) -> list[str]:
        """Each row's `columns` as an object."""
        rows = zip(answers.rows, self.values(answers), strict=True)
        return [encode_json(dict(zip(self.columns, (row, *values), strict=True))) for row, values in rows]

    @abstractmethod
    def in_words(self, answers: Answers) -> str:
        """The first row's answer, for a person."""

    def as_tagged(self, answers: Answers) -> tuple[list, list]:
        """The rows as tokens and tags."""
        raise ValueError(f"Column files are for ner models, but this model {self.purpose}.")

    # Teaching.

    @abstractmethod
    def teach(self, teaching: Teaching) -> Any:
        """The fitted student."""

    def untaught(self, wanted: Sequence) -> list:
        """The wanted labels that it lacks. Raise unless each of its own is wanted or mapped."""
        settled = {*wanted, *self.names}
        if strays := [label for label in self.own_labels if label not in settled]:
            raise ValueError(
                f"The teacher has the labels {strays}, but those in y are {list(wanted)}. Map each with labels=: to "
                f"one of yours, to itself to keep it, or to None to drop it, as in labels={{{strays[0]!r}: None}}."
            )
        return [label for label in wanted if label not in self.labels]


def new_rows(rows: list, known: list) -> list:
    """The distinct rows that have text, and are not among the `known` ones, which have their form."""
    if holds_texts(rows or known):
        seen = set(known)
        return [row for row in dict.fromkeys(rows) if row not in seen and row.strip()]
    if has_own_features(rows):
        # A token that is a list cannot be looked up.
        rows, known = ([list(map(tuple, row)) for row in side] for side in (rows, known))
    seen = set(map(tuple, known))
    return [list(row) for row in dict.fromkeys(map(tuple, rows)) if row and row not in seen]
