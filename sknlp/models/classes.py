"""The tasks of classifying a text: with one label, or with several.

An answer is a flag for each label, and a probability for each if the model has any.
"""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from json.encoder import encode_basestring
from typing import Any, ClassVar

import numpy as np
from sklearn.base import clone

from sknlp.base.inputs import has_own_features, holds_texts, take, words_of
from sknlp.base.labelled import Labelled
from sknlp.base.markup import effect_colour, effects_html
from sknlp.base.parameters import private_generator
from sknlp.classify.base import Classifier
from sknlp.classify.explanation import explain
from sknlp.classify.labels import Form, Labels, label_lists, read_labels
from sknlp.models.base import DIGITS, Answers, Judgement, Mentions, Mistake, Model, Teaching, encode_json, new_rows
from sknlp.models.estimators import last_step, needs_frame
from sknlp.nn.recipes import EPOCHS_ON_SOFT_LABELS
from sknlp.numeric.ragged import bounds_of, split
from sknlp.scoring import Scores, Tally
from sknlp.text.scanning import scan
from sknlp.text.strings import write_out

LABEL_SEPARATOR = "|"
_LONGEST_EXPLAINED = 1500
# A class is among a row's soft targets if it has this chance.
_LEAST_CHANCE = 0.1
_PHRASES_PER_ROW, _MOST_PHRASES, _LONGEST_PHRASE = 2, 50_000, 10
# A teacher that has learned from few whole texts is often wrong about phrases.
_PHRASE_WEIGHT = 0.3


@dataclass(frozen=True, eq=False)
class _Classes(Model):
    task, purpose, counted, has_spans = "sentiment", "classifies texts", ("class", "rows"), False
    subject, columns, added_columns = "class", ("text", "label", "probability"), ("predicted", "probability")

    can_explain: ClassVar[bool] = True

    # From rows to a flag for each of `own_labels`, and their probabilities or None.
    classify: Callable[[list], tuple[np.ndarray, np.ndarray | None]]
    reads_tokens: bool = False
    form: Form = False

    @classmethod
    def marks(cls, data: Labelled) -> list[list]:
        return _names_by_row(_read(data))

    def answer(self, rows: list) -> Answers:
        chosen, chances = self.classify(rows)
        if not self.names:
            return Answers(rows, chosen, chances)
        return Answers(rows, self._merged(chosen), None if chances is None else self._merged(chances))

    def _merged(self, own: np.ndarray) -> np.ndarray:
        """Columns for `own_labels` as columns for `labels`."""
        labels = self.labels
        merged = np.zeros((len(own), len(labels)), own.dtype)
        for label, column in zip(self.own_labels, own.T, strict=True):
            target = merged[:, labels.index(self.names.get(label, label))]
            (np.maximum if self.form else np.add)(target, column, out=target)
        return merged

    def label_lists(self, answers: Answers) -> list[list]:
        rows = label_lists(answers.chosen, np.array(self.labels, object)).tolist()
        return [[label for label in row if label is not None] for row in rows] if self.names else rows

    def marks_of(self, answers: Answers) -> list[list]:
        rows = zip(self.texts(answers.rows), self.label_lists(answers), strict=True)
        return [list(map(str, labels)) if text.strip() else [] for text, labels in rows]

    def support(self, answers: Answers, flags: np.ndarray) -> np.ndarray:
        """For each row, the probability of its flagged label; with several, of the least likely yes or no."""
        if answers.chances is None:
            raise ValueError("This needs probabilities, and the model has no predict_proba.")
        if self.form:
            return np.where(flags, answers.chances, 1 - answers.chances).min(axis=1)
        return (answers.chances * flags).sum(axis=1)

    def confidences(self, answers: Answers) -> np.ndarray:
        return np.full(len(answers.rows), np.nan) if answers.chances is None else self.support(answers, answers.chosen)

    def mentions(self, rows: list) -> Mentions:
        _, chosen, chances = self.answer(rows)
        counts = (chosen.astype(float) if chances is None else chances).reshape(-1, 1)
        names, owners = list(map(str, self.labels)) * len(rows), np.arange(len(rows)).repeat(len(self.labels))
        sureness, nowhere = counts * chosen.reshape(-1, 1), np.zeros((len(counts), 2), np.int64)
        return Mentions([""], names, owners, counts, sureness, nowhere, are_words=False)

    def uncertainties(self, rows: list) -> np.ndarray:
        """How close the call is: between the two likeliest classes or, with several labels, between a yes and a no."""
        chances = self.answer(rows).chances
        if chances is None:
            raise ValueError("Choosing rows to label needs probabilities, and the model has no predict_proba.")
        if self.form:
            return 1 - np.abs(2 * chances - 1).min(axis=1)
        return 1 - np.ptp(np.sort(chances, axis=1)[:, -2:], axis=1)

    def judge(self, answers: Answers, data: Labelled) -> Judgement:
        # A file whose labels are all numbers gives ints, where the training file may have given strings.
        given, own = _names_by_row(self._read(data)), list(map(str, self.labels))
        for row, names in enumerate([] if self.form else given):
            if len(names) != 1:
                raise ValueError(f"Row {row} has the labels {names}, but this model gives each row exactly one.")
        column_of = {name: column for column, name in enumerate(dict.fromkeys([*own, *sorted(set().union(*given))]))}
        flags = np.zeros((len(given), len(column_of)), np.bool_)
        for row, names in enumerate(given):
            for name in names:
                flags[row, column_of[name]] = True
        chosen = np.pad(answers.chosen, [(0, 0), (0, len(column_of) - len(own))])
        tally = Tally.of_matrices(list(column_of), flags, chosen)
        return _ClassJudgement(self, answers, self.texts(data.X), tally, flags, chosen)

    def _read(self, data: Labelled) -> Labels:
        """The columns of a matrix stand for the model's labels, unless their names are those."""
        given = _read(data, as_lists=self.form == "lists")
        if given.form != "matrix" or not self.form or set(given.classes.tolist()) == set(self.labels):
            return given
        if len(given.classes) != len(self.labels):
            raise ValueError(f"y has {len(given.classes)} columns, but the model has {len(self.labels)} labels.")
        return given._replace(classes=np.array(self.labels, object))

    def teach(self, teaching: Teaching) -> Any:
        given = _read(teaching.known, as_lists=self.form == "lists") if teaching.known.X else None
        if self.form and given and not given.form:
            raise ValueError("The teacher gives several labels a row, but y has one. Give y as lists of labels.")
        untaught = self.untaught(given.classes.tolist()) if given else []
        if form := given.form if given else self.form:
            return self._teach_several(teaching, given, untaught, form)
        return self._teach_one(teaching, given, untaught)

    def _targets(self, teaching: Teaching, rows: list, untaught: list, several: bool) -> np.ndarray:
        """What each row teaches of `labels`, and then of the `untaught` ones: flags, or shares of one label."""
        asked = rows if self.reads_tokens or holds_texts(rows) else list(map(write_out, words_of(rows)))
        targets = _as_targets(teaching.ask(self, asked), several)
        if not untaught:
            return targets
        # The teacher would never give these labels, so what the labelled data alone teaches stands for them.
        alone = teaching.alone()
        own = _as_targets(alone.answer(rows), several)[:, [alone.labels.index(label) for label in untaught]]
        return np.hstack([targets if several else targets * (1 - own.sum(axis=1, keepdims=True)), own])

    def _teach_one(self, teaching: Teaching, given: Labels | None, untaught: list) -> Any:
        """A student that takes weights gets each likely class by its chance, and phrases as well as whole rows."""
        known, rows, labels = teaching.known, teaching.rows, [*self.labels, *untaught]
        network = last_step(teaching.student)
        is_soft = isinstance(network, Classifier)
        if is_soft and not needs_frame(self.estimator):
            rows = new_rows(rows + phrases(known.X + rows, private_generator(network.random_state)), known.X)
        if is_soft and network.max_epochs == "auto":
            teaching = teaching._replace(student=clone(teaching.student))
            last_step(teaching.student).set_params(max_epochs=EPOCHS_ON_SOFT_LABELS)
        chances = self._targets(teaching, rows, untaught, False)
        is_kept = np.array([label is not None for label in labels])
        best = chances.argmax(axis=1)
        is_given = np.eye(len(labels), dtype=np.bool_)[best] | (is_soft & (chances >= _LEAST_CHANCE))
        shares = chances * (is_given & is_kept & is_kept[best][:, None])
        numbers, columns = np.nonzero(shares)
        weights = shares[numbers, columns] / shares.sum(axis=1)[numbers]
        weights[numbers >= len(teaching.rows)] *= _PHRASE_WEIGHT
        y = (given.classes[given.targets].tolist() if given else []) + [labels[column] for column in columns]
        return teaching.fitted(take(rows, numbers), y, weights)

    def _teach_several(self, teaching: Teaching, given: Labels | None, untaught: list, form: Form) -> Any:
        labels, flags = [*self.labels, *untaught], self._targets(teaching, teaching.rows, untaught, True)
        kept = dict.fromkeys([*(given.classes.tolist() if given else ()), *labels])
        classes = np.array([label for label in kept if label is not None], object)
        parts = [given, Labels(form, np.array(labels, object), flags)]
        targets = np.vstack([part.among(classes) for part in parts if part])
        # For a classifier of ours, the columns keep their names and numbers.
        is_ours = isinstance(last_step(teaching.student), Classifier)
        return teaching.fitted(teaching.rows, Labels(form, np.array(classes.tolist()), targets) if is_ours else targets)


class OneLabel(_Classes):
    measure = "accuracy"

    def as_y(self, answers: Answers) -> list:
        return np.array(self.labels, object)[answers.chosen.argmax(axis=1)].tolist()

    def values(self, answers: Answers) -> list[tuple]:
        if answers.chances is None:
            return [(label, None) for label in self.as_y(answers)]
        return list(zip(self.as_y(answers), self.confidences(answers).round(DIGITS).tolist(), strict=True))

    def json_lines(self, answers: Answers) -> list[str]:
        # Several times faster than encoding each row whole, which would cost as much as predicting.
        encoded = {label: encode_json(label) for label in self.labels}
        return [
            f'{{"text": {encode_basestring(text)}, "label": {encoded[label]}, '
            f'"probability": {"null" if chance is None else chance}}}'
            for text, (label, chance) in zip(answers.rows, self.values(answers), strict=True)
        ]

    def in_words(self, answers: Answers) -> str:
        return _in_words(*self.values(answers)[0])


class SeveralLabels(_Classes):
    measure = "micro_f1"

    def as_y(self, answers: Answers) -> list:
        return answers.chosen.astype(int).tolist() if self.form == "matrix" else self.label_lists(answers)

    def facts(self) -> dict[str, str]:
        return super().facts() | {"Task": f"{self.task}, with several labels a text"}

    def values(self, answers: Answers) -> list[tuple]:
        chosen, chances = answers.chosen, answers.chances
        flat = [None] * int(chosen.sum()) if chances is None else chances[chosen].round(DIGITS).tolist()
        return list(zip(self.label_lists(answers), split(flat, bounds_of(chosen.sum(axis=1))), strict=True))

    def cells(self, answers: Answers) -> list[tuple]:
        for column in np.flatnonzero(answers.chosen.any(axis=0)):
            if LABEL_SEPARATOR in (label := str(self.labels[column])):
                raise ValueError(f"A cell parts labels by {LABEL_SEPARATOR}, which {label!r} holds. Write JSON Lines.")
        return [
            tuple(LABEL_SEPARATOR.join(str(item) for item in items if item is not None) for items in values)
            for values in self.values(answers)
        ]

    def in_words(self, answers: Answers) -> str:
        return "\n".join(map(_in_words, *self.values(answers)[0])) or "no label"


@dataclass(eq=False)
class _ClassJudgement(Judgement):
    model: _Classes
    # A flag for each row and each of the tally's labels, of which the model's own come first.
    given: np.ndarray
    chosen: np.ndarray

    def scores(self) -> Scores:
        return {name: row for name, row in self.tally.scores().items() if self.model.form or name != "micro avg"}

    def figures(self) -> dict[str, float]:
        exact, wanted = float((self.given == self.chosen).all(axis=1).mean()), self.given.sum(axis=0)
        figures = {self.model.measure: self.tally.f1()}
        figures |= {"macro_f1": self.tally.f1("macro")} | ({"exact_match": exact} if self.model.form else {})
        # The headline figure of always answering with the commonest label.
        return figures | {"majority_baseline": float(2 * wanted.max() / (wanted.sum() + len(self.given)))}

    def confusion(self) -> list[list]:
        right, found, wanted = self.tally.by_label()
        names, present = self.tally.labels, np.flatnonzero(found + wanted).tolist()
        if self.model.form:
            counts = np.array([right, wanted - right, found - right]).T.tolist()
            return [["label", "found", "missed", "spurious"], *([names[label], *counts[label]] for label in present)]
        pairs = Counter(zip(self.given.argmax(axis=1).tolist(), self.chosen.argmax(axis=1).tolist(), strict=True))
        rows = ([names[label], *(pairs[label, other] for other in present)] for label in present)
        return [["true \\ predicted", *(names[label] for label in present)], *rows]

    def mistakes(self) -> list[Mistake]:
        rows, names = np.flatnonzero((self.given != self.chosen).any(axis=1)), np.array(self.tally.labels, object)
        found = []
        for row in rows.tolist():
            given, predicted = names[self.given[row]].tolist(), names[self.chosen[row]].tolist()
            is_missed, is_spurious = set(given) > set(predicted), set(given) < set(predicted)
            kind = "missed" if is_missed else "spurious" if is_spurious else "wrong label"
            change = " → ".join(", ".join(sorted(side)) or "no label" for side in (given, predicted))
            found.append(Mistake(row, kind, self.texts[row], 0, given, predicted, self._worst(row)[1], change))
        return found

    def _worst(self, row: int) -> tuple[int, float | None]:
        """The predicted label or, of several, the one that the model is most surely wrong about; and how surely."""
        chosen = self.answers.chosen[row]
        if self.answers.chances is None:
            return int(chosen.argmax()), None
        sureness = np.where(chosen, self.answers.chances[row], 1 - self.answers.chances[row])
        label = int((sureness * (chosen != self.given[row, : len(chosen)]) if self.model.form else chosen).argmax())
        return label, float(sureness[label])

    def doubts(self, mistakes: list[Mistake]) -> list[float]:
        own, unknown = np.hsplit(self.given, [self.answers.chosen.shape[1]])
        doubts = np.where(unknown.any(axis=1), 1, 1 - self.model.support(self.answers, own))
        return doubts[[mistake.row for mistake in mistakes]].tolist()

    def headline(self, mistake: Mistake) -> str:
        return f"{', '.join(mistake.given) or 'No label'} taken for {', '.join(mistake.predicted) or 'no label'}"

    def legend(self) -> dict[str, str]:
        return {"speaks for the class on the left": effect_colour(1), "speaks against it": effect_colour(-1)}

    def illustrate(self, mistake: Mistake) -> list[tuple[str, str]]:
        """The text, with the words that misled the model highlighted."""
        estimator, text = self.model.estimator, mistake.text[:_LONGEST_EXPLAINED]
        label = self.model.labels[self._worst(mistake.row)[0]]
        has_scores = hasattr(estimator, "predict_proba") or hasattr(estimator, "decision_function")
        # A model that reads other columns, or features of tokens, cannot be asked about a text alone.
        reads_more = needs_frame(estimator) or has_own_features(self.answers.rows)
        can_explain = self.model.can_explain and has_scores and not reads_more and np.isscalar(estimator.classes_[0])
        effects = explain(estimator, text, label=label) if can_explain else []
        return [(str(label), effects_html(text + "…" * (text != mistake.text), effects))]


def _read(data: Labelled, as_lists: bool = False) -> Labels:
    labels = read_labels(data.y, len(data.X), as_lists=as_lists and not data.columns)
    return labels._replace(classes=np.array(data.columns)) if data.columns else labels


def _names_by_row(labels: Labels) -> list[list[str]]:
    names = np.array(list(map(str, labels.classes.tolist())), object)
    return (label_lists(labels.targets, names) if labels.form else names[labels.targets, None]).tolist()


def _as_targets(answers: Answers, several: bool) -> np.ndarray:
    """A tuned threshold need not choose the likeliest class. There, the choice is what is taught."""
    if several or answers.chances is None:
        return answers.chosen.astype(np.float32)
    agrees = answers.chances.argmax(axis=1) == answers.chosen.argmax(axis=1)
    return np.where(agrees[:, None], answers.chances, answers.chosen).astype(np.float32)


def _in_words(label: Any, chance: float | None) -> str:
    return f"{label}" if chance is None else f"{label}  {chance:.2f}"


def phrases(rows: list, rng: np.random.Generator) -> list:
    """Short runs of words or Chinese characters from random rows. Answers for them tell which part of a text counts."""
    count = min(_PHRASES_PER_ROW * len(rows), _MOST_PHRASES)
    return [_phrase(rows[number], rng) for number in rng.integers(len(rows), size=count)]


def _phrase(row: Any, rng: np.random.Generator) -> Any:
    starts, ends = scan([row])[0][1:] if isinstance(row, str) else (range(len(row)), range(1, len(row) + 1))
    if not len(starts):
        return row
    length = min(int(rng.integers(_LONGEST_PHRASE)) + 1, len(starts))
    first = rng.integers(len(starts) - length + 1)
    return row[starts[first] : ends[first + length - 1]]
