"""What `check` finds in labelled data."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Any, NamedTuple

from sknlp.base.tables import one_line

_SHOWN = 20
_PLACES_SHOWN = 3
# A label looks like a typo if another is this many times as common, and either it is very rare or they look alike.
_TIMES_AS_COMMON = 10
_VERY_RARE = 3
_ALIKE = 0.8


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


def find_conflicts(texts: list[str], labellings: list[str]) -> list[Conflict]:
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
