"""The keys of each word's own features, and of each token's features in context.

Saved models hold these keys: changing a template changes the model format.
"""

import numpy as np

from sknlp.kernel import kernel
from sknlp.text.dictionary import PREFIX
from sknlp.text.folding import CODE_MASK, HAN, KIND_SHIFT, LOWER, SYMBOL
from sknlp.text.hashing import DIGITS_FOLDED, EMPTY_STRING, FOLDED, extend, mix, slot_of

_LONGEST_AFFIX = 4
_WORD, _SHAPE, _LONG_SHAPE, _TAG, _FIRST_AFFIX = range(5)
_LEFT_BIGRAM, _RIGHT_BIGRAM, _SHAPES, _N_BIGRAM_COLUMNS = range(4)
_SEGMENT, _SEGMENT_TAG, _NEXT_SEGMENT, _ENTRY_ON, _ENTRY_END, _N_LEXICON_COLUMNS = range(6)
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
        if tags:
            key = extend(np.int64(EMPTY_STRING), codes, start, end, table, FOLDED)
            tag = lexicon[slot_of(lexicon, key), 1]
            keys[word, _TAG] = mix(_seed(_TAG), tag) if tag != 0 and tag != PREFIX else 0
        if affixes:
            prefix, suffix = _seed(_FIRST_AFFIX), _seed(_FIRST_AFFIX + 1)
            # A word of one character is its own affix, which ties 市 to 北京市.
            for i in range(min(_LONGEST_AFFIX, end - start - (end - start > 1))):
                prefix = extend(prefix, codes, start + i, start + i + 1, table, DIGITS_FOLDED)
                suffix = extend(suffix, codes, end - i - 1, end - i, table, DIGITS_FOLDED)
                keys[word, _FIRST_AFFIX + 2 * i], keys[word, _FIRST_AFFIX + 2 * i + 1] = prefix, suffix
    return keys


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
        _fill_lexicon(keys, *tokens, bounds, joins, lexicon, table)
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
    """The first columns: the word with each neighbour, and the three shapes."""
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
        left, left_shape = 0, 0
        word, shape = keys_of_words[token_words[first], _WORD], keys_of_words[token_words[first], _SHAPE]
        for token in range(first, end):
            right, right_shape = 0, 0
            if token + 1 < end:
                right = keys_of_words[token_words[token + 1], _WORD]
                right_shape = keys_of_words[token_words[token + 1], _SHAPE]
            keys[token, _LEFT_BIGRAM] = mix(mix(_seed(10), word), left)
            keys[token, _RIGHT_BIGRAM] = mix(mix(_seed(11), word), right)
            if shape:
                keys[token, _SHAPES] = mix(mix(mix(_seed(12 + has_lower_case), shape), left_shape), right_shape)
            left, left_shape, word, shape = word, shape, right, right_shape


@kernel
def _fill_lexicon(
    keys: np.ndarray,
    codes: np.ndarray,
    starts: np.ndarray,
    ends: np.ndarray,
    bounds: np.ndarray,
    joins: np.ndarray,
    lexicon: np.ndarray,
    table: np.ndarray,
) -> None:
    """The last columns: the token's place in jieba's word, and in dictionary entries of several tokens."""
    base = keys.shape[1] - _N_LEXICON_COLUMNS
    for sentence in range(len(bounds) - 1):
        first, end = bounds[sentence], bounds[sentence + 1]
        segment_end, following = end, 0
        for start in range(end - 1, first - 1, -1):
            if joins[start] and start > first:
                continue
            key = extend(np.int64(EMPTY_STRING), codes, starts[start], ends[segment_end - 1], table, FOLDED)
            tag = lexicon[slot_of(lexicon, key), 1]
            kind = mix(mix(_seed(20), 0 if tag == PREFIX else tag), min(segment_end - start, _LONGEST_COUNTED))
            for token in range(start, segment_end):
                place = (token == start) + 2 * (token == segment_end - 1)
                keys[token, base + _SEGMENT] = mix(_seed(21 + place), key)
                keys[token, base + _SEGMENT_TAG] = mix(kind, place)
                keys[token, base + _NEXT_SEGMENT] = mix(_seed(25 + place), following)
            segment_end, following = start, key

        # Of entries that overlap, the one that starts first and then the longest is noted.
        covered = first
        for start in range(first, end):
            key, longest, longest_kind = np.int64(EMPTY_STRING), start, 0
            key = extend(key, codes, starts[start], ends[start], table, FOLDED)
            for token in range(start + 1, end):
                key = extend(key, codes, starts[token], ends[token], table, FOLDED)
                tag = lexicon[slot_of(lexicon, key), 1]
                if tag == 0:
                    break
                if tag != PREFIX:
                    longest, longest_kind = token, mix(tag, min(token - start + 1, _LONGEST_COUNTED))
                    if not keys[token, base + _ENTRY_END]:
                        keys[token, base + _ENTRY_END] = mix(_seed(30), longest_kind)
            for token in range(max(start, covered), longest):
                keys[token, base + _ENTRY_ON] = mix(_seed(31 + (token > start)), longest_kind)
            covered = max(covered, longest)
