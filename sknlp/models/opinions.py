"""The task of mining opinions. Terms are answered as entities are, and categories as several labels are."""

from collections.abc import Iterable, Sequence
from dataclasses import astuple, dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np

from sknlp.base.inputs import as_texts, take
from sknlp.base.labelled import Labelled
from sknlp.models.base import Answers, Judgement, LabelMap, Mentions, Model, Teaching, encode_json
from sknlp.models.classes import SeveralLabels
from sknlp.models.entities import EntitiesInTexts
from sknlp.opinions.aspects import checked_opinions
from sknlp.opinions.miner import Mined, OpinionMiner


@dataclass(frozen=True)
class _Opinion:
    """A category with a polarity, as one label."""

    category: Any
    polarity: Any

    def __repr__(self) -> str:
        return f"{self.category}: {self.polarity}"


class _Opinions(Model):
    task, purpose, counted, measure = "opinions", "mines opinions", ("opinion", "uses"), "opinion_f1"
    subject, takes_column_files = "aspect", False

    def suited_to(self, rows: list) -> Model:
        as_texts(rows[:1])
        return self

    def with_patterns(self, patterns: Any) -> Model:
        return Model.with_patterns(self, patterns)

    def facts(self) -> dict[str, str]:
        miner = self.estimator
        labels = ", ".join(map(str, miner.classes_)) + ", on " + (", ".join(map(str, miner.categories_)) or "terms")
        return Model.facts(self) | {"Labels": labels}

    def rehearse(self, rows: list) -> None:
        super().rehearse(rows)
        # The rows may hold no aspect that the model would find.
        named = self.estimator.categories_[:1].tolist() or [(0, 1)]
        self.estimator.predict(rows, aspects=[named * bool(text) for text in rows])

    def uncertainties(self, rows: list) -> np.ndarray:
        """The chance of the likeliest mistake: in whether an aspect is there, or in its polarity."""
        aspects, is_given, presence, chances = self.estimator.mine(rows, with_unlikely=True)
        worst = np.zeros(len(rows))
        np.maximum.at(worst, aspects.rows, np.where(is_given, 1 - presence * chances.max(axis=1), presence))
        return worst

    def _mentions(self, mined: Mined, subjects: list[str], counts: np.ndarray) -> Mentions:
        aspects, is_given, presence, chances = mined
        is_answer = is_given[:, None] & (chances == chances.max(axis=1, keepdims=True))
        sureness, ranges = presence[:, None] * chances * is_answer, np.column_stack([aspects.starts, aspects.ends])
        polarities = self.estimator.classes_.tolist()
        return Mentions(polarities, subjects, aspects.rows, counts, sureness, ranges, are_words=self.has_spans)


class OpinionsOnTerms(_Opinions, EntitiesInTexts):
    added_columns = ("opinions",)

    @classmethod
    def of(cls, estimator: Any) -> Self:
        return cls(estimator, estimator.classes_.tolist(), estimator.predict, estimator.finder_)

    @classmethod
    def marks(cls, data: Labelled) -> list[list]:
        rows = checked_opinions(as_texts(data.X), data.y, "terms")[1]
        return [[(start, end, str(polarity)) for start, end, polarity in row] for row in rows]

    def marks_of(self, answers: Answers) -> list[list]:
        return [[term._replace(label=str(term.label)) for term in row] for row in answers.chosen]

    def uncertainties(self, rows: list) -> np.ndarray:
        """The recognizer's doubts count too, since they find the terms that were missed."""
        of_terms = EntitiesInTexts.uncertainties(self, rows)
        return of_terms / (of_terms.max(initial=0) or 1) + super().uncertainties(rows)

    def mentions(self, rows: list) -> Mentions:
        """Each term that is found counts once, since about as many are missed as are spurious."""
        mined = self.estimator.mine(rows)
        places = np.column_stack([mined.aspects.rows, mined.aspects.starts, mined.aspects.ends]).tolist()
        terms = [" ".join(rows[row][start:end].split()) for row, start, end in places]
        return self._mentions(mined, terms, mined.chances)

    def teach(self, teaching: Teaching) -> Any:
        known = checked_opinions(teaching.known.X, teaching.known.y, "terms")[1]
        polarities = list(dict.fromkeys(term[2] for row in known for term in row)) if known else None
        return teaching.fitted(teaching.rows, known + self.as_y(self.taught(teaching, teaching.rows, polarities)))


class OpinionsOnCategories(_Opinions, SeveralLabels):
    can_explain = False

    @classmethod
    def of(cls, estimator: Any) -> Self:
        categories, polarities = estimator.categories_.tolist(), estimator.classes_.tolist()
        labels = [_Opinion(category, polarity) for category in categories for polarity in polarities]
        return cls(estimator, labels, partial(_classified_by, estimator), form="lists")

    @classmethod
    def marks(cls, data: Labelled) -> list[list]:
        rows = checked_opinions(as_texts(data.X), data.y, "categories")[1]
        return [[str(_Opinion(*opinion)) for opinion in row.items()] for row in rows]

    def renamed(self, names: LabelMap) -> Self:
        """The names may be those of categories and of polarities."""
        parts = _parts(self.labels)
        if strays := [name for name in names if name not in parts]:
            raise ValueError(f"labels maps {strays}, but the teacher's aspects and polarities are {parts}.")

        def moved(opinion: _Opinion | None) -> _Opinion | None:
            new = [names.get(part, part) for part in astuple(opinion)] if opinion else [None]
            return None if None in new else _Opinion(*new)

        return replace(self, names={own: moved(self.names.get(own, own)) for own in self.own_labels}) if names else self

    @property
    def added_columns(self) -> tuple[str, ...]:  # type: ignore[override]
        return tuple(dict.fromkeys(str(label.category) for label in self.labels if label))

    @property
    def columns(self) -> tuple[str, ...]:  # type: ignore[override]
        return "text", *self.added_columns

    def as_y(self, answers: Answers) -> list:
        return [{label.category: label.polarity for label in row} for row in self.label_lists(answers)]

    def judge(self, answers: Answers, data: Labelled) -> Judgement:
        return super().judge(answers, data._replace(y=self.marks(data)))

    def mentions(self, rows: list) -> Mentions:
        mined = self.estimator.mine(rows, with_unlikely=True)
        names, counts = list(map(str, self.estimator.categories_)), mined.presence[:, None] * mined.chances
        return self._mentions(mined, take(names, mined.aspects.categories), counts)

    def values(self, answers: Answers) -> list[tuple]:
        names, rows = self.added_columns, self.label_lists(answers)
        return [tuple(map({str(label.category): label.polarity for label in row}.get, names)) for row in rows]

    def cells(self, answers: Answers) -> list[tuple]:
        return self.values(answers)

    def _scored(self, answers: Answers) -> list[list[tuple[_Opinion, float]]]:
        return [list(zip(labels, chances, strict=True)) for labels, chances in super().values(answers)]

    def json_lines(self, answers: Answers) -> list[str]:
        records = (
            {
                "text": text,
                "opinions": {str(label.category): label.polarity for label, _ in row},
                "probabilities": {str(label.category): chance for label, chance in row},
            }
            for text, row in zip(answers.rows, self._scored(answers), strict=True)
        )
        return list(map(encode_json, records))

    def in_words(self, answers: Answers) -> str:
        return "\n".join(f"{label}  {chance:.2f}" for label, chance in self._scored(answers)[0]) or "no opinions"

    def teach(self, teaching: Teaching) -> Any:
        known = checked_opinions(teaching.known.X, teaching.known.y, "categories")[1]
        wanted = _parts(_Opinion(*opinion) for row in known for opinion in row.items())
        own = _parts(self.labels)
        unmapped = [part for part in _parts(self.own_labels) if part in own]
        untaught = replace(self, own_labels=unmapped, names={}).untaught(wanted) if known else []
        untaught, taught = [part for part in untaught if part not in own], self.as_y(teaching.ask(self, teaching.rows))
        if untaught:
            # The teacher would never give these, so what the labelled data alone teaches stands for them.
            alone = teaching.alone()
            for row, others in zip(taught, alone.as_y(alone.answer(teaching.rows)), strict=True):
                row.update(opinion for opinion in others.items() if set(opinion) & set(untaught))
        return teaching.fitted(teaching.rows, known + taught)


def _parts(opinions: Iterable[_Opinion | None]) -> Sequence:
    """The distinct categories and polarities."""
    return list(dict.fromkeys(part for each in opinions if each for part in (each.category, each.polarity)))


def _classified_by(miner: OpinionMiner, rows: list) -> tuple[np.ndarray, np.ndarray]:
    aspects, is_given, presence, polarities = miner.mine(as_texts(rows), with_unlikely=True)
    chances = np.zeros((len(rows), len(miner.categories_), len(miner.classes_)))
    chosen, width = np.zeros(chances.shape, np.bool_), chances.shape[1] * chances.shape[2]
    chances[aspects.rows, aspects.categories] = presence[:, None] * polarities
    chosen[aspects.rows, aspects.categories, polarities.argmax(axis=1)] = is_given
    return chosen.reshape(len(rows), width), chances.reshape(len(rows), width)
