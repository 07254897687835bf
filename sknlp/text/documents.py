"""The container that carries tokens from raw text, or from token lists, to the features."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import chain
from numbers import Integral
from typing import NamedTuple

import numpy as np

from sknlp.base.inputs import words_of
from sknlp.text.plain import STEPS_FOR_CLASSES, PlainTexts
from sknlp.text.scanning import scan_codes
from sknlp.text.strings import AS_WRITTEN, Strings, lay_out

Join = Callable[[Strings, np.ndarray], tuple[Strings, np.ndarray]]


class Source(NamedTuple):
    """Raw texts joined by line breaks."""

    codes: np.ndarray
    offsets: np.ndarray  # where each text starts, and then one past the end
    addresses: np.ndarray  # the starts and the ends of URLs and e-mail addresses


@dataclass(eq=False)
class Documents:
    """Tokens in sentences in documents, as flat arrays.

    Token lists are the simple case: each list is a document of one sentence, and the gaps are not known.
    """

    tokens: Strings
    sentence_bounds: np.ndarray  # among the tokens
    document_bounds: np.ndarray  # among the sentences
    gaps: np.ndarray | None = None  # for each token, the kind of gap before it
    # Where each token stands in the source. A comma that stands in for a gap has no width there.
    starts: np.ndarray | None = None
    ends: np.ndarray | None = None
    source: Source | None = None
    texts: Sequence[str] | None = None  # one for each sentence, if an encoder is to read them as they are
    own_features: np.ndarray | None = None  # for each token, a key for each of the user's own features of it
    _distinct: tuple[Strings, np.ndarray] | None = field(default=None, init=False)

    @classmethod
    def of_sentences(cls, tokens: Strings, bounds: np.ndarray) -> "Documents":
        return cls(tokens, bounds, np.arange(len(bounds)))

    @classmethod
    def of_texts(cls, texts: Sequence[str], finely: bool, join: Join | None = None) -> "Documents":
        """Texts to classify, less their layout, each as one sentence. `join` makes tokens of what `scan` gives."""
        plain = PlainTexts.of(texts, STEPS_FOR_CLASSES)
        pieces = scan_codes(plain.codes, plain.offsets, finely)
        documents = cls.of_sentences(*(join(*pieces) if join else pieces))
        # Before format 3, encoders were given the tokens spaced out.
        documents.texts = plain.texts if finely else None
        return documents

    @classmethod
    def of_token_lists(cls, sentences: Sequence[Sequence]) -> "Documents":
        """A token is a word, or a tuple of a word and the user's own features."""
        words = words_of(sentences)
        documents = cls.of_sentences(*lay_out(words))
        if words is not sentences:
            features = list(zip(*chain.from_iterable(sentences), strict=True))[1:]
            documents.own_features = np.column_stack(list(map(feature_keys, features))) if features else None
        return documents

    @classmethod
    def of_words(cls, words: Strings) -> "Documents":
        """One sentence of words that each count as distinct."""
        documents = cls.of_sentences(words, np.array([0, len(words.starts)]))
        documents._distinct = words, np.arange(len(words.starts), dtype=np.int32)
        return documents

    def __len__(self) -> int:
        return len(self.document_bounds) - 1

    @property
    def n_own_features(self) -> int:
        return 0 if self.own_features is None else self.own_features.shape[1]

    @property
    def token_bounds(self) -> np.ndarray:
        """The bounds of the documents among the tokens."""
        return self.sentence_bounds[self.document_bounds]

    @property
    def distinct(self) -> tuple[Strings, np.ndarray]:
        """The distinct words, and which of them each token is."""
        self._distinct = self._distinct or self.tokens.distinct()
        return self._distinct

    @property
    def spaced(self) -> np.ndarray | None:
        """For each token, whether a space stood before it; None for token lists."""
        if self.starts is None or self.ends is None:
            return None
        return self.starts != np.append(0, self.ends[:-1])

    def sentences(self, first: int, last: int) -> "Documents":
        """Some of the sentences, with their gaps, each as a document of its own."""
        if last - first == len(self.sentence_bounds) - 1:
            return self
        bounds = self.sentence_bounds[first : last + 1]
        chosen = slice(bounds[0], bounds[-1])
        starts, ends = self.tokens.starts[chosen], self.tokens.ends[chosen]
        low, high = (starts[0], ends[-1]) if len(starts) else (0, 0)
        part = Documents.of_sentences(
            Strings(self.tokens.codes[low:high], starts - low, ends - low), bounds - bounds[0]
        )
        part.gaps = None if self.gaps is None else self.gaps[chosen]
        part.own_features = None if self.own_features is None else self.own_features[chosen]
        return part


def feature_keys(values: Sequence) -> np.ndarray:
    """A key for each value of one of the user's features. A value is a name, so `1` and `"1"` are one."""
    for kind in set(map(type, values)):
        if not issubclass(kind, str | Integral | np.bool_ | None):
            example = next(value for value in values if type(value) is kind)
            raise ValueError(
                f"A token's feature is {example!r:.60}, but a string, a whole number, a flag or None is expected. "
                "Put measurements into a few bins."
            )
    return Strings.of(list(map(str, values))).keys(AS_WRITTEN)
