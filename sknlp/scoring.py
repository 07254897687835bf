"""The one scorer. Whatever the task, an answer is some marks on a row, each of which is right or not."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from sknlp.base.tables import format_table

AVERAGES = ("micro", "macro", "weighted")
MEASURES = ("precision", "recall", "f1-score")

Scores = dict[str, dict[str, float]]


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
