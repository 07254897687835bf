"""Cutting raw text the way that a corpus of tokens was cut, as far as its vocabulary shows."""

import numpy as np

from sknlp.base.kernel import kernel
from sknlp.features.templates import spelling_keys
from sknlp.numeric.hashing import look_up
from sknlp.numeric.ragged import blocks, expand, limited_bounds, row_numbers
from sknlp.text.folding import DIGIT, HAN, KIND_SHIFT, character_table
from sknlp.text.strings import Strings

_MOST_PIECES = 7
_PIECES_PER_BLOCK = 10_000
# What a token costs. Nearly every Chinese character is a known word, so that says little about a single piece.
_KNOWN_WORD, _PIECE, _KNOWN_SHAPE, _SEGMENT = 1.0, 1.3, 1.5, 2.4


def join_like_corpus(pieces: Strings, segment_joins: np.ndarray, vocabulary: np.ndarray) -> np.ndarray:
    """For each piece that `scan` made, whether it continues the token before.

    The cheapest cut wins. A token is a known word, such as `Corp.`; a compound of a known shape, such as
    `Djate-Taillard`; one of jieba's words; or a single piece.
    """
    count = len(pieces.starts)
    is_edge = np.ones(count + 1, np.bool_)
    is_edge[1:-1] = pieces.starts[1:] != pieces.ends[:-1]
    runs, joins = limited_bounds(is_edge, _PIECES_PER_BLOCK), np.zeros(count, np.bool_)
    for first, last in blocks(runs, _PIECES_PER_BLOCK):
        block = np.arange(runs[first], runs[last])
        bounds = runs[first : last + 1] - runs[first]
        joins[block] = _cheapest_joins(*_candidates(pieces.take(block), bounds, segment_joins[block], vocabulary))
    return joins


def _candidates(
    pieces: Strings, runs: np.ndarray, segment_joins: np.ndarray, vocabulary: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The starts, ends and costs of the short ranges within each run of touching pieces."""
    table, numbers = character_table(), np.arange(len(pieces.starts))
    lasts, bounds = expand(numbers, np.minimum(numbers + _MOST_PIECES, runs[row_numbers(runs) + 1]))
    firsts = np.repeat(numbers, np.diff(bounds))
    candidates = Strings(pieces.codes, pieces.starts[firsts], pieces.ends[lasts])
    is_known, has_known_shape = look_up(vocabulary, spelling_keys(candidates, table)).T > 0

    kinds = table[pieces.codes[pieces.starts]] >> KIND_SHIFT
    chinese_before = np.append(0, np.cumsum(kinds == HAN))
    is_compound = (np.minimum(kinds[firsts], kinds[lasts]) >= DIGIT) & (chinese_before[firsts] == chinese_before[lasts])
    segments, is_edge = np.cumsum(~segment_joins), np.append(~segment_joins, True)
    is_segment = (segments[firsts] == segments[lasts]) & is_edge[firsts] & is_edge[lasts + 1]
    costs = np.select(
        [firsts == lasts, is_known, has_known_shape & is_compound, is_segment],
        [_PIECE, _KNOWN_WORD, _KNOWN_SHAPE, _SEGMENT],
        np.inf,
    )
    return firsts, lasts + 1, costs


@kernel
def _cheapest_joins(firsts: np.ndarray, ends: np.ndarray, costs: np.ndarray) -> np.ndarray:
    """Cover the pieces with the candidates, which are ranges in the order of their starts."""
    count = ends[-1]
    totals, first_of = np.full(count + 1, np.inf), np.zeros(count + 1, np.int64)
    totals[0] = 0
    for i in range(len(firsts)):
        if totals[firsts[i]] + costs[i] < totals[ends[i]]:
            totals[ends[i]], first_of[ends[i]] = totals[firsts[i]] + costs[i], firsts[i]
    joins = np.ones(count, np.bool_)
    while count:
        count = first_of[count]
        joins[count] = False
    return joins
