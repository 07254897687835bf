"""The ragged container that passes from `WindowFeaturizer` to the networks."""

import operator
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from sknlp.base.inputs import as_rows
from sknlp.base.kernel import kernel, size_of
from sknlp.features.vocabulary import PADDING, Layout, Vocabulary
from sknlp.numeric.hashing import factorize
from sknlp.numeric.ragged import bounds_of, expand, lengths, row_numbers
from sknlp.text.keys import AS_WRITTEN
from sknlp.text.strings import Strings

# In `Windows`, word 0 is unused, since id 0 means "no row", and word 1 pads the sentence edges.
_FIRST_WORD = 2
# Each part of a large input lists the common words again. They are merged whenever so many have piled up.
_MOST_REPEATED_WORDS = 100_000


class Questions(NamedTuple):
    """Aspects whose polarity is asked, in the order of their sentences. Ranges count tokens within a sentence."""

    sentences: np.ndarray
    categories: np.ndarray  # 0 for a term
    starts: np.ndarray  # of the tokens to read
    ends: np.ndarray
    term_starts: np.ndarray  # among those tokens; 0 for a category, which the network locates itself
    term_ends: np.ndarray

    def tokens(self, sentence_bounds: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The tokens that each question reads, in a row, and the questions' bounds among them."""
        firsts = sentence_bounds[self.sentences]
        return expand(firsts + self.starts, firsts + self.ends)

    def of_sentences(self, sentences: np.ndarray) -> tuple["Questions", np.ndarray]:
        """The questions on some sentences, which are numbered anew; and which of all the questions they are."""
        chosen, bounds = expand(self.sentences.searchsorted(sentences), self.sentences.searchsorted(sentences + 1))
        return Questions(row_numbers(bounds).astype(np.int64), *(column[chosen] for column in self[1:])), chosen


@dataclass(slots=True, eq=False)
class Windows:
    """Some tokens as the encoder reads them: in one line, with padding around each sentence.

    Each distinct word is listed once.
    """

    starts: np.ndarray  # where in the line each token's window starts; never 0
    line_words: np.ndarray  # for each place in the line, its row of the two word arrays
    line_features: np.ndarray  # and its context features
    word_features: np.ndarray
    word_vectors: np.ndarray | None
    bounds: np.ndarray
    questions: "Questions | None" = None

    def __len__(self) -> int:
        return len(self.bounds) - 1

    def places(self, window_size: int) -> np.ndarray:
        """Each token's window, as places in the line."""
        return self.starts[:, None] + np.arange(window_size, dtype=np.int32)

    def convert_to_tensors(self, _: str) -> "Windows":
        """skorch's hook for batches of its users' own types. The modules read these arrays as they are."""
        return self


@dataclass(slots=True, eq=False, repr=False)
class FeatureBatch(Sequence):
    """The features of many sentences, flat. Item `i` shows the word ids in sentence `i`'s windows."""

    vocabulary: Vocabulary
    form: str  # of the rows: "texts", "tokens", or a "table" whose cells were taken for tokens
    bounds: np.ndarray
    token_words: np.ndarray  # each token's row in the three word arrays
    context_features: np.ndarray
    joins: np.ndarray | None  # whether a token continues a word; None when n-grams are off
    words: Strings
    word_features: np.ndarray
    word_vectors: np.ndarray | None
    sentence_vectors: np.ndarray | None = None  # a contextual encoder's own embedding of each sentence

    def __len__(self) -> int:
        return len(self.bounds) - 1

    @property
    def layout(self) -> Layout:
        return self.vocabulary.layout

    def __repr__(self) -> str:
        return f"<FeatureBatch of {len(self)} sentences, {self.bounds[-1]} tokens>"

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice) or np.ndim(index):
            return self.select(np.arange(len(self))[index])
        number = range(len(self))[index]
        windows = self.windows(np.array([number]))
        words = windows.line_words[windows.places(self.layout.window_size)]
        item = windows.word_features[words, 0].view(SentenceFeatures)
        item.batch, item.number = self, number
        return item

    def select(self, sentences: np.ndarray) -> "FeatureBatch":
        tokens, bounds = expand(self.bounds[sentences], self.bounds[sentences + 1])
        return replace(
            self,
            bounds=bounds,
            token_words=self.token_words[tokens],
            context_features=self.context_features[tokens],
            joins=None if self.joins is None else self.joins[tokens],
            sentence_vectors=None if self.sentence_vectors is None else self.sentence_vectors[sentences],
        )

    def windows(self, sentences: np.ndarray, start: int = 0, stop: int = 2**62) -> Windows:
        """The windows of the given sentences, limited to the batch's tokens `start:stop`."""
        starts, line_words, line_features, words, word_features, bounds = _windows(
            self.token_words,
            self.word_features,
            self.context_features,
            self.bounds,
            sentences,
            self.layout.window_size,
            start,
            stop,
        )
        vectors = None
        if self.word_vectors is not None:
            vectors = np.zeros((len(word_features), self.layout.vector_size), self.word_vectors.dtype)
            self.word_vectors.take(words, 0, vectors[_FIRST_WORD:], mode="clip")
            vectors = vectors.astype(np.float32, copy=False)
        return Windows(starts, line_words, line_features, word_features, vectors, bounds)


@size_of.register
def _size_of_batch(batch: FeatureBatch) -> float:
    return max(len(batch) + len(batch.token_words), len(batch.words.codes))


class SentenceFeatures(np.ndarray):
    """One sentence's `(n_tokens, window_size)` word ids, which remember the batch that they came from."""

    batch: FeatureBatch | None = None
    number: int

    def __reduce__(self) -> Any:
        if self.batch is None:
            return np.asarray(self).__reduce__()
        return operator.getitem, (self.batch, self.number)


def as_batch(X: Any, name: str = "X") -> FeatureBatch:
    """`X` as one batch; scikit-learn's indexing turns a batch into a list of its items."""
    if isinstance(X, FeatureBatch):
        return X
    items = as_rows(X, name)
    if not items or any(getattr(item, "batch", None) is None for item in items):
        raise ValueError(
            f"{name} must be the output of a WindowFeaturizer, got {items[:1]!r:.60}. "
            "Put the two steps in a Pipeline, as make_ner_pipeline and make_sentiment_pipeline do."
        )
    batches = list({id(item.batch): item.batch for item in items}.values())
    firsts = dict(zip(map(id, batches), bounds_of(lengths(batches)).tolist(), strict=False))
    whole = batches[0]
    if len(batches) > 1:
        whole = concatenate(batches, capacity=sum(len(batch.token_words) for batch in batches))
    return whole.select(np.array([firsts[id(item.batch)] + item.number for item in items]))


def concatenate(parts: Iterable[FeatureBatch], capacity: int, merge_words: bool = True) -> FeatureBatch:
    """Join batches of at most `capacity` tokens in all, holding the tokens of one part at a time."""
    parts = iter(parts)
    first = next(parts)
    token_words, joins = np.empty(capacity, np.int32), np.empty(capacity, np.bool_)
    contexts = np.empty((capacity, first.context_features.shape[1]), np.int32)
    sizes, words, features, vectors, sentence_vectors = [], [], [], [], []
    token_count = word_count = merged_tokens = 0
    for part in chain([first], parts):
        if part.layout != first.layout:
            raise ValueError("X mixes the outputs of differently fitted WindowFeaturizers.")
        tokens = slice(token_count, token_count + len(part.token_words))
        token_words[tokens], contexts[tokens] = part.token_words + word_count, part.context_features
        joins[tokens] = False if part.joins is None else part.joins
        token_count, word_count = tokens.stop, word_count + len(part.word_features)
        sizes.append(np.diff(part.bounds))
        words.append(part.words)
        features.append(part.word_features)
        if part.word_vectors is not None:
            vectors.append(part.word_vectors)
        if part.sentence_vectors is not None:
            sentence_vectors.append(part.sentence_vectors)
        # Equal words may have different contextual vectors; without vectors they can share a row.
        if merge_words and not vectors and word_count > 2 * len(features[0]) + _MOST_REPEATED_WORDS:
            merged_tokens, word_count = token_count, _merge(words, features, token_words[merged_tokens:token_count])
    if merge_words and not vectors:
        _merge(words, features, token_words[merged_tokens:token_count])
    return replace(
        first,
        bounds=bounds_of(np.concatenate(sizes)),
        token_words=token_words[:token_count],
        context_features=contexts[:token_count],
        joins=None if first.joins is None else joins[:token_count],
        words=Strings.concatenate(words),
        word_features=np.concatenate(features),
        word_vectors=np.concatenate(vectors) if vectors else None,
        sentence_vectors=np.concatenate(sentence_vectors) if sentence_vectors else None,
    )


def _merge(words: list[Strings], features: list[np.ndarray], token_words: np.ndarray) -> int:
    """In place, make each list one entry with each word once, and count them. Words merged before keep their rows."""
    all_words = Strings.concatenate(words)
    numbers, firsts = factorize(all_words.keys(AS_WRITTEN))
    words[:], features[:] = [all_words.take(firsts).packed()], [np.concatenate(features)[firsts]]
    token_words[:] = numbers[token_words]
    return len(firsts)


@kernel
def _windows(
    token_words: np.ndarray,
    word_features: np.ndarray,
    context_features: np.ndarray,
    batch_bounds: np.ndarray,
    sentences: np.ndarray,
    window_size: int,
    start: int,
    stop: int,
) -> tuple[np.ndarray, ...]:
    bounds = np.zeros(len(sentences) + 1, np.int64)
    for i, sentence in enumerate(sentences):
        length = min(batch_bounds[sentence + 1], stop) - max(batch_bounds[sentence], start)
        bounds[i + 1] = bounds[i] + max(length, 0)
    reach = window_size // 2
    capacity = 1 + bounds[-1] + (len(sentences) + 2) * reach
    starts, line_words = np.empty(bounds[-1], np.int32), np.full(capacity, PADDING, np.int32)
    line_features = np.zeros((capacity, context_features.shape[1]), np.int32)
    number_of, words = np.zeros(len(word_features), np.int32), np.empty(capacity, np.int64)
    word_count, length = 0, 1
    for i, sentence in enumerate(sentences):
        if bounds[i] == bounds[i + 1]:
            continue
        first, end = batch_bounds[sentence], batch_bounds[sentence + 1]
        shift = length + reach - max(first, start)
        # Where `start` or `stop` cuts a sentence, the tokens beyond the cut take the place of the padding.
        for token in range(max(first, start - reach), min(end, stop + reach)):
            source, place = np.uint64(token), np.uint64(token + shift)
            word = np.uint64(token_words[source])
            if not number_of[word]:
                number_of[word], words[word_count] = _FIRST_WORD + word_count, word
                word_count += 1
            line_words[place] = number_of[word]
            for column in range(line_features.shape[1]):
                line_features[place, column] = context_features[source, column]
        for token in range(bounds[i], bounds[i + 1]):
            starts[np.uint64(token)] = length + token - bounds[i]
        length += bounds[i + 1] - bounds[i] + reach
    features = np.zeros((_FIRST_WORD + word_count, word_features.shape[1]), np.int32)
    features[PADDING, 0] = PADDING
    for i in range(word_count):
        for column in range(word_features.shape[1]):
            features[_FIRST_WORD + i, column] = word_features[np.uint64(words[i]), column]
    return starts, line_words[: length + reach], line_features[: length + reach], words[:word_count], features, bounds
