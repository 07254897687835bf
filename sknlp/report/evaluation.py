"""Scoring a model on labelled data, and whether a new one is really better than an old one."""

from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from sknlp.base.inputs import as_rows, take
from sknlp.base.labelled import Labelled
from sknlp.base.tables import format_table
from sknlp.models.adapter import as_model
from sknlp.models.base import Mistake, Model
from sknlp.models.estimators import last_step, rows_for
from sknlp.report.page import learning_curves, render
from sknlp.scoring import MEASURES, format_scores

_WIDEST_TEXT_MATRIX, _MISTAKES_SHOWN = 14, 20
# A printed comparison fits a screen; `fixed` and `broken` have all the rows.
_ROWS_SHOWN, _LONGEST_QUOTE = 5, 60
CAPTIONS = {
    "accuracy": "Accuracy",
    "entity_f1": "Entity F1",
    "opinion_f1": "Opinion F1",
    "micro_f1": "Micro F1",
    "macro_f1": "macro F1",
    "exact_match": "exact match",
    "majority_baseline": "majority baseline",
}


class Evaluation:
    """What `evaluate` returns. It prints as text."""

    def __init__(
        self, source: Any, data: Labelled, model_name: str | None = None, data_name: str | None = None
    ) -> None:
        model = as_model(source, data.X)
        self.judgement = model.judge(model.answer(data.X), data)
        tally = self.judgement.tally
        given = set(take(tally.labels, np.unique(tally.wanted[1])))
        if given and not model.has_spans and given.isdisjoint(map(str, model.labels)):
            raise ValueError(f"The labels {sorted(given)[:5]} are none of the model's: {model.labels[:10]}.")
        self.model_name = model_name or (str(source) if model.estimator is None else model.name)
        self.data_name, self.n_samples = data_name, tally.n_rows
        self.figures, self.scores = self.judgement.figures(), self.judgement.scores()
        self._captioned = [(CAPTIONS[key], value) for key, value in self.figures.items()]
        self.headline = self._captioned[0]

    @cached_property
    def interval(self) -> tuple[float, float]:
        """Where the headline score would lie, with 95% confidence, on much more data of this kind."""
        return self.judgement.tally.interval()

    @cached_property
    def confusion(self) -> list[list]:
        return self.judgement.confusion()

    @cached_property
    def mistakes(self) -> list[Mistake]:
        """All of them, the most confident first."""
        return sorted(self.judgement.mistakes(), key=lambda mistake: -(mistake.confidence or 0))

    def _subject(self) -> str:
        return f"{self.model_name} on {self.n_samples:,} samples" + (f" of {self.data_name}" if self.data_name else "")

    def __repr__(self) -> str:
        figures = ", ".join(f"{caption} {value:.4f}" for caption, value in self._captioned)
        kinds = Counter(mistake.kind for mistake in self.mistakes).most_common()
        summary = [
            figures,
            self._subject(),
            "95% interval of the first figure: {:.4f} to {:.4f}".format(*self.interval),
            f"Mistakes: {', '.join(f'{count:,} {kind}' for kind, count in kinds) or 'none'}",
        ]
        parts = ["\n".join(summary), format_scores(self.scores)]
        if len(self.confusion[0]) <= _WIDEST_TEXT_MATRIX:
            parts.append(format_table(self.confusion))
        return "\n\n".join(parts)

    def to_dict(self) -> dict[str, Any]:
        """The figures and every mistake, ready for JSON."""
        header, *rows = self.confusion
        matrix = {"rows": [row[0] for row in rows], "columns": header[1:], "counts": [row[1:] for row in rows]}
        subject = {"model": self.model_name, "data": self.data_name, "samples": self.n_samples}
        details = {"scores": self.scores, "confusion_matrix": matrix}
        mistakes = [mistake._asdict() for mistake in self.mistakes]
        return self.figures | {"interval": list(self.interval)} | subject | details | {"mistakes": mistakes}

    def to_html(self) -> str:
        """One page that works offline: scores, confusion matrix, training curve and confident mistakes."""
        judgement, times = self.judgement, Counter((mistake.text, mistake.change) for mistake in self.mistakes)
        shown: list[dict[str, Any]] = []
        for mistake in self.mistakes:
            # One that is made again and again is shown once.
            if len(shown) < _MISTAKES_SHOWN and (count := times.pop((mistake.text, mistake.change), 0)):
                lines, summary = judgement.illustrate(mistake), judgement.headline(mistake)
                shown.append(mistake._asdict() | {"times": count, "summary": summary, "lines": lines})
        return render(
            "page.html",
            figures=self._captioned,
            interval=self.interval,
            subject=self._subject(),
            measures=MEASURES,
            scores=self.scores,
            confusion=self.confusion,
            mistakes={"legend": judgement.legend(), "shown": shown},
            **learning_curves(getattr(last_step(judgement.model.estimator), "history_", [])),
        )


def evaluate(model: Any, X: Any, y: Any, *, model_name: str | None = None, data_name: str | None = None) -> Evaluation:
    """Score a fitted model. `print` the result, or call its `to_dict()` or `to_html()`.

    Parameters
    ----------
    model : fitted classifier, NER pipeline or EntityRecognizer
    X, y
        Texts or token lists with a label or several each; token lists with tags; or texts with spans.
        A tag of `None` is unknown, and what is predicted there counts neither way.
        For a model with `column=`, `X` may be a DataFrame.
    model_name, data_name : str, optional
        What the report calls them.

    Returns
    -------
    Evaluation
        It has the `headline` score and its 95% `interval`, the `scores` of each label, and all `mistakes`. Each of
        those has a `row` and a `kind`: "wrong label", "missed", "spurious" or "wrong boundary".

    Examples
    --------
    >>> from sknlp import make_sentiment_pipeline
    >>> model = make_sentiment_pipeline(random_state=0).fit(["great", "awful"], ["good", "bad"])
    >>> evaluate(model, ["great soup", "awful rice"], ["good", "good"]).headline
    ('Accuracy', 0.5)
    """
    return Evaluation(model, Labelled.of(rows_for(X, model), y), model_name, data_name)


class Comparison:
    """What `compare` returns. It prints as a table."""

    def __init__(self, old: Evaluation, new: Evaluation, places: list[str]) -> None:
        self.old, self.new, self.places = old, new, places
        before, after = old.judgement.tally, new.judgement.tally
        self.difference, self.interval = new.headline[1] - old.headline[1], after.interval_of_gain(before)
        was_right, is_right = (np.equal(*tally.by_row().T) for tally in (before, after))
        self.fixed = np.flatnonzero(is_right & ~was_right).tolist()
        self.broken = np.flatnonzero(was_right & ~is_right).tolist()
        old_f1, new_f1 = ({name: row["f1-score"] for name, row in side.scores.items()} for side in (old, new))
        labels = {*before.labels, *after.labels}
        self.scores: dict[str, dict[str, Any]] = {
            label: {"old": old_f1.get(label), "new": new_f1.get(label), "support": row["support"]}
            for label, row in sorted((old.scores | new.scores).items())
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
        `difference` is the new headline score less the old. If its 95% `interval`, by a paired bootstrap over rows,
        holds 0, this data does not show which model is better. `scores` has each label's `old` and `new` F1 (None
        from a model that neither gave nor missed it) and its `support`. `fixed` lists the rows where only the old
        model makes a mistake, and `broken` those where only the new one does. `old` and `new` are the evaluations.

    Examples
    --------
    >>> from sknlp import make_sentiment_pipeline
    >>> old = make_sentiment_pipeline(random_state=0).fit(["great", "awful"], ["good", "bad"])
    >>> new = make_sentiment_pipeline(random_state=0).fit(["great", "awful", "fine"], ["good", "bad", "fair"])
    >>> comparison = compare(old, new, ["great", "fine"], ["good", "fair"])
    >>> comparison.difference, comparison.interval, comparison.fixed
    (0.5, (0.0, 1.0), [1])
    """
    data = Labelled.of(rows_for(X, old, new), y, places)
    check_comparable(as_model(old, data.X), as_model(new, data.X))
    # The two may read different columns.
    for_new = data._replace(X=as_rows(rows_for(X, new, old))) if hasattr(X, "columns") else data
    return Comparison(Evaluation(old, data), Evaluation(new, for_new), data.places)
