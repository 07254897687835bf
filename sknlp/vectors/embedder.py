"""What a transformer needs of pretrained vectors, static and contextual alike."""

from typing import NamedTuple, Protocol

import numpy as np

from sknlp.base.threads import for_parts
from sknlp.numeric.ragged import sum_rows
from sknlp.text.documents import Documents
from sknlp.text.folding import is_punctuation
from sknlp.text.strings import Strings

_WORDS_PER_PART = 1024


class TokenVectors(NamedTuple):
    """Rows of float32 or float16, which are zero where there is no vector."""

    rows: np.ndarray  # for each token if the embedder is contextual, else for each of `Documents.distinct`
    sentences: np.ndarray | None = None  # the encoder's own embedding of each sentence


class Embedder(Protocol):
    @property
    def vector_size(self) -> int: ...

    @property
    def is_contextual(self) -> bool: ...

    def embed(self, documents: Documents, *, fold_digits: bool = False, sentences: bool = False) -> TokenVectors:
        """The vectors of the tokens, and of the `sentences` if they are wanted and the embedder has any.

        With `fold_digits`, a word without a vector is tried with zeros for its digits.
        """

    def sentence_means(self, documents: Documents, needs_a_word: bool = False) -> np.ndarray:
        """For each sentence, the float32 mean of the tokens that have a vector, or zeros if none has.

        With `needs_a_word`, also zeros if only punctuation has one.
        """


def embed_words(embedder: Embedder, words: Strings) -> np.ndarray:
    """A static embedder's row for each word, with digits folded where that finds one."""
    if len(words.starts) <= _WORDS_PER_PART:
        return embedder.embed(Documents.of_words(words), fold_digits=True).rows
    rows = np.empty((len(words.starts), embedder.vector_size), np.float32)

    def fill(first: int) -> None:
        part = slice(first, first + _WORDS_PER_PART)
        rows[part] = embed_words(embedder, Strings(words.codes, words.starts[part], words.ends[part]))

    for_parts(fill, range(0, len(rows), _WORDS_PER_PART))
    return rows


def mean_of_known(
    table: np.ndarray, is_known: np.ndarray, rows: np.ndarray, bounds: np.ndarray, words: Strings | None
) -> np.ndarray:
    """For each run of `rows`, the mean of those rows of `table` that are known.

    Given the table's `words`, a run gets zeros if those are all punctuation.
    """
    counted = np.flatnonzero(is_known[rows])
    rows, bounds = rows[counted], counted.searchsorted(bounds)
    means = sum_rows(table, rows, bounds, 1.0)
    if words is not None:
        words_before = np.append(0, np.cumsum(~is_punctuation(words.codes[words.starts])[rows]))
        means[np.diff(words_before[bounds]) == 0] = 0
    return means
