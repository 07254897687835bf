"""Token features for the window networks."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple, Self

import numpy as np

from sknlp.base.inputs import as_rows, column_of, holds_texts, is_table, refuse, words_of
from sknlp.base.kernel import may_run_plain
from sknlp.base.parameters import COUNT, Rule, check_parameters
from sknlp.base.state import Array, Shapes, public, whole_fit
from sknlp.base.threads import map_parts
from sknlp.features import cutting, templates
from sknlp.features.base import TextTransformer
from sknlp.features.batch import FeatureBatch, Vocabulary, concatenate
from sknlp.features.rewriting import recased_keys
from sknlp.numeric.hashing import count_keys, look_up
from sknlp.numeric.ragged import bounds_of, even_blocks, lengths
from sknlp.text.documents import Documents, Join
from sknlp.text.folding import character_table, has_han
from sknlp.text.strings import Strings, merge
from sknlp.text.tokenizer import JiebaTokenizer, loaded_copy
from sknlp.vectors import resolve

_FOR_TOKENS = ("shape", "case", "affixes", "bigrams", "gaps", "lexicon", "sentence", "ngrams")
_FOR_TEXTS = ("ngrams", "embedding")
_ALL = (*_FOR_TOKENS, "embedding")
# Tokens, or characters of raw text, that are featurized together.
_PART_SIZE, _MOST_UNMERGED_PARTS = 30_000, 32
_RULES = {
    "window_size": Rule("an odd positive integer", lambda v: COUNT.accepts(v) and v % 2 == 1),
    "features": Rule(
        f"a tuple of names from {_ALL}",
        lambda v: isinstance(v, tuple | list) and all(name in _ALL for name in v),
    ).or_else("auto"),
}


class _Analysis(NamedTuple):
    """Some sentences with their features as keys, before any vocabulary is applied."""

    documents: Documents
    word_keys: np.ndarray
    context_keys: np.ndarray
    joins: np.ndarray


@public
class WindowFeaturizer(TextTransformer, auto_wrap_output_keys=None):  # type: ignore[call-arg]
    """Turn token lists or raw texts into windows of word features.

    Raw text is read less its markup: by word, or by character in Chinese and other scripts without spaces. A token
    may be a tuple, such as `("Oslo", "PROPN", "bold")`: the word, and then your own features of it.

    Parameters
    ----------
    window_size : int, default=5
        Tokens in each window, the centre one included. Odd.
    vectors : WordVectors, ContextualVectors, KeyedVectors or path, default=None
        Pretrained vectors, kept frozen.
    tokenizer : JiebaTokenizer, default=None
        Segments words for the `"lexicon"` and `"ngrams"` features. Its dictionaries are the lexicon. If it has none
        of its own, `"ngrams"` without `"lexicon"` takes the longest word in jieba's at each place, which is faster.
    features : "auto" or tuple of str, default="auto"
        What to use besides the folded word itself: any of `"shape"`, `"case"` (how the sentence is capitalised;
        a tagger then also learns from recased sentences), `"affixes"`, `"bigrams"`, `"gaps"` (what stood between
        tokens, in an `EntityRecognizer`), `"lexicon"`, `"sentence"` (the mean of the sentence's tokens),
        `"ngrams"` and `"embedding"` (a contextual encoder's own embedding of the text). `"auto"` takes the last two
        when fitted on raw texts, and all but the last on tokens. Only `WindowClassifier` reads those two.
    column : str or list of str, default=None
        Where `X` is a pandas or polars DataFrame, the name of the column to read, or of several texts to join.

    Attributes
    ----------
    features_ : tuple of str
        The features in use.
    n_own_features_ : int
        How many features follow the word in each token.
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
        *,
        column: str | list[str] | None = None,
    ) -> None:
        self.window_size = window_size
        self.vectors = vectors
        self.tokenizer = tokenizer
        self.features = features
        self.column = column

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn the vocabulary of `X`, a list of token lists or of texts."""
        self._fit(*_as_input(X, self.column))
        return self

    def fit_transform(self, X: Any, y: Any = None) -> FeatureBatch:
        X, form = _as_input(X, self.column)
        analyses = self._fit(X, form)
        parts = (self._look_up(analysis, form, len(analyses) == 1) for analysis in analyses)
        return self._with_vectors(X, concatenate(parts) if len(analyses) > 1 else next(parts))

    @may_run_plain
    def transform(self, X: Any) -> FeatureBatch:
        """One item for each row of `X`: its `(n_tokens, window_size)` word ids, tied to all its features."""
        self._check_fitted()
        X, form = _as_input(X, self.column)
        ranges = _ranges(X)
        join = self._join_into_words if self.unit_ == "word" else None

        def featurize(range_: tuple[int, int]) -> FeatureBatch:
            return self._look_up(self._analyse(self._part(X, range_, form, join)), form, len(ranges) == 1)

        if len(ranges) == 1:
            return self._with_vectors(X, featurize(ranges[0]))
        # Listing a word once for all parts pays where each word costs a vector, or the parts are very many.
        merge_words = self.vectors_ is not None or len(ranges) > _MOST_UNMERGED_PARTS
        return self._with_vectors(X, concatenate(map_parts(featurize, ranges), merge_words))

    def set_output(self, *, transform: str | None = None) -> Self:
        """Does nothing: ragged output has no DataFrame form. It lets `Pipeline.set_output` through."""
        return self

    def corpus_joins(self, pieces: Strings) -> np.ndarray:
        """For each piece that `scan` made of raw text, whether the training tokens would join it to the one before."""
        tokenizer = self.tokenizer_ if self.unit_ == "word" else None
        return cutting.join_like_corpus(pieces, self._vocabulary.word_index, tokenizer, self.segmenter_)

    @whole_fit
    def _fit(self, X: list | Documents, form: str) -> list[_Analysis]:
        check_parameters(self, _RULES)
        if not len(X):
            raise ValueError("X is empty: WindowFeaturizer needs at least one sentence to fit.")
        from_text = form == "texts"
        self.cuts_finely_ = True
        parts = [self._part(X, range_, form) for range_ in _ranges(X)]
        self.n_own_features_ = max(part.n_own_features for part in parts)
        self.tokenizer_ = loaded_copy(self.tokenizer)
        self.vectors_ = resolve(self.vectors)
        self.unit_ = cutting.unit_of(parts)
        self.unnatural_token_ = None if from_text else cutting.unnatural_token(parts[0].tokens)
        self.segmenter_ = cutting.fit_segmenter(parts, self.tokenizer_) if self.unit_ == "word" else None

        wanted = (_FOR_TEXTS if from_text else _FOR_TOKENS) if self.features == "auto" else self.features
        is_possible = {
            "lexicon": self.tokenizer_.can_match(any(has_han(part.tokens.codes, character_table()) for part in parts)),
            "gaps": parts[0].gaps is not None,
            "embedding": self.vectors_ is not None and self.vectors_.is_contextual,
        }
        self.features_ = tuple(name for name in wanted if is_possible.get(name, True))
        self.takes_longest_words_ = not (self.tokenizer_.has_own_words() or "lexicon" in self.features_)
        analyses = list(map(self._analyse, parts))
        self._learn_keys(analyses)
        return analyses

    def _learn_keys(self, analyses: Sequence[_Analysis]) -> None:
        of_words = [analysis.word_keys.ravel() for analysis in analyses]
        in_context = [analysis.context_keys.ravel() for analysis in analyses]
        for documents, *_ in analyses if {"case", "shape"} <= set(self.features_) else ():
            for *_, shapes, shapes_in_context in recased_keys(*documents.distinct, documents.sentence_bounds):
                of_words.append(shapes.ravel())
                in_context += [shapes_in_context] * ("bigrams" in self.features_)
        self.word_keys_ = count_keys(np.concatenate(of_words))[0]
        keys, counts = count_keys(np.concatenate(in_context))
        self.context_keys_ = keys[counts > 1]
        self._derived["vocabulary"] = vocabulary = self._new_vocabulary(int(self.window_size))
        self.layout_ = vocabulary.layout._asdict()

    def _new_vocabulary(self, window_size: int) -> Vocabulary:
        return Vocabulary(
            self.features_, self.word_keys_, self.context_keys_, window_size, self.vectors_, self.n_own_features_
        )

    @property
    def _vocabulary(self) -> Vocabulary:
        if "vocabulary" not in self._derived:
            self._derived["vocabulary"] = self._new_vocabulary(self.layout_["window_size"])
        return self._derived["vocabulary"]

    def _shapes(self) -> Shapes:
        keys = Array((None,), np.int64)
        return {
            "word_keys_": keys,
            "context_keys_": keys,
            "layout_": {
                name: Array((), np.integer, size, size) for name, size in self._vocabulary.layout_fields.items()
            },
            **({} if self.segmenter_ is None else {"segmenter_": Array((cutting.N_WEIGHTS,), np.float32)}),
        }

    def knows(self, words: Strings) -> np.ndarray:
        """Whether each word occurred in training."""
        return np.isin(templates.vocabulary_word_keys(words), self.word_keys_)

    def _part(self, X: list | Documents, range_: tuple[int, int], form: str, join: Join | None = None) -> Documents:
        if isinstance(X, Documents):
            return X.sentences(*range_)
        rows = X[slice(*range_)]
        try:
            if form == "texts":
                return Documents.of_texts(rows, self.cuts_finely_, join)
            return Documents.of_token_lists(rows)
        except TypeError:
            refuse(words_of(X))
        except ValueError:
            words_of(X)  # Its error counts the rows of all parts.
            raise

    def _join_into_words(self, pieces: Strings, bounds: np.ndarray) -> tuple[Strings, np.ndarray]:
        return merge(pieces, bounds, self.corpus_joins(pieces))

    def _analyse(self, documents: Documents) -> _Analysis:
        tokens, features = documents.tokens, self.features_
        if documents.n_own_features != self.n_own_features_:
            if len(tokens.starts):
                raise ValueError(
                    f"This featurizer takes tokens of a word and {self.n_own_features_} feature(s) of your own, but "
                    f"X has {documents.n_own_features}. Give every token as in training; raw text has no such features."
                )
            documents = replace(documents, own_features=np.zeros((0, self.n_own_features_), np.int64))
        words, token_words = documents.distinct
        chinese, is_lexical = has_han(tokens.codes, character_table()), "lexicon" in features
        # Tokens that are whole words need no segmenting.
        if self.unit_ == "word" or not (is_lexical or "ngrams" in features):
            joins = np.zeros(len(token_words), np.bool_)
        elif chinese and self.takes_longest_words_:
            joins = self.tokenizer_.longest_matches(tokens)
        else:
            joins = self.tokenizer_.word_joins(tokens, chinese)
        lexicon = self.tokenizer_.lexicon(chinese) if is_lexical else None
        word_keys = templates.word_keys(words, features, lexicon, chinese)
        context_keys = templates.context_keys(documents, features, word_keys, joins, lexicon)
        return _Analysis(documents, word_keys, context_keys, joins)

    def _look_up(self, analysis: _Analysis, form: str, is_whole: bool) -> FeatureBatch:
        vocabulary, (words, token_words), keys = self._vocabulary, analysis.documents.distinct, analysis.context_keys
        return FeatureBatch(
            vocabulary,
            form,
            analysis.documents.sentence_bounds,
            token_words,
            look_up(vocabulary.context_index, keys) if keys.size else np.empty(keys.shape, np.int32),
            analysis.joins if "ngrams" in self.features_ else None,
            words if is_whole else words.packed(),
            look_up(vocabulary.word_index, analysis.word_keys),
            None,
        )

    def _with_vectors(self, X: list | Documents, batch: FeatureBatch) -> FeatureBatch:
        if self.vectors_ is None:
            return batch
        if not self.vectors_.is_contextual:
            batch.word_vectors = self.vectors_.embed_words(batch.words)
            return batch
        # Every token has a vector of its own, and so counts as a distinct word.
        batch.words, batch.word_features = batch.words.take(batch.token_words), batch.word_features[batch.token_words]
        batch.token_words = np.arange(len(batch.token_words), dtype=np.int32)
        documents = X if isinstance(X, Documents) else Documents.of_sentences(batch.words, batch.bounds)
        if batch.form == "texts" and isinstance(X, list):
            documents.texts = Documents.of_texts(X, self.cuts_finely_).texts
        embedded = self.vectors_.embed(documents, sentences="embedding" in self.features_)
        batch.word_vectors, batch.sentence_vectors = embedded
        return batch


def _as_input(X: Any, column: str | list[str] | None) -> tuple[list | Documents, str]:
    """The rows, and their form."""
    if isinstance(X, Documents):
        return X, "tokens"
    rows = as_rows(column_of(X, column))
    return rows, "texts" if rows and holds_texts(rows) else "table" if is_table(X) else "tokens"


def _ranges(X: list | Documents) -> list[tuple[int, int]]:
    """Runs of rows or sentences, which bound the working memory and can go to several threads."""
    if isinstance(X, Documents):
        return even_blocks(X.sentence_bounds, _PART_SIZE) or [(0, 0)]
    return even_blocks(bounds_of(lengths(X)), _PART_SIZE) if len(X) > 1 else [(0, len(X))]
