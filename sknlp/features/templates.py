"""The keys of each word's own features, and of each token's features in context.

Saved models hold these keys: changing a template changes the model format.
"""

import numpy as np

from sknlp.base.kernel import kernel
from sknlp.numeric.hashing import DIGITS_FOLDED, EMPTY_STRING, FOLDED, empty_index, extend, look_up, mix, string_keys
from sknlp.text.dictionary import PREFIX
from sknlp.text.folding import CODE_MASK, HAN, KIND_SHIFT, LOWER, SYMBOL

_LONGEST_AFFIX = 4
_WORD, _SHAPE, _LONG_SHAPE, _TAG, _FIRST_AFFIX = range(5)
_BIGRAM, _SHAPES, _N_BIGRAM_COLUMNS = range(3)
_SEGMENT, _SEGMENT_TAG, _ENTRY_ON, _ENTRY_END, _N_LEXICON_COLUMNS = range(5)
_LONGEST_COUNTED = 5
_N_PROFILES, _N_MEAN_PROFILES = 8, 5


@kernel
def _seed(template: int) -> int:
    """Where a template's keys start, so that no two templates share one."""
    return mix(np.int64(EMPTY_STRING), np.int64(template + 1) << 32)


@kernel
def word_keys(
    codes: np.ndarray,
    starts: np.ndarray,
    ends: np.ndarray,
    shapes: bool,
    affixes: bool,
    tags: bool,
    lexicon: np.ndarray,
    table: np.ndarray,
) -> np.ndarray:
    """For each word: itself with digits folded, two shapes, its dictionary tag, prefixes and suffixes."""
    keys = np.zeros((len(starts), _FIRST_AFFIX + 2 * _LONGEST_AFFIX * affixes + _N_PROFILES * tags), np.int64)
    for word in range(len(starts)):
        start, end = starts[word], ends[word]
        keys[word, _WORD] = extend(_seed(_WORD), codes, start, end, table, DIGITS_FOLDED)
        if shapes:
            short, long, previous, run = _seed(_SHAPE), _seed(_LONG_SHAPE), np.int64(-1), 0
            for position in range(start, end):
                entry = np.int64(table[codes[position]])
                kind = entry if entry >> KIND_SHIFT == SYMBOL else entry & ~CODE_MASK
                if kind != previous:
                    short, previous, run = mix(short, kind), kind, 0
                run += 1
                if run < _LONGEST_COUNTED:
                    long = mix(long, kind)
            keys[word, _SHAPE], keys[word, _LONG_SHAPE] = short, long
        if affixes:
            prefix, suffix = _seed(_FIRST_AFFIX), _seed(_FIRST_AFFIX + 1)
            # A word of one character is its own affix, which ties 市 to 北京市.
            for i in range(min(_LONGEST_AFFIX, end - start - (end - start > 1))):
                prefix = extend(prefix, codes, start + i, start + i + 1, table, DIGITS_FOLDED)
                suffix = extend(suffix, codes, end - i - 1, end - i, table, DIGITS_FOLDED)
                keys[word, _FIRST_AFFIX + 2 * i], keys[word, _FIRST_AFFIX + 2 * i + 1] = prefix, suffix
    if tags:
        for word, tag in enumerate(look_up(lexicon, string_keys(codes, starts, ends, table, FOLDED))):
            keys[word, _TAG] = mix(_seed(_TAG), tag) if tag > PREFIX else 0
    return keys


def spelling_keys(words: tuple[np.ndarray, ...], table: np.ndarray) -> np.ndarray:
    """Two columns of `word_keys`: the word itself and its shape."""
    return word_keys(*words, True, False, False, empty_index(0), table)[:, [_WORD, _SHAPE]].copy()


@kernel
def fill_name_profiles(
    keys: np.ndarray, codes: np.ndarray, starts: np.ndarray, ends: np.ndarray, profiles: np.ndarray, table: np.ndarray
) -> None:
    """The last columns of `word_keys`: how name-like each Chinese word's characters are, in coarse steps."""
    for word in range(len(starts)):
        start, end = starts[word], ends[word]
        if start == end or table[codes[start]] >> KIND_SHIFT != HAN:
            continue
        for profile in range(_N_PROFILES):
            first = end - 1 if profile > _N_MEAN_PROFILES else start
            last = start + 1 if profile == _N_MEAN_PROFILES else end
            total = 0.0
            for position in range(first, last):
                code = table[codes[position]] & CODE_MASK
                total += profiles[code, profile] if code < len(profiles) else 0.0
            level = min(max(round(1.5 * total / (last - first)), -3), 4)
            keys[word, keys.shape[1] - _N_PROFILES + profile] = mix(mix(_seed(40 + profile), level), end - start > 1)


def context_keys(
    tokens: tuple[np.ndarray, ...],
    bounds: np.ndarray,
    token_words: np.ndarray,
    keys_of_words: np.ndarray,
    joins: np.ndarray,
    bigrams: bool,
    lexicon: np.ndarray | None,
    table: np.ndarray,
) -> np.ndarray:
    width = _N_BIGRAM_COLUMNS * bigrams + _N_LEXICON_COLUMNS * (lexicon is not None)
    keys = np.zeros((len(token_words), width), np.int64)
    if bigrams:
        _fill_bigrams(keys, *tokens, bounds, token_words, keys_of_words, table)
    if lexicon is not None:
        _fill_segments(keys, *tokens, joins, lexicon, table)
        _fill_entries(keys, *tokens, bounds, lexicon, table)
    return keys


@kernel
def _fill_bigrams(
    keys: np.ndarray,
    codes: np.ndarray,
    starts: np.ndarray,
    ends: np.ndarray,
    bounds: np.ndarray,
    token_words: np.ndarray,
    keys_of_words: np.ndarray,
    table: np.ndarray,
) -> None:
    """The first columns: the word with the next one, and its shape with both neighbours'."""
    for sentence in range(len(bounds) - 1):
        first, end = bounds[sentence], bounds[sentence + 1]
        if first == end:
            continue
        # Capitals say little in a headline that has nothing else.
        has_lower_case = False
        for position in range(starts[first], ends[end - 1]):
            if table[codes[position]] >> KIND_SHIFT == LOWER:
                has_lower_case = True
                break
        left_shape = 0
        word, shape = keys_of_words[token_words[first], _WORD], keys_of_words[token_words[first], _SHAPE]
        for token in range(first, end):
            right, right_shape = 0, 0
            if token + 1 < end:
                right = keys_of_words[token_words[token + 1], _WORD]
                right_shape = keys_of_words[token_words[token + 1], _SHAPE]
            keys[token, _BIGRAM] = mix(mix(_seed(11), word), right)
            if shape:
                keys[token, _SHAPES] = mix(mix(mix(_seed(12 + has_lower_case), shape), left_shape), right_shape)
            left_shape, word, shape = shape, right, right_shape


@kernel
def _fill_segments(
    keys: np.ndarray,
    codes: np.ndarray,
    starts: np.ndarray,
    ends: np.ndarray,
    joins: np.ndarray,
    lexicon: np.ndarray,
    table: np.ndarray,
) -> None:
    """The token's place in jieba's word, with that word and with its tag."""
    base = keys.shape[1] - _N_LEXICON_COLUMNS
    edges = np.append(np.flatnonzero(~joins), len(joins))
    segments = string_keys(codes, starts[edges[:-1]], ends[edges[1:] - 1], table, FOLDED)
    for segment, tag in enumerate(look_up(lexicon, segments)):
        first, end = edges[segment], edges[segment + 1]
        kind = mix(mix(_seed(20), 0 if tag == PREFIX else tag), min(end - first, _LONGEST_COUNTED))
        for token in range(first, end):
            place = (token == first) + 2 * (token == end - 1)
            keys[token, base + _SEGMENT] = mix(_seed(21 + place), segments[segment])
            keys[token, base + _SEGMENT_TAG] = mix(kind, place)


@kernel
def _fill_entries(
    keys: np.ndarray,
    codes: np.ndarray,
    starts: np.ndarray,
    ends: np.ndarray,
    bounds: np.ndarray,
    lexicon: np.ndarray,
    table: np.ndarray,
) -> None:
    """The token's place in entries of several tokens. Of those that overlap, the first and then the longest counts.

    All candidates grow by a token and are looked up together, which lets their cache misses overlap.
    """
    base, count = keys.shape[1] - _N_LEXICON_COLUMNS, len(starts)
    firsts, prefixes = np.arange(count), string_keys(codes, starts, ends, table, FOLDED)
    last_of, kind_of = np.zeros(count, np.int64), np.zeros(count, np.int64)
    is_edge, length = np.zeros(count + 1, np.bool_), 1
    is_edge[bounds] = True
    while count:
        for i in range(count):
            last = firsts[i] + length
            prefixes[i] = 0 if is_edge[last] else extend(prefixes[i], codes, starts[last], ends[last], table, FOLDED)
        tags, count, length = look_up(lexicon, prefixes[:count]), 0, length + 1
        for i, tag in enumerate(tags):
            first = firsts[i]
            if tag > PREFIX:
                last_of[first], kind_of[first] = first + length - 1, mix(tag, min(length, _LONGEST_COUNTED))
                keys[last_of[first], base + _ENTRY_END] = mix(_seed(30), kind_of[first])
            firsts[count], prefixes[count] = first, prefixes[i]
            count += tag != 0
    covered = 0
    for first in range(len(starts)):
        for token in range(max(first, covered), last_of[first]):
            keys[token, base + _ENTRY_ON] = mix(_seed(31 + (token > first)), kind_of[first])
        covered = max(covered, last_of[first])
