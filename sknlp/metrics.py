"""Scores for entities.

Every `entity_*` function takes tag lists in any scheme, or lists of `(start, end, label)` spans such as
`EntityRecognizer` predicts. An entity is right when its boundaries and its type are. Ill-formed tags are
read as conlleval reads them; with `strict=True` they make no entity. Where a true tag is `None`, the prediction
is taken as right, and entities that lie wholly on such tokens do not count.
"""

from itertools import chain
from typing import Any, NamedTuple

import numpy as np
from sklearn.metrics import make_scorer

from sknlp.base.tables import format_table
from sknlp.entities.spans import Spans, as_spans, span_arrays
from sknlp.entities.tags import Tagged, as_tag_lists, check_lengths, distinct_tags
from sknlp.numeric.ragged import bounds_of, lengths
from sknlp.scoring import AVERAGES, Scores, Tally, format_scores

__all__ = [
    "entity_confusion_matrix",
    "entity_f1_score",
    "entity_f1_scorer",
    "entity_macro_f1_scorer",
    "entity_precision_score",
    "entity_precision_scorer",
    "entity_recall_score",
    "entity_recall_scorer",
    "entity_report",
    "flatten",
]


def flatten(y: Any) -> list[str | None]:
    """Tag lists as one list, for scikit-learn's own `classification_report` and `confusion_matrix`.

    >>> flatten([["B-PER", "O"], ["O"]])
    ['B-PER', 'O', 'O']
    """
    return list(chain.from_iterable(as_tag_lists(y)))


class PairedEntities(NamedTuple):
    """True and predicted entities on one axis, along which row `i` takes `bounds[i]:bounds[i + 1]`."""

    true: Spans
    predicted: Spans
    types: list[str]
    bounds: np.ndarray

    @classmethod
    def of(cls, y_true: Any, y_pred: Any, strict: bool = False) -> "PairedEntities":
        true, predicted = as_tag_lists(y_true, "y_true"), as_tag_lists(y_pred, "y_pred")
        if not isinstance(next(chain.from_iterable(chain(true, predicted)), ()), str | None):
            return _read_spans(true, predicted)
        check_lengths(lengths(true), lengths(predicted), "true tags", "predicted tags")
        all_tags = distinct_tags(true) | distinct_tags(predicted)
        gold, guess = Tagged(true, all_tags), Tagged(predicted, all_tags)
        notation, known_before = gold.notation, np.append(0, np.cumsum(~gold.unknown))
        if gold.unknown.any():
            pairs = zip(true, predicted, strict=True)
            gold = Tagged([[tag or other for tag, other in zip(*pair, strict=True)] for pair in pairs], all_tags)
        sides = (side.well_formed(notation) if strict else side.spans for side in (gold, guess))
        true_spans, found = (spans.take(known_before[spans.ends] > known_before[spans.starts]) for spans in sides)
        return cls(true_spans, found, gold.type_names, gold.bounds)

    def tally(self) -> Tally:
        def marks(spans: Spans) -> np.ndarray:
            return np.array([self.bounds.searchsorted(spans.starts, "right") - 1, spans.types])

        right = self.true.take(_partners(list(self.true), list(self.predicted))[0])
        return Tally(self.types, len(self.bounds) - 1, marks(right), marks(self.predicted), marks(self.true))


def _read_spans(true: list, predicted: list) -> PairedEntities:
    if len(true) != len(predicted):
        raise ValueError(f"y_true has {len(true)} rows but y_pred has {len(predicted)}.")
    sides = [
        [as_spans(row, number, name) for number, row in enumerate(rows)]
        for rows, name in ((true, "y_true"), (predicted, "y_pred"))
    ]
    everything = list(chain.from_iterable(chain(*sides)))
    types = sorted({label for _, _, label in everything})
    bounds = bounds_of(np.full(len(true), max((end for _, end, _ in everything), default=1)))
    return PairedEntities(span_arrays(sides[0], bounds, types), span_arrays(sides[1], bounds, types), types, bounds)


def _partners(first: list[np.ndarray], second: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """Indices of the records, given as columns, that stand on both sides; each is used at most once."""
    columns = np.hstack([first, second])
    order = np.lexsort(columns)
    is_second = order >= len(first[0])
    meet = np.flatnonzero(~np.diff(columns[:, order]).any(axis=0) & is_second[1:] & ~is_second[:-1])
    return order[meet], order[meet + 1] - len(first[0])


def _scores(y_true: Any, y_pred: Any, strict: bool, sample_weight: Any) -> Scores:
    tally = PairedEntities.of(y_true, y_pred, strict).tally()
    weights = None if sample_weight is None else np.asarray(sample_weight, float)
    if weights is not None and weights.shape != (tally.n_rows,):
        raise ValueError(f"sample_weight has shape {weights.shape}, but ({tally.n_rows},) is expected.")
    return tally.scores(weights)


def _average(measure: str, y_true: Any, y_pred: Any, average: str, strict: bool, sample_weight: Any) -> float:
    if average not in AVERAGES:
        raise ValueError(f"average must be one of {AVERAGES}, got {average!r}; entity_report scores each type.")
    return _scores(y_true, y_pred, strict, sample_weight)[f"{average} avg"][measure]


def entity_f1_score(
    y_true: Any, y_pred: Any, *, average: str = "micro", strict: bool = False, sample_weight: Any = None
) -> float:
    """Entity F1, averaged over types as `"micro"`, `"macro"` or `"weighted"`. With no entity at all it is 1.

    >>> entity_f1_score([["B-PER", "I-PER", "O", "B-LOC"]], [["B-PER", "O", "O", "B-LOC"]])
    0.5
    """
    return _average("f1-score", y_true, y_pred, average, strict, sample_weight)


def entity_precision_score(
    y_true: Any, y_pred: Any, *, average: str = "micro", strict: bool = False, sample_weight: Any = None
) -> float:
    """The share of predicted entities that are right.

    Examples
    --------
    >>> entity_precision_score([["B-PER", "O", "B-LOC"]], [["B-PER", "O", "O"]])
    1.0
    """
    return _average("precision", y_true, y_pred, average, strict, sample_weight)


def entity_recall_score(
    y_true: Any, y_pred: Any, *, average: str = "micro", strict: bool = False, sample_weight: Any = None
) -> float:
    """The share of true entities that were found.

    Examples
    --------
    >>> entity_recall_score([["B-PER", "O", "B-LOC"]], [["B-PER", "O", "O"]])
    0.5
    """
    return _average("recall", y_true, y_pred, average, strict, sample_weight)


def entity_report(
    y_true: Any,
    y_pred: Any,
    *,
    output_dict: bool = False,
    digits: int = 4,
    strict: bool = False,
    sample_weight: Any = None,
) -> Any:
    """Precision, recall, F1 and support for each type, as text or as `classification_report`'s dict.

    Examples
    --------
    >>> entity_report([["B-PER", "O", "B-LOC"]], [["B-PER", "O", "O"]], output_dict=True)["LOC"]["recall"]
    0.0
    """
    scores = _scores(y_true, y_pred, strict, sample_weight)
    return scores if output_dict else format_scores(scores, digits)


class EntityConfusion(NamedTuple):
    """Counts of entities, with true types in rows and predicted types in columns.

    It unpacks as `matrix, labels`, converts to an array, and prints as a table.
    """

    matrix: np.ndarray
    labels: list[str]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.array(self.matrix, dtype)

    def table(self) -> list[list]:
        types = self.labels[:-2]
        names = [*types, "wrong boundary", "spurious"]
        rows = [[name, *row] for name, row in zip(names, self.matrix.tolist(), strict=True)]
        return [["true \\ predicted", *types, "wrong boundary", "missed"], *rows]

    def __str__(self) -> str:
        return format_table(self.table())


def entity_confusion_matrix(y_true: Any, y_pred: Any, *, strict: bool = False) -> EntityConfusion:
    """Which types are confused, and how the other entities go wrong.

    Entities with equal boundaries count under their true and predicted types. Any other entity counts in
    the next row or column, "wrong boundary", if it overlaps one on the other side, and else in the last:
    a missed one in the last column and a spurious one in the last row. So a type's row sums to its true
    entities, and its column to its predicted ones.

    Examples
    --------
    >>> entity_confusion_matrix([["B-PER"]], [["B-LOC"]]).matrix[:2, :2].tolist()
    [[0, 0], [1, 0]]
    """
    true, predicted, types, _ = PairedEntities.of(y_true, y_pred, strict)
    matrix = np.zeros((len(types) + 2,) * 2, np.int64)
    rest = [true, predicted]
    # Exact matches first, in case one range holds entities of several types.
    for columns in (3, 2):
        pairs = _partners(list(rest[0][:columns]), list(rest[1][:columns]))
        np.add.at(matrix, (rest[0].types[pairs[0]], rest[1].types[pairs[1]]), 1)
        rest = [Spans(*np.delete(side, paired, axis=1)) for side, paired in zip(rest, pairs, strict=True)]
    for side, other, counts in ((rest[0], predicted, matrix), (rest[1], true, matrix.T)):
        overlaps = side.overlap(other.starts, other.ends)
        np.add.at(counts, (side.types, np.where(overlaps, -2, -1)), 1)
    return EntityConfusion(matrix, [*types, "wrong boundary", "missed / spurious"])


entity_f1_scorer = make_scorer(entity_f1_score)
entity_macro_f1_scorer = make_scorer(entity_f1_score, average="macro")
entity_precision_scorer = make_scorer(entity_precision_score)
entity_recall_scorer = make_scorer(entity_recall_score)
