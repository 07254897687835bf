"""Scoring a model on labelled data."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from sknlp.base.labelled import Labelled
from sknlp.base.tables import format_table
from sknlp.models.adapter import as_model
from sknlp.models.base import Judgement, Mistake, last_step
from sknlp.models.frames import rows_for
from sknlp.report.page import learning_curves, render
from sknlp.scoring import MEASURES, Scores, format_scores

_WIDEST_TEXT_MATRIX, _MISTAKES_SHOWN = 14, 20
CAPTIONS = {
    "accuracy": "Accuracy",
    "entity_f1": "Entity F1",
    "opinion_f1": "Opinion F1",
    "micro_f1": "Micro F1",
    "macro_f1": "macro F1",
    "exact_match": "exact match",
    "majority_baseline": "majority baseline",
}


@dataclass(repr=False)
class Evaluation:
    """What `evaluate` returns. It prints as text."""

    judgement: Judgement
    model_name: str
    data_name: str | None = None

    @cached_property
    def figures(self) -> dict[str, float]:
        """The headline first."""
        return self.judgement.figures()

    @property
    def headline(self) -> tuple[str, float]:
        return self._captioned()[0]

    @cached_property
    def interval(self) -> tuple[float, float]:
        """Where the headline score would lie, with 95% confidence, on much more data of this kind."""
        return self.judgement.tally.interval()

    @cached_property
    def scores(self) -> Scores:
        return self.judgement.scores

    @cached_property
    def confusion(self) -> list[list]:
        return self.judgement.confusion()

    @cached_property
    def mistakes(self) -> list[Mistake]:
        """All of them, the most confident first."""
        return sorted(self.judgement.mistakes(), key=lambda mistake: -(mistake.confidence or 0))

    @property
    def n_samples(self) -> int:
        return self.judgement.tally.n_rows

    def _captioned(self) -> list[tuple[str, float]]:
        return [(CAPTIONS[key], value) for key, value in self.figures.items()]

    def _subject(self) -> str:
        return f"{self.model_name} on {self.n_samples:,} samples" + (f" of {self.data_name}" if self.data_name else "")

    def __repr__(self) -> str:
        figures = ", ".join(f"{caption} {value:.4f}" for caption, value in self._captioned())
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
            figures=self._captioned(),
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
    data = Labelled.of(rows_for(model, X), y)
    adapted = as_model(model, data.X)
    judgement = adapted.judge(adapted.answer(data.X), data)
    given = {judgement.tally.labels[label] for label in set(judgement.tally.wanted[1].tolist())}
    if given and not adapted.has_spans and given.isdisjoint(map(str, adapted.labels)):
        raise ValueError(f"The labels {sorted(given)[:5]} are none of the model's: {adapted.labels[:10]}.")
    return Evaluation(
        judgement, model_name or (adapted.name if adapted.estimator is not None else str(model)), data_name
    )
