"""Training texts and their character spans, as documents and spans of tokens."""

import warnings
from collections.abc import Collection
from typing import Any, NamedTuple

import numpy as np

from sknlp.base.inputs import as_rows, as_texts
from sknlp.entities.spans import Span, Spans, as_spans, span_arrays, span_lists
from sknlp.numeric.ragged import bounds_of, expand, lengths
from sknlp.text import gaps
from sknlp.text.documents import Documents
from sknlp.text.plain import PlainTexts
from sknlp.text.reading import Reading, Rules

# A type may cross a kind of gap if this share of its spans do. Below that, they are accidents of wrapping or typing.
_LEAST_SHARE = 0.05
# Whether a line looks full depends on the lines around it, so a type that crosses either kind crosses both.
_CROSSED_TOGETHER = [gaps.WIDE], [gaps.FULL_LINE, gaps.LINE], [gaps.TAB], [gaps.BLANK_LINE], [gaps.MARK], [gaps.PERIOD]
# What may stand for each kind of gap that ends a sentence, when texts are joined.
_JOINERS = {
    gaps.FULL_LINE: "\n",
    gaps.LINE: "\n",
    gaps.TAB: "\t",
    gaps.BLANK_LINE: "\n\n",
    gaps.MARK: "。",
    gaps.PERIOD: " . ",
}
_FEWEST_JOINED_TEXTS, _NEIGHBOURS, _LONGEST_NEIGHBOUR = 30, 4, 500


class SpannedTexts(NamedTuple):
    """Texts, and their spans along the texts joined by line breaks."""

    texts: list[str]
    spans: Spans
    type_names: list[str]
    offsets: np.ndarray

    @classmethod
    def of(cls, X: Any, y: Any, suffix: str = "") -> "SpannedTexts":
        texts, rows = as_texts(X, "X" + suffix), as_rows(y, "y" + suffix)
        if len(texts) != len(rows):
            raise ValueError(f"There are {len(texts)} texts but {len(rows)} lists of spans in y{suffix}.")
        spans = [as_spans(row, number, "y" + suffix) for number, row in enumerate(rows)]
        for row, (text, found) in enumerate(zip(texts, spans, strict=True)):
            for span in found:
                if span[1] > len(text):
                    raise ValueError(f"Row {row} has the span {span}, but its text ends at {len(text)}.")
        type_names, offsets = sorted({span[2] for found in spans for span in found}), bounds_of(lengths(texts) + 1)
        return cls(texts, span_arrays(spans, offsets, type_names), type_names, offsets)

    def describe(self, number: int) -> str:
        row = int(self.offsets.searchsorted(self.spans.starts[number], "right")) - 1
        start, end = (int(edge[number] - self.offsets[row]) for edge in self.spans[:2])
        span: Span = start, end, self.type_names[self.spans.types[number]]
        return f"{span}, {self.texts[row][start:end]!r:.60}, in row {row}"

    def rows(self) -> list[list[Span]]:
        return span_lists(self.spans, self.offsets, self.type_names)


class Aligned:
    """Texts as they are read, with the spans as ranges of the plain texts."""

    def __init__(self, given: SpannedTexts, kept_marks: Collection[str]) -> None:
        self.given, self.plain = given, PlainTexts.of(given.texts, kept_marks=kept_marks)
        self.reading = Reading.of(self.plain, Rules())
        self.spans = Spans(*self.plain.located(*given.spans[:2]), given.spans.types)
        self._firsts, self._ends = _token_ranges(self.reading.tokens.starts, self.reading.tokens.ends, self.spans)

    def types_in_addresses(self) -> list[str]:
        numbers = np.unique(self.spans.types[self.spans.overlap(*self.reading.source.addresses)])
        return [self.given.type_names[number] for number in numbers]

    def crosses(self, kinds: Collection[int]) -> np.ndarray:
        """For each span, whether it holds a gap of these kinds."""
        places = np.flatnonzero(np.isin(self.reading.gaps, list(kinds)))
        return places.searchsorted(self._ends, "left") > places.searchsorted(self._firsts, "right")

    def crossings(self) -> dict[str, list[int]]:
        """The types that run across gaps which are boundaries to the others, with the kinds of those gaps."""
        found: dict[str, list[int]] = {}
        for kinds in _CROSSED_TOGETHER:
            shares = np.bincount(self.spans.types, self.crosses(kinds)) / np.bincount(self.spans.types)
            for number in np.flatnonzero(shares >= _LEAST_SHARE):
                found.setdefault(self.given.type_names[number], []).extend(kinds)
        return found

    def among_neighbours(self, crossings: dict[str, list[int]]) -> tuple[list[str], list[list[Span]]]:
        """The texts with such crossings, each between other texts and bare names: where those gaps are boundaries."""
        given, rng = self.given, np.random.default_rng(0)
        rows, texts_of_spans = given.rows(), given.offsets.searchsorted(given.spans.starts, "right") - 1
        chosen = [
            (row, _JOINERS.get(kind, "  "))
            for name, kinds in crossings.items()
            for kind in kinds
            for row in set(texts_of_spans[self.crosses([kind]) & (given.spans.types == given.type_names.index(name))])
        ]

        def neighbour() -> tuple[str, list[Span]]:
            row = rng.choice(texts_of_spans)
            start, end, label = rows[row][rng.integers(len(rows[row]))]
            if rng.random() < 0.5 or len(given.texts[row]) > _LONGEST_NEIGHBOUR:
                return given.texts[row][start:end], [(0, end - start, label)]
            return given.texts[row], rows[row]

        X, y = [], []
        for row, joiner in chosen * -(-_FEWEST_JOINED_TEXTS // len(chosen)):
            parts = [neighbour() for _ in range(_NEIGHBOURS)]
            parts.insert(rng.integers(_NEIGHBOURS + 1), (given.texts[row], rows[row]))
            texts, own_spans = zip(*parts, strict=True)
            shifts = bounds_of(lengths(texts) + len(joiner))[:-1].tolist()
            shifted = zip(own_spans, shifts, strict=True)
            X.append(joiner.join(texts))
            y.append([(start + shift, end + shift, label) for spans, shift in shifted for start, end, label in spans])
        return X, y

    def in_tokens(self, n_given: int, crossed_gaps: Collection[int] = ()) -> tuple[Documents, Spans]:
        """Documents in which no span is broken, and the spans as ranges of their tokens.

        The texts after the first `n_given` were made up, and are read across the `crossed_gaps`.
        """
        reading, spans, firsts, ends = self.reading, self.spans, self._firsts, self._ends
        has_tokens, is_given = (firsts < ends) & (spans.starts < spans.ends), spans.starts < self.plain.offsets[n_given]
        self._warn(~has_tokens[is_given], "hold only whitespace and were left out")
        crossed = np.flatnonzero(np.isin(reading.gaps, list(crossed_gaps)))
        inner = expand(firsts[has_tokens] + 1, ends[has_tokens])[0]
        documents = reading.documents(unbroken=np.append(inner, crossed[crossed >= reading.bounds[n_given]]))
        assert documents.starts is not None and documents.ends is not None
        kept = Spans(*_token_ranges(documents.starts, documents.ends, spans), spans.types).take(has_tokens)
        # A comma that stands in for a gap is no part of a span that merely takes in that gap's first space.
        kept.ends[documents.starts[kept.ends - 1] == documents.ends[kept.ends - 1]] -= 1

        wanted = spans.take(has_tokens)
        beyond = documents.ends[kept.ends - 1] - wanted.ends
        # Prediction takes the period off an initial that ends an entity, as in `Plan B. Then`.
        is_initial = (beyond == 1) & (reading.source.codes[documents.ends[kept.ends - 1] - 1] == ord("."))
        is_widened = np.zeros(len(has_tokens), np.bool_)
        is_widened[has_tokens] = (documents.starts[kept.starts] < wanted.starts) | ((beyond > 0) & ~is_initial)
        self._warn(is_widened[is_given], "start or end inside a word and were widened to whole words")
        return documents, Spans(*np.unique(np.array(kept), axis=1))

    def _warn(self, is_affected: np.ndarray, problem: str) -> None:
        if is_affected.any():
            first = self.given.describe(int(is_affected.argmax()))
            message = f"{is_affected.sum()} of {len(is_affected)} spans {problem}. The first is {first}."
            warnings.warn(message, stacklevel=5)


def _token_ranges(token_starts: np.ndarray, token_ends: np.ndarray, spans: Spans) -> tuple[np.ndarray, np.ndarray]:
    return token_ends.searchsorted(spans.starts, "right"), token_starts.searchsorted(spans.ends, "left")
