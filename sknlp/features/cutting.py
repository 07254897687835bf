"""Cutting raw text the way that a corpus of tokens was cut.

Its vocabulary shows that for scripts with spaces. For Chinese, no two corpora agree on words, and none agrees with
jieba: a logistic model judges each place between two touching pieces, from the characters around it and from jieba's
cut. Its weights are indexed by hashes, and saved models hold them.
"""

from collections.abc import Sequence

import numpy as np

from sknlp.base.kernel import kernel
from sknlp.features.templates import shapes_of, word_key
from sknlp.numeric.hashing import look_up, mix, slot_of
from sknlp.numeric.ragged import run_bounds
from sknlp.text.dictionary import name_profiles
from sknlp.text.documents import Documents
from sknlp.text.folding import CODE_MASK, DIGIT, HAN, KIND_SHIFT, LOWER, character_table, decode, has_han
from sknlp.text.gaps import is_parting
from sknlp.text.scanning import is_negation, scan
from sknlp.text.strings import DIGITS_FOLDED, FOLDED, Strings, look_up_word, string_keys
from sknlp.text.tokenizer import JiebaTokenizer

_MOST_PIECES = 7
# What a token costs. Nearly every Chinese character is a known word, so that says little about a single piece.
_KNOWN_WORD, _PIECE, _KNOWN_SHAPE, _SEGMENT = 1.0, 1.3, 1.5, 2.4
_TOKENS_SAMPLED = 2000

# The logistic model.
N_WEIGHTS = 1 << 18
_N_FEATURES = 26
_PASSES, _RATE = 8, 0.25
# More text than this would add time, and little else.
_MOST_CHARACTERS = 1_000_000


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


def join_like_corpus(
    pieces: Strings, vocabulary: np.ndarray, tokenizer: JiebaTokenizer | None, weights: np.ndarray | None
) -> np.ndarray:
    """For each piece that `scan` made, whether it continues the token before.

    Chinese is cut by the `weights` of `fit_segmenter`. Without those, as in format 1, the `tokenizer` proposes words.
    Without that too, Chinese stays in pieces.
    """
    table, segments = character_table(), np.zeros(0, np.bool_)
    if tokenizer is not None and weights is None:
        segments = tokenizer.word_joins(pieces, has_han(pieces.codes, table))
    joins = _cheapest_joins(pieces, segments, vocabulary, table)
    if tokenizer is not None and weights is not None:
        places, features = _features(pieces, tokenizer)
        joins[places] = weights[features].sum(axis=1) > 0
    return joins


@kernel
def _cheapest_joins(
    pieces: Strings, segment_joins: np.ndarray, vocabulary: np.ndarray, table: np.ndarray
) -> np.ndarray:
    """The cheapest cut into tokens.

    A token is a known word, such as `Corp.`; a compound of a known shape, such as `Djate-Taillard`; a single piece; or
    a Chinese word by `segment_joins`, if there are any.
    """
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
    are_letters = min(table[codes[starts[piece - 1]]], table[codes[starts[piece]]]) >> KIND_SHIFT >= LOWER
    return are_letters and not is_negation(codes, starts[piece])


@kernel
def _is_known(key: int, vocabulary: np.ndarray) -> bool:
    return vocabulary[slot_of(vocabulary, key), 1] > 0


def fit_segmenter(parts: Sequence[Documents], tokenizer: JiebaTokenizer) -> np.ndarray:
    """The weights that best give the tokens of these sentences."""
    ids, truths, size = [], [], 0
    for part in parts:
        pieces = scan([decode(part.tokens.codes)])[0]
        places, features = _features(pieces, tokenizer)
        ids.append(features)
        truths.append(~np.isin(pieces.starts[places], part.tokens.starts))
        if (size := size + len(pieces.codes)) > _MOST_CHARACTERS:
            break
    truth = np.concatenate(truths)
    return _train(np.concatenate(ids), truth, np.random.default_rng(0).permutation(len(truth)))


def _features(pieces: Strings, tokenizer: JiebaTokenizer) -> tuple[np.ndarray, np.ndarray]:
    joins = tokenizer.word_joins(pieces, chinese=True)
    return _hashed_features(pieces, joins, tokenizer.lexicon(chinese=True), name_profiles(), character_table())


@kernel
def _hashed_features(
    pieces: Strings, joins: np.ndarray, lexicon: np.ndarray, profiles: np.ndarray, table: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The pieces before which there is a choice, and for each the weights that bear on it."""
    codes, starts, ends = pieces
    count, margin = len(starts), 3
    keys, kinds, cuts = np.zeros((3, count + 2 * margin), np.int64)
    keys[margin:-margin] = string_keys(codes, starts, ends, table, DIGITS_FOLDED)
    kinds[margin:-margin], cuts[margin:-margin] = table[codes[starts]] >> KIND_SHIFT, joins
    foreign, native = np.zeros((2, count + 2 * margin), np.int64)
    for piece in range(count):
        code = table[codes[starts[piece]]] & CODE_MASK
        if kinds[piece + margin] == HAN and code < len(profiles):
            foreign[piece + margin] = 3 + min(max(round(profiles[code, 1]), -2), 2)
            native[piece + margin] = 3 + min(max(round(max(profiles[code, 0], profiles[code, 2])), -2), 2)
    edges = run_bounds(joins)
    words = string_keys(codes, starts[edges[:-1]], ends[edges[1:] - 1], table, FOLDED)
    tags, word_of = look_up(lexicon, words), np.cumsum(~joins) - 1

    places, ids, size = np.empty(count, np.int64), np.empty((count, _N_FEATURES), np.int32), 0
    for place in range(1, count):
        i = place + margin
        if ends[place - 1] != starts[place] or HAN not in (kinds[i - 1], kinds[i]):
            continue
        left, right = word_of[place - 1], word_of[place]
        # How far jieba's words reach on each side. Its words of one character have a length of their own.
        reach = mix(mix(min(place - edges[left], 4), min(edges[right + 1] - place, 4)), cuts[i] + 1)
        pair = mix(keys[i - 1], keys[i])
        features = (
            pair,
            mix(mix(mix(1, foreign[i - 1]), foreign[i]), reach),
            mix(mix(mix(mix(mix(1, foreign[i - 2]), foreign[i - 1]), foreign[i]), foreign[i + 1]), cuts[i]),
            mix(mix(mix(1, native[i - 1]), native[i]), reach),
            mix(mix(mix(mix(mix(1, native[i - 2]), native[i - 1]), native[i]), native[i + 1]), cuts[i]),
            mix(keys[i - 1], foreign[i]),
            mix(keys[i], foreign[i - 1]),
            reach,
            mix(keys[i - 2], keys[i - 1]),
            mix(keys[i], keys[i + 1]),
            mix(pair, keys[i - 2]),
            mix(pair, keys[i + 1]),
            keys[i - 1],
            keys[i],
            mix(keys[i - 2], reach),
            mix(keys[i - 1], reach),
            mix(keys[i], reach),
            mix(keys[i + 1], reach),
            mix(words[left], reach),
            mix(words[right], reach),
            mix(tags[left], reach),
            mix(tags[right], reach),
            mix(mix(mix(1, tags[left]), tags[right]), reach),
            mix(mix(mix(mix(kinds[i - 1] + 1, kinds[i]), cuts[i - 1]), cuts[i + 1]), reach),
            mix(look_up_word(lexicon, codes, starts[edges[left]], ends[place - 1], table), reach),
            mix(look_up_word(lexicon, codes, starts[place], ends[edges[right + 1] - 1], table), reach),
        )
        for template in range(_N_FEATURES):
            ids[size, template] = mix(features[template], (template + 1) << 32) & (N_WEIGHTS - 1)
        places[size] = place
        size += 1
    return places[:size], ids[:size]


@kernel
def _train(ids: np.ndarray, truth: np.ndarray, order: np.ndarray) -> np.ndarray:
    """Logistic regression by Adagrad."""
    weights, squares = np.zeros(N_WEIGHTS, np.float32), np.ones(N_WEIGHTS, np.float32)
    for _ in range(_PASSES):
        for row in order:
            total = 0.0
            for column in range(_N_FEATURES):
                total += weights[ids[row, column]]
            error = 1 / (1 + np.exp(-total)) - truth[row]
            for column in range(_N_FEATURES):
                squares[ids[row, column]] += error * error
                weights[ids[row, column]] -= _RATE * error / np.sqrt(squares[ids[row, column]])
    return weights
