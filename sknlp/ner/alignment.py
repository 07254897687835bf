"""Training texts and their character spans, as documents and spans of tokens."""

import warnings
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from sknlp.base.inputs import as_rows, as_texts
from sknlp.entities.spans import Span, Spans, as_spans, span_arrays
from sknlp.numeric.ragged import bounds_of, expand, lengths
from sknlp.text import gaps
from sknlp.text.cutting import find_addresses
from sknlp.text.documents import Documents
from sknlp.text.reading import Reading, Rules

# A rule gives way to the data once this many spans break it, if they are this share of their type.
_FEWEST_EXCEPTIONS, _LEAST_SHARE = 3, 0.05
# So many spans, without one exception, show that compounds are never cut, or that line breaks are never wraps.
_CLEAR_EVIDENCE = 100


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


def learn_rules(labelled: SpannedTexts) -> Rules:
    """The usual rules for reading text, changed where the spans show that this data is otherwise."""
    spans = labelled.spans

    def is_habit(is_exception: np.ndarray) -> bool:
        counts = np.bincount(spans.types, is_exception, len(labelled.type_names))
        return bool(((counts >= _FEWEST_EXCEPTIONS) & (counts >= _LEAST_SHARE * np.bincount(spans.types))).any())

    address_starts, address_ends = find_addresses(labelled.texts, labelled.offsets)
    cuts_address = [
        address_starts.searchsorted(edges, "left") > address_ends.searchsorted(edges, "right") for edges in spans[:2]
    ]
    rules = Rules(joins_addresses=not is_habit(cuts_address[0] | cuts_address[1]))
    reading = Reading.of(labelled.texts, rules)
    firsts, ends = _token_ranges(reading.tokens.starts, reading.tokens.ends, spans)

    def crosses(is_such_gap: np.ndarray) -> np.ndarray:
        places = np.flatnonzero(is_such_gap)
        return places.searchsorted(ends, "left") > places.searchsorted(firsts, "right")

    def ends_at(is_such_gap: np.ndarray) -> np.ndarray:
        is_such_gap = np.append(is_such_gap, False)
        return is_such_gap[firsts] | is_such_gap[ends]

    is_joint = reading.gaps == gaps.JOINT
    is_wrap = (gaps.read_gaps(reading.tokens, reading.bounds, may_wrap=False) == gaps.LINE) & (
        reading.gaps != gaps.LINE
    )
    return replace(
        rules,
        joins_compounds=bool(crosses(is_joint).sum() >= _CLEAR_EVIDENCE and not ends_at(is_joint).any()),
        doubts_lines=bool(ends_at(is_wrap).sum() < _CLEAR_EVIDENCE or crosses(is_wrap).any()),
        crossed_gaps=[kind for kind in range(gaps.WIDE, gaps.N_KINDS) if is_habit(crosses(reading.gaps == kind))],
    )


def align(labelled: SpannedTexts, rules: Rules) -> tuple[Documents, Spans]:
    """The texts as documents in which no span is broken, and the spans as ranges of their tokens."""
    reading = Reading.of(labelled.texts, rules)
    firsts, ends = _token_ranges(reading.tokens.starts, reading.tokens.ends, labelled.spans)
    has_tokens = firsts < ends
    _warn(labelled, ~has_tokens, "hold only whitespace and were left out")
    documents = reading.documents(unbroken=expand(firsts[has_tokens] + 1, ends[has_tokens])[0])

    assert documents.starts is not None and documents.ends is not None
    in_tokens = Spans(*_token_ranges(documents.starts, documents.ends, labelled.spans), labelled.spans.types)
    # A comma that stands in for a gap is no part of a span that merely takes in that gap's first space.
    kept = in_tokens.take(has_tokens)
    kept.ends[documents.starts[kept.ends - 1] == documents.ends[kept.ends - 1]] -= 1
    wanted = labelled.spans.take(has_tokens)
    beyond = documents.ends[kept.ends - 1] - wanted.ends
    # Prediction takes the period off an initial that ends an entity, as in `Plan B. Then`.
    is_initial = (beyond == 1) & (reading.source.codes[documents.ends[kept.ends - 1] - 1] == ord("."))
    is_widened = np.zeros(len(has_tokens), np.bool_)
    is_widened[has_tokens] = (documents.starts[kept.starts] < wanted.starts) | ((beyond > 0) & ~is_initial)
    _warn(labelled, is_widened, "start or end inside a word and were widened to whole words")
    return documents, Spans(*np.unique(np.array(kept), axis=1))


def _token_ranges(token_starts: np.ndarray, token_ends: np.ndarray, spans: Spans) -> tuple[np.ndarray, np.ndarray]:
    return token_ends.searchsorted(spans.starts, "right"), token_starts.searchsorted(spans.ends, "left")


def _warn(labelled: SpannedTexts, is_affected: np.ndarray, problem: str) -> None:
    if is_affected.any():
        first = labelled.describe(int(is_affected.argmax()))
        warnings.warn(f"{is_affected.sum()} of {len(is_affected)} spans {problem}. The first is {first}.", stacklevel=5)
