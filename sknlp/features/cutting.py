"""Cutting raw text the way that a corpus of tokens was cut, as far as its vocabulary shows."""

import numpy as np

from sknlp.features.templates import spelling_keys
from sknlp.kernel import kernel
from sknlp.text.folding import DIGIT, HAN, KIND_SHIFT, character_table
from sknlp.text.hashing import look_up
from sknlp.text.ragged import expand
from sknlp.text.tokens import Strings

_MOST_PIECES = 7
# What a token costs. Nearly every Chinese character is a known word, so that says little about a single piece.
_KNOWN_WORD, _PIECE, _KNOWN_SHAPE, _SEGMENT = 1.0, 1.3, 1.5, 2.4


def join_like_corpus(pieces: Strings, segment_joins: np.ndarray, vocabulary: np.ndarray) -> np.ndarray:
    """For each piece that `scan` made, whether it continues the token before.

    The cheapest cut wins. A token is a known word, such as `Corp.`; a compound of a known shape, such as
    `Djate-Taillard`; one of jieba's words; or a single piece.
    """
    table, numbers = character_table(), np.arange(len(pieces.starts))
    gaps = np.append(np.flatnonzero(pieces.starts[1:] != pieces.ends[:-1]) + 1, len(numbers))
    lasts, bounds = expand(numbers, np.minimum(numbers + _MOST_PIECES, gaps[gaps.searchsorted(numbers, "right")]))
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
    return _cheapest_joins(firsts, lasts + 1, costs, len(numbers))


@kernel
def _cheapest_joins(firsts: np.ndarray, ends: np.ndarray, costs: np.ndarray, count: int) -> np.ndarray:
    """Cover `count` pieces with the candidates, which are ranges in the order of their starts."""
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
