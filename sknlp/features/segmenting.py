"""Learning where a corpus cuts Chinese into words. No two corpora agree on that, and none agrees with jieba.

A logistic model judges each place between two touching pieces, from the characters around it and from jieba's cut.
Its weights are indexed by hashes, and saved models hold them.
"""

from collections.abc import Sequence

import numpy as np

from sknlp.base.kernel import kernel
from sknlp.numeric.hashing import EMPTY_STRING, look_up, mix, slot_of
from sknlp.numeric.ragged import run_bounds
from sknlp.text.dictionary import name_profiles
from sknlp.text.documents import Documents
from sknlp.text.folding import CODE_MASK, HAN, KIND_SHIFT, character_table, decode
from sknlp.text.keys import DIGITS_FOLDED, FOLDED, extend, string_keys
from sknlp.text.scanning import scan
from sknlp.text.strings import Strings
from sknlp.text.tokenizer import JiebaTokenizer

N_WEIGHTS = 1 << 18
_N_FEATURES = 26
_PASSES, _RATE = 8, 0.25
# More text than this would add time, and little else.
_MOST_CHARACTERS = 1_000_000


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


def segment(joins: np.ndarray, pieces: Strings, tokenizer: JiebaTokenizer, weights: np.ndarray) -> np.ndarray:
    """`joins` with the places beside Chinese decided."""
    places, features = _features(pieces, tokenizer)
    joins[places] = weights[features].sum(axis=1) > 0
    return joins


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
            mix(_tag_of(lexicon, codes, starts[edges[left]], ends[place - 1], table), reach),
            mix(_tag_of(lexicon, codes, starts[place], ends[edges[right + 1] - 1], table), reach),
        )
        for template in range(_N_FEATURES):
            ids[size, template] = mix(features[template], (template + 1) << 32) & (N_WEIGHTS - 1)
        places[size] = place
        size += 1
    return places[:size], ids[:size]


@kernel
def _tag_of(lexicon: np.ndarray, codes: np.ndarray, start: int, end: int, table: np.ndarray) -> int:
    return lexicon[slot_of(lexicon, extend(np.int64(EMPTY_STRING), codes, start, end, table, FOLDED)), 1]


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
