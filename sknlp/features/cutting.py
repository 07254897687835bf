"""Cutting raw text the way that a corpus of tokens was cut, as far as its vocabulary shows."""

from collections.abc import Sequence

import numpy as np

from sknlp.base.kernel import kernel
from sknlp.features.templates import shapes_of, word_key
from sknlp.numeric.hashing import slot_of
from sknlp.text.documents import Documents
from sknlp.text.folding import DIGIT, HAN, KIND_SHIFT, LOWER, character_table
from sknlp.text.gaps import is_parting
from sknlp.text.scanning import is_negation, scan
from sknlp.text.strings import Strings

_MOST_PIECES = 7
# What a token costs. Nearly every Chinese character is a known word, so that says little about a single piece.
_KNOWN_WORD, _PIECE, _KNOWN_SHAPE, _SEGMENT = 1.0, 1.3, 1.5, 2.4
_TOKENS_SAMPLED = 2000


def unit_of(parts: Sequence[Documents]) -> str:
    """How the sentences were cut: `"word"` if Chinese is in words, else `"character"` if all is, else `"mixed"`."""
    sizes = np.concatenate([part.tokens.ends - part.tokens.starts for part in parts])
    firsts = np.concatenate([codes[starts[starts < ends]] for codes, starts, ends in (part.tokens for part in parts)])
    chinese_sizes = sizes[sizes > 0][character_table()[firsts] >> KIND_SHIFT == HAN]
    if 10 * np.count_nonzero(chinese_sizes > 1) > len(chinese_sizes):
        return "word"
    return "character" if sizes.max(initial=0) == 1 else "mixed"


def unnatural_token(tokens: Strings) -> str | None:
    """An example, if most tokens are not words but codes that text does not hold, such as `口0` or `the/DT`."""
    sample = tokens.take(np.arange(0, len(tokens.starts), len(tokens.starts) // _TOKENS_SAMPLED + 1)).packed().tolist()
    pieces, bounds = scan(sample, finely=False)
    others_before = np.append(0, np.cumsum(character_table()[pieces.codes[pieces.starts]] >> KIND_SHIFT != HAN))
    odd = np.flatnonzero((np.diff(bounds) > 1) & (np.diff(others_before[bounds]) > 0))
    return sample[odd[0]] if 2 * len(odd) > len(sample) else None


def join_like_corpus(pieces: Strings, vocabulary: np.ndarray, segment_joins: np.ndarray | None = None) -> np.ndarray:
    """For each piece that `scan` made, whether it continues the token before.

    The cheapest cut wins. A token is a known word, such as `Corp.`; a compound of a known shape, such as
    `Djate-Taillard`; a single piece; or a Chinese word by `segment_joins`. Without those, Chinese stays in pieces.
    """
    segments = np.zeros(0, np.bool_) if segment_joins is None else segment_joins
    return _cheapest_joins(pieces, segments, vocabulary, character_table())


@kernel
def _cheapest_joins(
    pieces: Strings, segment_joins: np.ndarray, vocabulary: np.ndarray, table: np.ndarray
) -> np.ndarray:
    codes, starts, ends = pieces
    count, reads_chinese = len(starts), len(segment_joins) > 0
    totals, first_of = np.full(count + 1, np.inf), np.zeros(count + 1, np.int64)
    totals[0] = 0
    for first in range(count):
        if first and ends[first - 1] != starts[first]:
            totals[first] = 0  # No token crosses a gap, so the sums can start anew.
        first_kind = table[codes[starts[first]]] >> KIND_SHIFT
        has_chinese, is_parted, is_segment = False, False, reads_chinese and not segment_joins[first]
        for last in range(first, min(first + _MOST_PIECES, count)):
            kind, cost = table[codes[starts[last]]] >> KIND_SHIFT, _PIECE
            has_chinese |= kind == HAN
            if last > first:
                if ends[last - 1] != starts[last] or (has_chinese and not reads_chinese):
                    break
                is_segment = is_segment and segment_joins[last]
                is_parted |= is_parting(table[codes[starts[last]]]) or is_negation(codes, starts[last])
                # Letters that are read by character make a compound only all together.
                is_whole = not (_touch(pieces, first, table) or _touch(pieces, last + 1, table))
                is_compound = min(first_kind, kind) >= DIGIT and is_whole and not (has_chinese or is_parted)
                if _is_known(word_key(codes, starts[first], ends[last], table), vocabulary):
                    cost = _KNOWN_WORD
                elif is_compound and _is_known(shapes_of(codes, starts[first], ends[last], table)[0], vocabulary):
                    cost = _KNOWN_SHAPE
                else:
                    cost = _SEGMENT if is_segment and not (last + 1 < count and segment_joins[last + 1]) else np.inf
            if totals[first] + cost < totals[last + 1]:
                totals[last + 1], first_of[last + 1] = totals[first] + cost, first
    joins = np.ones(count, np.bool_)
    while count:
        count = first_of[count]
        joins[count] = False
    return joins


@kernel
def _touch(pieces: Strings, piece: int, table: np.ndarray) -> bool:
    """Whether a letter before this piece touches a letter in it."""
    codes, starts, ends = pieces
    if not 0 < piece < len(starts) or ends[piece - 1] != starts[piece]:
        return False
    return min(table[codes[starts[piece - 1]]], table[codes[starts[piece]]]) >> KIND_SHIFT >= LOWER and not is_negation(
        codes, starts[piece]
    )


@kernel
def _is_known(key: int, vocabulary: np.ndarray) -> bool:
    return vocabulary[slot_of(vocabulary, key), 1] > 0
