"""Whether a new model is really better than an old one."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from sknlp.base.labelled import Labelled
from sknlp.base.tables import format_table
from sknlp.models.adapter import as_model
from sknlp.models.base import Model
from sknlp.report.evaluation import Evaluation, evaluate

# The printed form fits a screen; `fixed` and `broken` have all the rows.
_ROWS_SHOWN, _LONGEST_QUOTE = 5, 60


@dataclass(repr=False)
class Comparison:
    """What `compare` returns. It prints as a table."""

    old: Evaluation
    new: Evaluation
    places: list[str]

    @property
    def difference(self) -> float:
        """The new model's headline score less the old one's."""
        return self.new.headline[1] - self.old.headline[1]

    @cached_property
    def interval(self) -> tuple[float, float]:
        """The 95% interval of `difference`. If it holds 0, this data does not show which model is better."""
        return self.new.judgement.tally.interval_of_gain(self.old.judgement.tally)

    @property
    def fixed(self) -> list[int]:
        """The rows where only the old model makes a mistake."""
        return np.flatnonzero(_is_right(self.new) & ~_is_right(self.old)).tolist()

    @property
    def broken(self) -> list[int]:
        """The rows where only the new model makes a mistake."""
        return np.flatnonzero(_is_right(self.old) & ~_is_right(self.new)).tolist()

    @cached_property
    def scores(self) -> dict[str, dict[str, Any]]:
        """Each label's `old` and `new` F1, and its `support`. A model that neither gave nor missed it has None."""
        old, new = ({name: row["f1-score"] for name, row in side.scores.items()} for side in (self.old, self.new))
        labels = {*self.old.judgement.tally.labels, *self.new.judgement.tally.labels}
        return {
            label: {"old": old.get(label), "new": new.get(label), "support": row["support"]}
            for label, row in sorted((self.old.scores | self.new.scores).items())
            if label in labels
        }

    def to_dict(self) -> dict[str, Any]:
        """The figures and the rows, ready for JSON."""
        sides = {"old": self.old, "new": self.new}
        return {name: {"model": side.model_name} | side.figures for name, side in sides.items()} | {
            "samples": self.new.n_samples,
            "difference": self.difference,
            "interval": list(self.interval),
            "scores": self.scores,
            "fixed": self.fixed,
            "broken": self.broken,
        }

    def __repr__(self) -> str:
        (low, high), (caption, score) = self.interval, self.new.headline
        verdict = "The new model is better" if low > 0 else "The new model is worse" if high < 0 else "No clear change"
        summary = f"{verdict}: {self.difference:+.4f}, with a 95% interval of {low:+.4f} to {high:+.4f}"
        table = [["", "old", "new", "change", "support"], _line(caption, self.old.headline[1], score, None), []]
        table += [_line(f"F1 of {label}", **row) for label, row in self.scores.items()]
        fixed, broken = self._quoted("Fixed", self.fixed, self.old), self._quoted("Broken", self.broken, self.new)
        return "\n\n".join([summary, format_table(table), f"{fixed}\n{broken}"])

    def _quoted(self, title: str, rows: list[int], wrong: Evaluation) -> str:
        """A count of the rows, and a few of them, each with the surest mistake that was made there."""
        surest = {mistake.row: mistake for mistake in reversed(wrong.mistakes)}
        lines = [f"{title}: {len(rows):,} of {wrong.n_samples:,} rows"]
        for row in rows[:_ROWS_SHOWN]:
            text = " ".join(wrong.judgement.texts[row].split())
            quote = text[:_LONGEST_QUOTE] + "…" * (len(text) > _LONGEST_QUOTE)
            lines.append(f"  {self.places[row]}: {quote}  ({wrong.judgement.headline(surest[row])})")
        return "\n".join(lines)


def _is_right(evaluation: Evaluation) -> np.ndarray:
    agreed, marks = evaluation.judgement.tally.by_row().T
    return agreed == marks


def _line(name: str, old: float | None, new: float | None, support: int | None) -> list[str]:
    scores = ["-" if score is None else f"{score:.4f}" for score in (old, new)]
    change = "-" if old is None or new is None else f"{new - old:+.4f}"
    return [name, *scores, change, "" if support is None else f"{support:,}"]


def check_comparable(old: Model, new: Model) -> None:
    if old.task != new.task:
        raise ValueError(f"The old model {old.purpose}, but the new one {new.purpose}: they cannot be compared.")


def compare(old: Any, new: Any, X: Any, y: Any, *, places: Sequence[str] | None = None) -> Comparison:
    """Score two fitted models on the same rows, and tell a real difference from luck in the choice of rows.

    Parameters
    ----------
    old, new : fitted models of one task
        Either may have labels that the other lacks.
    X, y
        As for `evaluate`. Neither model should have learned from them.
    places : list of str, optional
        What the printed form calls each row, such as its line in a file.

    Returns
    -------
    Comparison
        It has the `difference` in the headline score, its 95% `interval` by a paired bootstrap over rows, the
        `scores` of each label, the positions of the `fixed` and `broken` rows, and the evaluations `old` and `new`.

    Examples
    --------
    >>> from sknlp import make_sentiment_pipeline
    >>> old = make_sentiment_pipeline(random_state=0).fit(["great", "awful"], ["good", "bad"])
    >>> new = make_sentiment_pipeline(random_state=0).fit(["great", "awful", "fine"], ["good", "bad", "fair"])
    >>> comparison = compare(old, new, ["great", "fine"], ["good", "fair"])
    >>> comparison.difference, comparison.interval, comparison.fixed
    (0.5, (0.0, 1.0), [1])
    """
    data = Labelled.of(X, y, places)
    check_comparable(as_model(old, data.X), as_model(new, data.X))
    labels = y if data.columns else data.y
    return Comparison(evaluate(old, data.X, labels), evaluate(new, data.X, labels), data.places)
