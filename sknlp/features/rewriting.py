"""The same sentences in other casings, and cut into scraps, so that a tagger learns to read those too."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cache

import numpy as np

from sknlp.features import templates
from sknlp.features.batch import FeatureBatch
from sknlp.numeric.hashing import look_up
from sknlp.numeric.ragged import expand
from sknlp.text.documents import Documents
from sknlp.text.folding import KIND_SHIFT, LOWER, character_table, encode
from sknlp.text.strings import Strings

# The share of training batches that each casing gets.
_SHARES = {"lower": 0.2, "upper": 0.1, "title": 0.06}
# Where this share of sentences has no capital, capitals mean something, and lower case needs no teaching.
_OFTEN_LOWER = 0.2
# With fewer tokens of letters than this, as in Chinese, case matters too little to pay for.
_LEAST_CASED = 0.05
# A cased encoder reads lower case otherwise. So many tokens of that teach a tagger enough.
_MOST_TOKENS_ENCODED_ANEW = 60_000
# They get this part of the usual share, since more costs accuracy on ordinary text.
_IF_ENCODED_ANEW = 0.5
# Latin, Greek, Cyrillic and Armenian lie below this code point, and full-width Latin is folded to them.
_CASED_CODES = 0x2000


@cache
def _case_tables() -> tuple[np.ndarray, np.ndarray]:
    characters = list(map(chr, range(_CASED_CODES)))
    lower, upper = ([case(c) if len(case(c)) == 1 else c for c in characters] for case in (str.lower, str.upper))
    return encode("".join(lower)), encode("".join(upper))


def _recase(words: Strings, casing: str) -> Strings:
    words = words.packed()
    lower, upper = _case_tables()
    cased = np.flatnonzero(words.codes < _CASED_CODES)
    raised = {"lower": cased[:0], "upper": cased, "title": np.intersect1d(cased, words.starts)}[casing]
    words.codes[cased] = lower[words.codes[cased]]
    words.codes[raised] = upper[words.codes[raised]]
    return words


def _has_enough_letters(words: Strings, token_words: np.ndarray) -> bool:
    is_cased = np.zeros(len(words.starts), np.bool_)
    filled = words.starts < words.ends
    is_cased[filled] = character_table()[words.codes[words.starts[filled]]] >> KIND_SHIFT >= LOWER
    return int(np.count_nonzero(is_cased[token_words])) > _LEAST_CASED * len(token_words)


def recased_keys(
    words: Strings, token_words: np.ndarray, bounds: np.ndarray
) -> Iterator[tuple[str, Strings, np.ndarray, np.ndarray]]:
    """For each casing: its name, the words in it, and the only keys that change: their shapes, alone and in context."""
    for casing in _SHARES if _has_enough_letters(words, token_words) else ():
        recased = _recase(words, casing)
        yield casing, recased, *templates.shape_keys(recased, token_words, bounds)


def recased_batches(batch: FeatureBatch, rows: np.ndarray) -> list[tuple[FeatureBatch, float]]:
    """The batch in other casings, each with the share of training that it should get when `rows` are learned."""
    vocabulary = batch.vocabulary
    if not {"case", "shape"} <= set(vocabulary.features):
        return []
    casings = templates.sentence_casings(batch.words, batch.token_words, batch.bounds, character_table())
    is_lower = casings[rows] == templates.ALL_LOWER
    shares = _SHARES | {"lower": _SHARES["lower"] * max(0.0, 1 - is_lower.mean() / _OFTEN_LOWER)}
    variants = []
    for casing, words, of_words, in_context in recased_keys(batch.words, batch.token_words, batch.bounds):
        variant = replace(batch, word_features=batch.word_features.copy())
        variant.word_features[:, templates.SHAPE_COLUMNS] = look_up(vocabulary.word_index, of_words)
        if "bigrams" in vocabulary.features:
            variant.context_features = batch.context_features.copy()
            variant.context_features[:, templates.SHAPES_COLUMN] = look_up(vocabulary.context_index, in_context)
        if vocabulary.vectors is not None and not vocabulary.vectors.is_contextual:
            variant.word_vectors = vocabulary.vectors.embed_words(words)
        elif vocabulary.vectors is not None and casing == "lower" and shares[casing]:
            variant.word_vectors, shares[casing] = _encoded_anew(batch, words), _IF_ENCODED_ANEW * shares[casing]
        variants.append((variant, shares[casing]))
    return variants


def _encoded_anew(batch: FeatureBatch, words: Strings) -> np.ndarray | None:
    """The batch's contextual vectors, with those of some sentences as the encoder reads `words`."""
    encoder, vectors = batch.vocabulary.vectors, batch.word_vectors
    assert encoder is not None and encoder.is_contextual and vectors is not None
    as_written, in_lower_case = encoder.embed(Documents.of_token_lists([["Paris"], ["paris"]])).rows
    if np.allclose(as_written, in_lower_case, atol=1e-3):
        return vectors
    step = len(batch.token_words) // _MOST_TOKENS_ENCODED_ANEW + 1
    tokens, bounds = expand(batch.bounds[:-1:step].copy(), batch.bounds[1::step].copy())
    rows, vectors = batch.token_words[tokens], vectors.copy()
    vectors[rows] = encoder.embed(Documents.of_sentences(words.take(rows), bounds)).rows
    return vectors


def in_scraps(batch: FeatureBatch, cuts: np.ndarray) -> FeatureBatch:
    """The batch with more sentences, which start at the tokens `cuts`."""
    scraps = replace(batch, bounds=np.union1d(batch.bounds, cuts), sentence_vectors=None)
    if {"bigrams", "shape", "case"} <= set(batch.vocabulary.features):
        in_context = templates.shape_keys(batch.words, batch.token_words, scraps.bounds)[1]
        scraps.context_features = batch.context_features.copy()
        scraps.context_features[:, templates.SHAPES_COLUMN] = look_up(batch.vocabulary.context_index, in_context)
        scraps.context_features[cuts[cuts > 0] - 1, templates.BIGRAM_COLUMN] = 0
    return scraps
