"""Raw texts as sentences of tokens, and character spans as tags."""

import warnings
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from sknlp.base.kernel import kernel
from sknlp.entities.spans import Span
from sknlp.numeric.ragged import bounds_of, lengths, limited_bounds
from sknlp.text.folding import KIND_SHIFT, UPPER, character_table
from sknlp.text.strings import Strings, scan

# The kinds of sentence break.
LINE, MARK, PERIOD = BREAKS = (1, 2, 3)
_LONGEST_SENTENCE = 20_000
_LINE_ENDS = tuple(map(ord, "\n\r\x0b\x0c\x85\u2028\u2029"))
_MARKS = tuple(map(ord, "。！？"))
_STOPS = tuple(map(ord, ".!?"))
_LONGEST_ABBREVIATION = 4


class Documents(NamedTuple):
    tokens: Strings
    bounds: np.ndarray  # of each text among the tokens
    offsets: np.ndarray  # of each text among the characters
    breaks: np.ndarray  # for each token, the kind of break before it, or 0

    def sentence_bounds(self, kinds: Sequence[int]) -> np.ndarray:
        opens = np.zeros(len(BREAKS) + 1, np.bool_)
        opens[list(kinds)] = True
        is_edge = np.append(opens[self.breaks], True)
        is_edge[self.bounds] = True
        return limited_bounds(is_edge, _LONGEST_SENTENCE)


def read_documents(texts: list[str], cut: Callable[[list[str]], tuple[Strings, np.ndarray]] = scan) -> Documents:
    tokens, bounds = cut(texts)
    return Documents(tokens, bounds, bounds_of(lengths(texts) + 1), _breaks(*tokens, character_table()))


@kernel
def _breaks(codes: np.ndarray, starts: np.ndarray, ends: np.ndarray, table: np.ndarray) -> np.ndarray:
    kinds = np.zeros(len(starts), np.int8)
    for token in range(1, len(starts)):
        before = codes[starts[token - 1]]
        if before in _MARKS:
            kinds[token] = MARK
        elif before in _STOPS and token > 1 and ends[token - 1] < starts[token]:
            # `Mr. Smith` and `Yahoo! mail` go on.
            is_short = ends[token - 2] - starts[token - 2] <= _LONGEST_ABBREVIATION
            is_title = is_short and table[codes[starts[token - 2]]] >> KIND_SHIFT == UPPER
            if not is_title and table[codes[starts[token]]] >> KIND_SHIFT == UPPER:
                kinds[token] = PERIOD
        for position in range(ends[token - 1], starts[token]):
            if codes[position] in _LINE_ENDS:
                kinds[token] = LINE
    return kinds


def spans_to_tags(documents: Documents, texts: list[str], spans: list[list[Span]]) -> tuple[list[str], set[int]]:
    """Each token's IOB2 tag, and the kinds of sentence break that occur inside a span."""
    tokens = documents.tokens
    flat = [(row, *span) for row, found in enumerate(spans) for span in sorted(found, key=lambda s: s[0] - s[1])]
    for row, start, end, label in flat:
        if end > len(texts[row]):
            raise ValueError(f"Row {row} has the span {(start, end, label)}, but its text ends at {len(texts[row])}.")
    rows, starts, ends = np.array([span[:3] for span in flat], np.int64).reshape(-1, 3).T
    starts, ends = starts + documents.offsets[rows], ends + documents.offsets[rows]
    firsts, lasts = tokens.ends.searchsorted(starts, "right"), tokens.starts.searchsorted(ends, "left")

    tags = ["O"] * len(tokens.starts)
    problems: dict[str, list[int]] = {}
    for i, (first, last) in enumerate(zip(firsts.tolist(), lasts.tolist(), strict=True)):
        if first >= last:
            problems.setdefault("hold only whitespace and were left out", []).append(i)
        elif set(tags[first:last]) != {"O"}:
            problems.setdefault("overlap a span at least as long and were left out", []).append(i)
        else:
            tags[first:last] = [f"B-{flat[i][3]}"] + [f"I-{flat[i][3]}"] * (last - first - 1)
            if tokens.starts[first] < starts[i] or tokens.ends[last - 1] > ends[i]:
                problems.setdefault("start or end inside a word and were widened to whole words", []).append(i)
    for problem, found in problems.items():
        row, start, end, label = flat[found[0]]
        warnings.warn(
            f"{len(found)} of {len(flat)} spans {problem}. The first is {(start, end, label)}, "
            f"{texts[row][start:end]!r:.60}, in row {row}.",
            stacklevel=4,
        )
    crossed = {int(documents.breaks[token]) for token in np.flatnonzero(documents.breaks) if tags[token][0] == "I"}
    return tags, crossed
