"""The one scorer. Whatever the task, an answer is some marks on a row, each of which is right or not."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from sknlp.base.tables import format_table

AVERAGES = ("micro", "macro", "weighted")
MEASURES = ("precision", "recall", "f1-score")

Scores = dict[str, dict[str, float]]

# What a 95% interval leaves out on each side, and enough resamples to place its ends within 2% of its width.
_TAIL, _RESAMPLES = 0.025, 2000


class Tally(NamedTuple):
    """The marks that are right, that were found and that are wanted. Each is two rows: of rows, and of labels."""

    labels: Sequence[str]
    n_rows: int
    right: np.ndarray
    found: np.ndarray
    wanted: np.ndarray

    @classmethod
    def of_matrices(cls, labels: Sequence[str], given: np.ndarray, chosen: np.ndarray) -> "Tally":
        """From a flag for each row and label, on both sides."""
        return cls(labels, len(given), *(np.array(flags.nonzero()) for flags in (given & chosen, chosen, given)))

    def by_label(self, weights: np.ndarray | None = None) -> list[np.ndarray]:
        """The counts of right, found and wanted marks, in which a mark weighs what its row does."""
        return [
            np.bincount(labels, None if weights is None else weights[rows], len(self.labels))
            for rows, labels in (self.right, self.found, self.wanted)
        ]

    def by_row(self) -> np.ndarray:
        """Two counts for each row: its marks on both sides that agree, and all of them. Their ratio is F1."""
        right, found, wanted = (
            np.bincount(rows, minlength=self.n_rows) for rows, _ in (self.right, self.found, self.wanted)
        )
        return np.column_stack([2 * right, found + wanted])

    def scores(self, weights: np.ndarray | None = None) -> Scores:
        """The `MEASURES` and the support of each label that occurs, and their `AVERAGES`. Without marks, all are 1."""
        right, found, wanted = self.by_label(weights)
        by_label, present = _measures(right, found, wanted), np.flatnonzero(found + wanted)
        averages = [np.ones(len(MEASURES))] * len(AVERAGES)
        if len(present):
            micro = _measures(right.sum(), found.sum(), wanted.sum())
            averages = [micro, by_label[:, present].mean(axis=1), by_label @ wanted / (wanted.sum() or 1)]
        rows = [(self.labels[label], by_label[:, label], wanted[label]) for label in present.tolist()]
        rows += [(f"{name} avg", values, wanted.sum()) for name, values in zip(AVERAGES, averages, strict=True)]
        return {
            name: dict(zip(MEASURES, values.tolist(), strict=True), support=support.item())
            for name, values, support in rows
        }

    def f1(self, average: str = "micro", weights: np.ndarray | None = None) -> float:
        """With one label a row, the micro-average is accuracy."""
        return self.scores(weights)[f"{average} avg"]["f1-score"]

    def interval(self) -> tuple[float, float]:
        """A 95% interval of the micro-averaged F1, by resampling rows."""
        low, high = np.quantile(_resampled_f1([self])[0], [_TAIL, 1 - _TAIL]).tolist()
        # Resampling cannot show a kind of row that never came up, and would call ten right rows of ten certain.
        score, unseen = self.f1(), 1 - _TAIL ** (1 / self.n_rows)
        return min(low, score * (1 - unseen)), max(high, score + (1 - score) * unseen)

    def interval_of_gain(self, earlier: "Tally") -> tuple[float, float]:
        """A 95% interval of the gain in micro-averaged F1 over other answers for the same rows."""
        before, after = _resampled_f1([earlier, self])
        low, high = np.quantile(after - before, [_TAIL, 1 - _TAIL]).tolist()
        return low, high


def _resampled_f1(tallies: Sequence[Tally]) -> np.ndarray:
    """Each tally's score on the same resamples. Rows with equal counts are drawn together, so many cost no more."""
    kinds, sizes = np.unique(np.hstack([tally.by_row() for tally in tallies]), axis=0, return_counts=True)
    totals = np.random.default_rng(0).multinomial(sizes.sum(), sizes / sizes.sum(), _RESAMPLES) @ kinds
    agreed, marks = totals.T[::2], totals.T[1::2]
    return np.where(marks > 0, agreed / np.maximum(marks, 1), 1)


def _measures(right: np.ndarray, found: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    wholes = np.array([found, wanted, (found + wanted) / 2], float)
    return right / np.where(wholes > 0, wholes, 1)


def format_scores(scores: Scores, digits: int = 4) -> str:
    """A dict of scores as a table, with a blank line above the averages."""
    rows: list[list] = [
        [name, *(f"{row[measure]:.{digits}f}" for measure in MEASURES), f"{row['support']:.10g}"]
        for name, row in scores.items()
    ]
    rows.insert(sum(not name.endswith(" avg") for name in scores), [])
    return format_table([["", *MEASURES, "support"], *rows])
