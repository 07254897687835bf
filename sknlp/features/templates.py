"""The keys of each word's own features, and of each token's features in context.

Saved models hold these keys: changing a template changes the model format, while adding one under a new seed does not.
"""

from collections.abc import Collection

import numpy as np

from sknlp.base.kernel import kernel
from sknlp.numeric.hashing import EMPTY_STRING, look_up, mix
from sknlp.numeric.ragged import run_bounds
from sknlp.text.dictionary import PREFIX, name_profiles
from sknlp.text.documents import Documents
from sknlp.text.folding import CODE_MASK, DIGIT, HAN, KIND_SHIFT, LOWER, SYMBOL, UPPER, character_table
from sknlp.text.strings import DIGITS_FOLDED, FOLDED, Strings, extend, string_keys, vocabulary_keys

# Each template's seed. One that is followed by a gap takes the numbers after it too, for its variants.
_WORD_SEED, _SHAPE_SEED, _LONG_SHAPE_SEED, _TAG_SEED, _PREFIX_SEED, _SUFFIX_SEED = range(6)
_BIGRAM_SEED = 11
_SHAPES_SEED = 12  # plus the sentence's casing
_GAP_SEED = 19
_SEGMENT_TAG_SEED = 20
_SEGMENT_SEED = 21  # plus the place in the segment
_ENTRY_END_SEED, _ENTRY_START_SEED, _ENTRY_INSIDE_SEED = 30, 31, 32
_PROFILE_SEED = 40  # plus the profile
_OWN_SEED = 100  # plus the feature's place in the tuple

# The columns of a word's keys. Name profiles come last.
_WORD, _SHAPE, _LONG_SHAPE, _TAG, _FIRST_AFFIX = range(5)
SHAPE_COLUMNS = slice(_SHAPE, _LONG_SHAPE + 1)
# The first columns of a token's keys, and the last.
BIGRAM_COLUMN, SHAPES_COLUMN, _N_BIGRAM_COLUMNS = range(3)
_SEGMENT, _SEGMENT_TAG, _ENTRY_ON, _ENTRY_END, _N_LEXICON_COLUMNS = range(5)

# How a sentence is written. Capitals say little in a headline that has nothing else.
NO_LOWER, MIXED, ALL_LOWER, TITLED = range(4)
_LONGEST_AFFIX = 4
_LONGEST_COUNTED = 5
_N_PROFILES, _N_MEAN_PROFILES = 8, 5


@kernel
def _seed(template: int) -> int:
    """Where a template's keys start, so that no two templates share one."""
    return mix(np.int64(EMPTY_STRING), np.int64(template + 1) << 32)


@kernel
def word_key(codes: np.ndarray, start: int, end: int, table: np.ndarray) -> int:
    return extend(_seed(_WORD_SEED), codes, start, end, table, DIGITS_FOLDED)


def vocabulary_word_keys(words: Strings) -> np.ndarray:
    """`word_key` for very many words, without the compiler."""
    entries = character_table()[words.codes]
    codes = np.where(entries >> KIND_SHIFT == DIGIT, ord("0"), entries & CODE_MASK)
    return vocabulary_keys(codes, words.starts, words.ends, _seed(_WORD_SEED))


@kernel
def shapes_of(codes: np.ndarray, start: int, end: int, table: np.ndarray) -> tuple[int, int]:
    """The keys of a word's kinds of character: with each run of one kind as one, and with short runs counted."""
    short, long, previous, run = _seed(_SHAPE_SEED), _seed(_LONG_SHAPE_SEED), np.int64(-1), 0
    for position in range(start, end):
        entry = np.int64(table[codes[np.uint64(position)]])
        kind = entry if entry >> KIND_SHIFT == SYMBOL else entry & ~CODE_MASK
        if kind != previous:
            short, previous, run = mix(short, kind), kind, 0
        run += 1
        if run < _LONGEST_COUNTED:
            long = mix(long, kind)
    return short, long


def word_keys(words: Strings, features: Collection[str], lexicon: np.ndarray | None, chinese: bool) -> np.ndarray:
    """For each word: itself with digits folded, two shapes, its dictionary tag, its affixes and its name profiles."""
    table, n_profiles = character_table(), _N_PROFILES * (lexicon is not None)
    keys = _spelling_keys(*words, "shape" in features, "affixes" in features, n_profiles, table)
    if lexicon is not None:
        _fill_tags(keys, words, lexicon, table)
        if chinese:
            _fill_name_profiles(keys, words, name_profiles(), table)
    return keys


@kernel
def _spelling_keys(
    codes: np.ndarray,
    starts: np.ndarray,
    ends: np.ndarray,
    shapes: bool,
    affixes: bool,
    n_spare: int,
    table: np.ndarray,
) -> np.ndarray:
    keys = np.zeros((len(starts), _FIRST_AFFIX + 2 * _LONGEST_AFFIX * affixes + n_spare), np.int64)
    for word in range(len(starts)):
        start, end = starts[word], ends[word]
        keys[word, _WORD] = word_key(codes, start, end, table)
        if shapes:
            keys[word, _SHAPE], keys[word, _LONG_SHAPE] = shapes_of(codes, start, end, table)
        if affixes:
            prefix, suffix = _seed(_PREFIX_SEED), _seed(_SUFFIX_SEED)
            # A word of one character is its own affix, which ties 市 to 北京市.
            for i in range(min(_LONGEST_AFFIX, end - start - (end - start > 1))):
                prefix = extend(prefix, codes, start + i, start + i + 1, table, DIGITS_FOLDED)
                suffix = extend(suffix, codes, end - i - 1, end - i, table, DIGITS_FOLDED)
                keys[word, _FIRST_AFFIX + 2 * i], keys[word, _FIRST_AFFIX + 2 * i + 1] = prefix, suffix
    return keys


@kernel
def _fill_tags(keys: np.ndarray, words: Strings, lexicon: np.ndarray, table: np.ndarray) -> None:
    codes, starts, ends = words
    for word, tag in enumerate(look_up(lexicon, string_keys(codes, starts, ends, table, FOLDED))):
        keys[word, _TAG] = mix(_seed(_TAG_SEED), tag) if tag > PREFIX else 0


@kernel
def _fill_name_profiles(keys: np.ndarray, words: Strings, profiles: np.ndarray, table: np.ndarray) -> None:
    """How name-like each Chinese word's characters are, in coarse steps: all of them, its first, and its last."""
    codes, starts, ends = words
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
            key = mix(mix(_seed(_PROFILE_SEED + profile), level), end - start > 1)
            keys[word, keys.shape[1] - _N_PROFILES + profile] = key


def context_keys(
    documents: Documents,
    features: Collection[str],
    keys_of_words: np.ndarray,
    joins: np.ndarray,
    lexicon: np.ndarray | None,
) -> np.ndarray:
    """For each token: its bigram and the shapes around it, the gap before it, and its places in dictionary words."""
    (words, token_words), bounds, table = documents.distinct, documents.sentence_bounds, character_table()
    n_bigram_columns, has_gaps = _N_BIGRAM_COLUMNS * ("bigrams" in features), "gaps" in features
    width = n_bigram_columns + has_gaps + _N_LEXICON_COLUMNS * (lexicon is not None)
    keys = np.zeros((len(token_words), width), np.int64)
    if n_bigram_columns:
        _fill_bigrams(keys, words, token_words, bounds, keys_of_words, "case" in features, table)
    if has_gaps and documents.gaps is not None:
        _fill_gaps(keys, n_bigram_columns, documents.gaps)
    if lexicon is not None:
        _fill_segments(keys, documents.tokens, joins, lexicon, table)
        _fill_entries(keys, documents.tokens, bounds, lexicon, table)
    return keys if documents.own_features is None else np.hstack([keys, own_keys(documents.own_features)])


@kernel
def own_keys(values: np.ndarray) -> np.ndarray:
    """The keys of the user's own features, from those of their values. They come after a token's other keys."""
    keys = np.empty_like(values)
    for token in range(len(values)):
        for column in range(values.shape[1]):
            keys[token, column] = mix(_seed(_OWN_SEED + column), values[token, column])
    return keys


def shape_keys(words: Strings, token_words: np.ndarray, bounds: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The keys that depend on case: each word's `SHAPE_COLUMNS`, and each token's `SHAPES_COLUMN`."""
    of_words = _spelling_keys(*words, True, False, 0, character_table())
    in_context = np.zeros((len(token_words), _N_BIGRAM_COLUMNS), np.int64)
    _fill_bigrams(in_context, words, token_words, bounds, of_words, True, character_table())
    return of_words[:, SHAPE_COLUMNS].copy(), in_context[:, SHAPES_COLUMN].copy()


@kernel
def sentence_casings(words: Strings, token_words: np.ndarray, bounds: np.ndarray, table: np.ndarray) -> np.ndarray:
    codes, starts, ends = words
    has_lower, has_upper, starts_lower = 1, 2, 4
    marks = np.zeros(len(starts), np.int8)
    for word in range(len(starts)):
        for position in range(starts[word], ends[word]):
            kind = table[codes[np.uint64(position)]] >> KIND_SHIFT
            is_lower = kind == LOWER
            marks[word] |= has_lower * is_lower + has_upper * (kind == UPPER)
            marks[word] |= starts_lower * (is_lower and position == starts[word])
    casings = np.empty(len(bounds) - 1, np.int8)
    for sentence in range(len(casings)):
        seen = 0
        for token in range(bounds[sentence], bounds[sentence + 1]):
            seen |= marks[np.uint32(token_words[np.uint64(token)])]
        if not seen & has_lower:
            casings[sentence] = NO_LOWER
        else:
            casings[sentence] = ALL_LOWER if not seen & has_upper else MIXED if seen & starts_lower else TITLED
    return casings


@kernel
def _fill_bigrams(
    keys: np.ndarray,
    words: Strings,
    token_words: np.ndarray,
    bounds: np.ndarray,
    keys_of_words: np.ndarray,
    tells_all_casings: bool,
    table: np.ndarray,
) -> None:
    """The word with the next one, and its shape with both neighbours' and with the sentence's casing."""
    casings, bigram_seed = sentence_casings(words, token_words, bounds, table), _seed(_BIGRAM_SEED)
    for sentence in range(len(bounds) - 1):
        first, end = np.uint64(bounds[sentence]), np.uint64(bounds[sentence + 1])
        if first == end:
            continue
        shapes_seed = _seed(_SHAPES_SEED + (casings[sentence] if tells_all_casings else min(casings[sentence], MIXED)))
        left_shape = 0
        word, shape = keys_of_words[token_words[first], _WORD], keys_of_words[token_words[first], _SHAPE]
        for token in range(first, end):
            right, right_shape = 0, 0
            if token + np.uint64(1) < end:
                following = np.uint32(token_words[token + np.uint64(1)])
                right, right_shape = keys_of_words[following, _WORD], keys_of_words[following, _SHAPE]
            keys[token, BIGRAM_COLUMN] = mix(mix(bigram_seed, word), right)
            if shape:
                keys[token, SHAPES_COLUMN] = mix(mix(mix(shapes_seed, shape), left_shape), right_shape)
            left_shape, word, shape = shape, right, right_shape


@kernel
def _fill_gaps(keys: np.ndarray, column: int, gaps: np.ndarray) -> None:
    for token in range(len(gaps)):
        if gaps[token]:
            keys[token, column] = mix(_seed(_GAP_SEED), gaps[token])


@kernel
def _fill_segments(
    keys: np.ndarray, tokens: Strings, joins: np.ndarray, lexicon: np.ndarray, table: np.ndarray
) -> None:
    """The token's place in jieba's word, with that word and with its tag."""
    codes, starts, ends = tokens
    base = keys.shape[1] - _N_LEXICON_COLUMNS
    edges = run_bounds(joins)
    segments = string_keys(codes, starts[edges[:-1]], ends[edges[1:] - 1], table, FOLDED)
    for segment, tag in enumerate(look_up(lexicon, segments)):
        first, end = edges[segment], edges[segment + 1]
        kind = mix(mix(_seed(_SEGMENT_TAG_SEED), 0 if tag == PREFIX else tag), min(end - first, _LONGEST_COUNTED))
        for token in range(first, end):
            place = (token == first) + 2 * (token == end - 1)
            keys[token, base + _SEGMENT] = mix(_seed(_SEGMENT_SEED + place), segments[segment])
            keys[token, base + _SEGMENT_TAG] = mix(kind, place)


@kernel
def _fill_entries(
    keys: np.ndarray, tokens: Strings, bounds: np.ndarray, lexicon: np.ndarray, table: np.ndarray
) -> None:
    """The token's place in entries of several tokens. Of those that overlap, the first and then the longest counts.

    All candidates grow by a token and are looked up together, which lets their cache misses overlap.
    """
    codes, starts, ends = tokens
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
                keys[last_of[first], base + _ENTRY_END] = mix(_seed(_ENTRY_END_SEED), kind_of[first])
            firsts[count], prefixes[count] = first, prefixes[i]
            count += tag != 0
    covered = 0
    for first in range(len(starts)):
        for token in range(max(first, covered), last_of[first]):
            seed = _seed(_ENTRY_INSIDE_SEED if token > first else _ENTRY_START_SEED)
            keys[token, base + _ENTRY_ON] = mix(seed, kind_of[first])
        covered = max(covered, last_of[first])
