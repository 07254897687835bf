"""Token features for the window networks."""

import zlib
from collections.abc import Iterable
from itertools import chain
from typing import Any, NamedTuple, Self

import numpy as np

from sknlp.base.inputs import as_rows, holds_texts
from sknlp.base.parameters import COUNT, Rule, check_parameters
from sknlp.base.state import public, whole_fit
from sknlp.features import templates
from sknlp.features.base import TextTransformer
from sknlp.features.batch import PADDING, FeatureBatch, Layout, concatenate
from sknlp.features.cutting import join_like_corpus
from sknlp.numeric.hashing import build_index, count_keys, look_up
from sknlp.numeric.ragged import expand, lengths
from sknlp.text.dictionary import name_profiles
from sknlp.text.documents import Documents
from sknlp.text.folding import HAN, KIND_SHIFT, character_table, has_han
from sknlp.text.strings import Strings, lay_out, merge, scan, tokenize
from sknlp.text.tokenizer import JiebaTokenizer, loaded_copy
from sknlp.vectors import resolve

_FOR_TOKENS = ("shape", "affixes", "bigrams", "lexicon", "sentence", "ngrams")
_FOR_TEXTS = ("ngrams",)
_RULES = {
    "window_size": Rule("an odd positive integer", lambda v: COUNT.accepts(v) and v % 2 == 1),
    "features": Rule(
        f"a tuple of names from {_FOR_TOKENS}",
        lambda v: isinstance(v, tuple | list) and all(name in _FOR_TOKENS for name in v),
    ).or_else("auto"),
}


class _Chunk(NamedTuple):
    """Some sentences with their features as keys, before any vocabulary is applied."""

    bounds: np.ndarray
    words: Strings
    token_words: np.ndarray
    word_keys: np.ndarray
    context_keys: np.ndarray
    joins: np.ndarray


@public
class WindowFeaturizer(TextTransformer, auto_wrap_output_keys=None):  # type: ignore[call-arg]
    """Turn token lists or raw texts into windows of word features.

    Raw Chinese is read by character, and other raw text by word.

    Parameters
    ----------
    window_size : int, default=5
        Tokens in each window, the centre one included. Odd.
    vectors : WordVectors, ContextualVectors, KeyedVectors or path, default=None
        Pretrained vectors, kept frozen.
    tokenizer : JiebaTokenizer, default=None
        Segments words for the `"lexicon"` and `"ngrams"` features. Its dictionaries are the lexicon.
    features : "auto" or tuple of str, default="auto"
        What to use besides the folded word itself: any of `"shape"`, `"affixes"`, `"bigrams"`,
        `"lexicon"`, `"sentence"` (the mean of the sentence's tokens) and `"ngrams"`. `"auto"` takes all of
        them when fitted on token lists, and only n-grams when fitted on raw texts. Only `WindowClassifier`
        reads n-grams.

    Attributes
    ----------
    features_ : tuple of str
        The features in use.
    tokenizer_ : JiebaTokenizer
        A copy that holds the contents of its dictionaries.
    vectors_ : WordVectors, ContextualVectors or None

    Examples
    --------
    >>> WindowFeaturizer(window_size=3).fit_transform([["to", "Paris"], ["Paris"]])[0].shape
    (2, 3)
    """

    def __init__(
        self,
        window_size: int = 5,
        vectors: Any = None,
        tokenizer: JiebaTokenizer | None = None,
        features: str | tuple[str, ...] = "auto",
    ) -> None:
        self.window_size = window_size
        self.vectors = vectors
        self.tokenizer = tokenizer
        self.features = features

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn the vocabulary of `X`, a list of token lists or of texts."""
        self._fit(as_rows(X))
        return self

    def fit_transform(self, X: Any, y: Any = None) -> FeatureBatch:
        rows = as_rows(X)
        return self._assemble(rows, self._fit(rows), holds_texts(rows))

    def transform(self, X: Any) -> FeatureBatch:
        """One item for each row of `X`: its `(n_tokens, window_size)` word ids, tied to all its features."""
        self._check_fitted()
        rows = as_rows(X)
        from_text = holds_texts(rows) and bool(rows)
        cut = self._cut if self.unit_ == "word" else scan
        analysed = map(self._analyse, tokenize(rows, cut if from_text else lay_out))
        return self._assemble(rows, analysed, from_text)

    def set_output(self, *, transform: str | None = None) -> Self:
        """Does nothing: ragged output has no DataFrame form. It lets `Pipeline.set_output` through."""
        return self

    @whole_fit
    def _fit(self, rows: list) -> list[_Chunk]:
        check_parameters(self, _RULES)
        if not rows:
            raise ValueError("X is empty: WindowFeaturizer needs at least one sentence to fit.")
        from_text = holds_texts(rows)
        tokenized = list(tokenize(rows, scan if from_text else lay_out))
        self.tokenizer_ = loaded_copy(self.tokenizer)
        self.vectors_ = resolve(self.vectors)
        self.unit_ = _unit([tokens for tokens, _ in tokenized])
        wanted = (_FOR_TEXTS if from_text else _FOR_TOKENS) if self.features == "auto" else self.features
        matches = self.tokenizer_.can_match(any(has_han(part.codes, character_table()) for part, _ in tokenized))
        self.features_ = tuple(name for name in wanted if matches or name != "lexicon")
        if self.features == "auto" and from_text and self.vectors_ is not None and self.vectors_.is_contextual:
            self.features_ += ("embedding",)

        analysed = list(map(self._analyse, tokenized))
        self.word_keys_ = count_keys(np.concatenate([chunk.word_keys.ravel() for chunk in analysed]))[0]
        keys, counts = count_keys(np.concatenate([chunk.context_keys.ravel() for chunk in analysed]))
        self.context_keys_ = keys[counts > 1]
        self.layout_ = (
            int(self.window_size),
            int("sentence" in self.features_),
            len(self.word_keys_) + PADDING + 1,
            len(self.context_keys_) + PADDING + 1,
            0 if self.vectors_ is None else self.vectors_.vector_size,
            zlib.crc32(self.context_keys_.data, zlib.crc32(self.word_keys_.data)),
        )
        return analysed

    def _cut(self, texts: list[str]) -> tuple[Strings, np.ndarray]:
        """Like `scan`, but as the training tokens were cut."""
        pieces, bounds = scan(texts)
        if self.unit_ == "character":
            positions, piece_bounds = expand(pieces.starts, pieces.ends)
            return Strings(pieces.codes, positions, positions + 1), piece_bounds[bounds]
        segment_joins = np.zeros(len(pieces.starts), np.bool_)
        if self.unit_ == "word":
            segment_joins = self.tokenizer_.word_joins(pieces, has_han(pieces.codes, character_table()))
        vocabulary = self._derive("indexes", self._indexes)[0]
        return merge(pieces, bounds, join_like_corpus(pieces, segment_joins, vocabulary))

    def _analyse(self, tokenized: tuple[Strings, np.ndarray]) -> _Chunk:
        tokens, bounds = tokenized
        table, features = character_table(), self.features_
        lexical = "lexicon" in features
        words, token_words = tokens.distinct()
        chinese = has_han(tokens.codes, table)
        # Tokens that are whole words need no segmenting.
        if self.unit_ != "word" and (lexical or "ngrams" in features):
            joins = self.tokenizer_.word_joins(tokens, chinese)
        else:
            joins = np.zeros(len(token_words), np.bool_)
        lexicon = self.tokenizer_.lexicon(chinese and lexical)
        word_keys = templates.word_keys(*words, "shape" in features, "affixes" in features, lexical, lexicon, table)
        if lexical and chinese:
            templates.fill_name_profiles(word_keys, *words, name_profiles(), table)
        context_keys = templates.context_keys(
            tokens, bounds, token_words, word_keys, joins, "bigrams" in features, lexicon if lexical else None, table
        )
        return _Chunk(bounds, words, token_words, word_keys, context_keys, joins)

    def _indexes(self) -> list[np.ndarray]:
        vocabularies = self.word_keys_, self.context_keys_
        return [build_index(keys, np.arange(len(keys)) + PADDING + 1) for keys in vocabularies]

    def _assemble(self, rows: list, analysed: Iterable[_Chunk], from_text: bool) -> FeatureBatch:
        word_index, context_index = self._derive("indexes", self._indexes)
        parts = (
            FeatureBatch(
                Layout(*self.layout_),
                from_text,
                chunk.bounds,
                chunk.token_words,
                look_up(context_index, chunk.context_keys),
                chunk.joins if "ngrams" in self.features_ else None,
                chunk.words,
                look_up(word_index, chunk.word_keys),
                None,
            )
            for chunk in analysed
        )
        batch = next(parts)
        if len(batch) < len(rows):
            batch = concatenate(chain([batch], parts), capacity=int(lengths(rows).sum()))
        if self.vectors_ is not None:
            documents = Documents.of_sentences(batch.words.take(batch.token_words), batch.bounds)
            if self.vectors_.is_contextual:
                # Every token has a vector of its own, and so counts as a distinct word.
                batch.words, batch.word_features = documents.tokens, batch.word_features[batch.token_words]
                batch.token_words = np.arange(len(batch.token_words), dtype=np.int32)
            else:
                documents.distinct = batch.words, batch.token_words
            embedded = self.vectors_.embed(documents, fold_digits=True, sentences="embedding" in self.features_)
            batch.word_vectors, batch.sentence_vectors = embedded
        return batch


def _unit(parts: list[Strings]) -> str:
    """How the training sentences were cut, so that raw text can be cut alike."""
    sizes = np.concatenate([part.ends - part.starts for part in parts])
    firsts = np.concatenate([part.codes[part.starts[part.starts < part.ends]] for part in parts])
    chinese_sizes = sizes[sizes > 0][character_table()[firsts] >> KIND_SHIFT == HAN]
    if 10 * np.count_nonzero(chinese_sizes > 1) > len(chinese_sizes):
        return "word"
    return "character" if sizes.max(initial=0) == 1 else "mixed"
