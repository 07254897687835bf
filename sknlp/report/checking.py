"""Finding wrong labels: by cross-validation, among equal texts, and by their spelling."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from numbers import Integral
from typing import Any, NamedTuple

from sknlp.base.labelled import Labelled
from sknlp.base.progress import Advance, progress
from sknlp.base.tables import one_line
from sknlp.models.adapter import as_model, learner_for, task_of
from sknlp.models.base import Model
from sknlp.models.estimators import fit_copy, rows_for
from sknlp.splitting import Split, splits

_SHARE_LEFT_OUT, _MOST_OF_A_CLASS = 0.03, 0.1
# A label counts as learned if this share of its uses is found in cross-validation.
_LEARNED = 0.5
# A label looks like a typo if another is this many times as common, and either it is very rare or they look alike.
_TIMES_AS_COMMON, _VERY_RARE, _ALIKE = 10, 3, 0.8
_SHOWN, _PLACES_SHOWN = 20, 3


class Doubt(NamedTuple):
    """A row on which a model that never saw it disagrees. `label` and `suggested` have the form of `y[row]`."""

    row: int
    text: str
    label: Any
    suggested: Any
    confidence: float  # the model's probability that the label is wrong
    change: str  # the surest difference, in words


class Conflict(NamedTuple):
    """A text that stands in the data more than once. `rows` has the rows for each way that it is labelled."""

    text: str
    rows: dict[str, list[int]]


class RareLabel(NamedTuple):
    """A class or entity type so small that it looks like a typo, perhaps of `resembles`."""

    label: str
    rows: list[int]
    resembles: str | None


@dataclass(repr=False)
class Findings:
    """What `check` returns. It prints as text, and `places` says where each row stands."""

    doubts: list[Doubt]
    conflicts: list[Conflict]
    rare_labels: list[RareLabel]
    places: list[str]

    def __repr__(self) -> str:
        return self.to_text()

    def to_text(self, top: int = _SHOWN) -> str:
        """The first `top` findings of each kind."""
        doubts = [
            f"{confidence:.3f}  {self.places[row]}  {one_line(change)}\n       {one_line(text)}"
            for row, text, _, _, confidence, change in self.doubts[:top]
        ]
        conflicts = [
            one_line(text) + "".join(f"\n       {one_line(way)}: {self._where(rows)}" for way, rows in ways.items())
            for text, ways in self.conflicts[:top]
        ]
        rare = [
            f"{label}{f' (like {resembles})' if resembles else ''}: {self._where(rows)}"
            for label, rows, resembles in self.rare_labels[:top]
        ]
        sections = [
            (f"Doubted rows among {len(self.places):,}, worst first", len(self.doubts), doubts),
            ("Equal texts with different labels", len(self.conflicts), conflicts),
            ("Labels so rare that they look like typos", len(self.rare_labels), rare),
        ]
        return "\n\n".join(
            "\n".join([f"{title}: {total or 'none'}" + f", of which the first {top}" * (total > top), *lines])
            for title, total, lines in sections
        )

    def _where(self, rows: list[int]) -> str:
        more = len(rows) - _PLACES_SHOWN
        return "; ".join(self.places[row] for row in rows[:_PLACES_SHOWN]) + f"; and {more} more" * (more > 0)


def check(
    model: Any, X: Any, y: Any, *, folds: int = 5, places: Sequence[str] | None = None, random_state: int | None = 0
) -> Findings:
    """Find the rows whose labels are most likely wrong, equal texts labelled differently, and labels like typos.

    Each row is predicted by a copy of `model` trained on the other folds. Equal texts share a fold.
    For classes this is done twice, the second time without learning from the rows that were most doubted.

    Parameters
    ----------
    model : classifier with `predict_proba`, NER pipeline or EntityRecognizer
        It is cloned, so it need not be fitted.
    X, y
        As for `evaluate`.
    folds : int, default=5
    places : list of str, optional
        What to call each row in print. By default "row 0", "row 1" and so on.
    random_state : int or None, default=0
        Seeds the folds.

    Returns
    -------
    Findings
        `print` it, or read its `doubts` (worst first), `conflicts` and `rare_labels`.

    Examples
    --------
    >>> from sknlp import make_sentiment_pipeline
    >>> texts = [f"{word} dish {number}" for word in ("great", "awful") for number in range(10)]
    >>> check(make_sentiment_pipeline(random_state=0), texts, ["good"] * 11 + ["bad"] * 9).doubts[0].text
    'awful dish 0'
    """
    data = Labelled.of(rows_for(X, model), y, places)
    if not isinstance(folds, Integral) or folds < 2:
        raise ValueError(f"folds must be a whole number, 2 or more, got {folds!r}.")
    task = task_of(model, data.X, data.y)
    if not (task.has_spans or hasattr(model, "predict_proba")):
        raise ValueError("check needs a model for NER, or a classifier with predict_proba.")
    texts, marks = task.texts(data.X), task.marks(data)
    labellings = [_in_words(task, text, row) for text, row in zip(texts, marks, strict=True)]
    rare_labels = find_rare_labels(list(map(task.labels_in, marks)))
    typos = {rare.label for rare in rare_labels}
    parts = list(splits(data.X, data.y, folds, random_state, spare_lone_texts=False))
    with progress("Checking", len(parts) * (1 if task.has_spans else 2)) as advance:
        doubts = _cross_validate(model, data, parts, typos, advance)
        # A classifier finds a few more when it has not learned from the labels that are most surely wrong.
        if not task.has_spans and (worst := _worst_rows(doubts, texts, labellings)):
            parts = [([row for row in train if row not in worst], held_out) for train, held_out in parts]
            doubts = _cross_validate(model, data, parts, typos, advance)
    doubts = [doubt._replace(text=texts[doubt.row]) for doubt in doubts]
    return Findings(doubts, _find_conflicts(texts, labellings), rare_labels, data.places)


def _cross_validate(
    estimator: Any, data: Labelled, parts: list[Split], typos: set[str], advance: Advance
) -> list[Doubt]:
    """A doubt for each row with a mistake, worst first, as yet without its text."""
    found = []
    right: Counter[str] = Counter()
    wanted: Counter[str] = Counter()
    for train, held_out in parts:
        known, unseen = data.take(train), data.take(held_out)
        model = as_model(fit_copy(learner_for(estimator, data.X), known.X, known.y), data.X)
        judgement = model.judge(model.answer(unseen.X), unseen._replace(columns=None))
        mistakes, suggestions, tally = judgement.mistakes(), model.as_y(judgement.answers), judgement.tally
        for mistake, chance in zip(mistakes, judgement.doubts(mistakes), strict=True):
            row = held_out[mistake.row]
            doubt = Doubt(row, "", data.y[row], suggestions[mistake.row], chance, mistake.change)
            found.append((doubt, set(mistake.given) - set(mistake.predicted) - typos))
        right.update(tally.labels[label] for label in tally.right[1])
        wanted.update(tally.labels[label] for label in tally.wanted[1])
        advance(1)

    def weighed(doubt: Doubt, disputed: set[str]) -> Doubt:
        """Disagreeing with a label says little if the model seldom finds that label at all."""
        learned = max((min(right[label] / wanted[label] / _LEARNED, 1) for label in disputed), default=1)
        return doubt._replace(confidence=doubt.confidence * learned**2)

    worst_of_row: dict[int, Doubt] = {}
    for doubt in sorted((weighed(*pair) for pair in found), key=lambda doubt: (-doubt.confidence, doubt.row)):
        worst_of_row.setdefault(doubt.row, doubt)
    return list(worst_of_row.values())


def _worst_rows(doubts: list[Doubt], texts: list[str], labellings: list[str]) -> set[int]:
    """The most doubted rows, but few of any one class, so that a small or hard class is still learned."""
    n_texts = Counter(labelling for _, labelling in set(zip(texts, labellings, strict=True)))
    taken: Counter[str] = Counter()
    worst = set()
    for doubt in doubts[: int(_SHARE_LEFT_OUT * len(texts))]:
        labelling = labellings[doubt.row]
        taken[labelling] += 1
        if taken[labelling] <= _MOST_OF_A_CLASS * n_texts[labelling]:
            worst.add(doubt.row)
    return worst


def _in_words(task: type[Model], text: str, marks: list) -> str:
    if task.has_spans:
        return ", ".join(f"{text[start:end]} {label} at {start}" for start, end, label in sorted(marks)) or "no entity"
    return ", ".join(sorted(marks)) or "no label"


def _find_conflicts(texts: list[str], labellings: list[str]) -> list[Conflict]:
    """Equal texts whose labels, each row's given in words, differ. The most repeated come first."""
    ways: dict[str, dict[str, list[int]]] = defaultdict(dict)
    for row, (text, labelling) in enumerate(zip(texts, labellings, strict=True)):
        ways[text].setdefault(labelling, []).append(row)
    conflicts = [Conflict(text, rows) for text, rows in ways.items() if len(rows) > 1]
    return sorted(conflicts, key=lambda conflict: -sum(map(len, conflict.rows.values())))


def find_rare_labels(labels: list[list[str]]) -> list[RareLabel]:
    """The labels, of those that each row has, that look like typos. The rarest come first."""
    counts = Counter(label for row in labels for label in row)
    resembles: dict[str, str | None] = {}
    for label, count in reversed(counts.most_common()):
        common = {other.casefold(): other for other in counts if counts[other] >= _TIMES_AS_COMMON * count}
        alike = get_close_matches(label.casefold(), common, 1, _ALIKE)
        if alike or (common and count <= _VERY_RARE):
            resembles[label] = common[alike[0]] if alike else None
    found = {label: RareLabel(label, [], other) for label, other in resembles.items()}
    for row, names in enumerate(labels):
        for name in found.keys() & names:
            found[name].rows.append(row)
    return list(found.values())
