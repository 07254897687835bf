"""What passes from `WindowFeaturizer` to the networks: a ragged batch, and the vocabulary of its feature ids."""

import operator
import zlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from sknlp.base.inputs import as_rows
from sknlp.base.kernel import kernel, size_of
from sknlp.numeric.hashing import build_index, factorize
from sknlp.numeric.ragged import bounds_of, expand, lengths, row_numbers
from sknlp.text.strings import AS_WRITTEN, Strings
from sknlp.vectors import Embedder

# Feature ids that every vocabulary starts with.
UNKNOWN, PADDING, _FIRST_ID = range(3)

# A sentence's mean is shorter than a token's embedding, and would learn too slowly beside it.
MEAN_SCALE = 3.5

# In `Windows`, word 0 is unused, since id 0 means "no row", and word 1 pads the sentence edges.
_FIRST_WORD = 2
# Each part of a large input lists the common words again. They are merged whenever so many have piled up.
_MOST_REPEATED_WORDS = 100_000


class Layout(NamedTuple):
    """What a network must know of a fitted featurizer."""

    window_size: int
    sentence_mean: int
    n_word_features: int
    n_context_features: int
    vector_size: int
    checksum: int

    @classmethod
    def of(cls, layout: "Layout | Mapping[str, int]") -> "Layout":
        return cls(**layout) if isinstance(layout, Mapping) else layout

    @property
    def has_contexts(self) -> bool:
        return self.n_context_features > _FIRST_ID


@dataclass(eq=False)
class Vocabulary:
    """The feature keys that a featurizer saw in training, and their ids."""

    features: tuple[str, ...]
    word_keys: np.ndarray
    context_keys: np.ndarray
    window_size: int
    vectors: Embedder | None
    n_own_features: int = 0

    @cached_property
    def layout(self) -> Layout:
        return Layout(
            self.window_size,
            int("sentence" in self.features),
            len(self.word_keys) + _FIRST_ID,
            len(self.context_keys) + _FIRST_ID,
            0 if self.vectors is None else self.vectors.vector_size,
            zlib.crc32(self.context_keys.data, zlib.crc32(self.word_keys.data)),
        )

    @cached_property
    def layout_fields(self) -> dict[str, int]:
        return self.layout._asdict()

    @cached_property
    def has_only_words(self) -> bool:
        """Whether a word's one feature is the word itself."""
        return {"shape", "affixes", "lexicon"}.isdisjoint(self.features)

    @cached_property
    def word_index(self) -> np.ndarray:
        return build_index(self.word_keys, np.arange(len(self.word_keys)) + _FIRST_ID)

    @cached_property
    def context_index(self) -> np.ndarray:
        return build_index(self.context_keys, np.arange(len(self.context_keys)) + _FIRST_ID)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if not name.endswith("_index")}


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
    questions: Questions | None = None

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

    def windows(self, sentences: np.ndarray) -> Windows:
        """The windows of the given sentences."""
        starts, line_words, line_features, words, word_features, bounds = _windows(
            self.token_words, self.word_features, self.context_features, self.bounds, sentences, self.layout.window_size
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
    whole = concatenate(batches) if len(batches) > 1 else batches[0]
    return whole.select(np.array([firsts[id(item.batch)] + item.number for item in items]))


def concatenate(parts: Iterable[FeatureBatch], merge_words: bool = True) -> FeatureBatch:
    """Join batches, holding the tokens of one part at a time."""
    parts = iter(parts)
    first = next(parts)
    # These grow in place, where joining lists of arrays would need twice the memory.
    token_words, contexts, joins = bytearray(), bytearray(), bytearray()
    sizes, words, features, vectors, sentence_vectors = [], [], [], [], []
    token_count = word_count = merged_tokens = 0
    for part in chain([first], parts):
        if part.layout != first.layout:
            raise ValueError("X mixes the outputs of differently fitted WindowFeaturizers.")
        token_words += (part.token_words + word_count).data
        contexts += part.context_features.data
        joins += bytes(len(part.token_words)) if part.joins is None else part.joins.data
        token_count, word_count = token_count + len(part.token_words), word_count + len(part.word_features)
        sizes.append(np.diff(part.bounds))
        words.append(part.words)
        features.append(part.word_features)
        if part.word_vectors is not None:
            vectors.append(part.word_vectors)
        if part.sentence_vectors is not None:
            sentence_vectors.append(part.sentence_vectors)
        # Equal words may have different contextual vectors; without vectors they can share a row.
        if merge_words and not vectors and word_count > 2 * len(features[0]) + _MOST_REPEATED_WORDS:
            word_count = _merge(words, features, np.frombuffer(token_words, np.int32)[merged_tokens:])
            merged_tokens = token_count
    if merge_words and not vectors:
        _merge(words, features, np.frombuffer(token_words, np.int32)[merged_tokens:])
    return replace(
        first,
        bounds=bounds_of(np.concatenate(sizes)),
        token_words=np.frombuffer(token_words, np.int32),
        context_features=np.frombuffer(contexts, np.int32).reshape(token_count, first.context_features.shape[1]),
        joins=None if first.joins is None else np.frombuffer(joins, np.bool_),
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
) -> tuple[np.ndarray, ...]:
    bounds, reach = np.zeros(len(sentences) + 1, np.int64), window_size // 2
    for i, sentence in enumerate(sentences):
        bounds[i + 1] = bounds[i] + batch_bounds[sentence + 1] - batch_bounds[sentence]
    capacity = 1 + bounds[-1] + (len(sentences) + 2) * reach
    starts, line_words = np.empty(bounds[-1], np.int32), np.full(capacity, PADDING, np.int32)
    line_features = np.zeros((capacity, context_features.shape[1]), np.int32)
    number_of, words = np.zeros(len(word_features), np.int32), np.empty(capacity, np.int64)
    word_count, length = 0, 1
    for i, sentence in enumerate(sentences):
        size = bounds[i + 1] - bounds[i]
        for step in range(size):
            source, place = np.uint64(batch_bounds[sentence] + step), np.uint64(length + reach + step)
            word = np.uint64(token_words[source])
            if not number_of[word]:
                number_of[word], words[word_count] = _FIRST_WORD + word_count, word
                word_count += 1
            line_words[place], starts[np.uint64(bounds[i] + step)] = number_of[word], length + step
            for column in range(line_features.shape[1]):
                line_features[place, column] = context_features[source, column]
        length += size + reach if size else 0
    features = np.zeros((_FIRST_WORD + word_count, word_features.shape[1]), np.int32)
    features[PADDING, 0] = PADDING
    for i in range(word_count):
        for column in range(word_features.shape[1]):
            features[_FIRST_WORD + i, column] = word_features[np.uint64(words[i]), column]
    return starts, line_words[: length + reach], line_features[: length + reach], words[:word_count], features, bounds
