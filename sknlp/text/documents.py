"""The container that carries tokens from raw text, or from token lists, to the features."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sknlp.text.strings import Strings, lay_out


@dataclass(eq=False)
class Documents:
    """Tokens in sentences in documents, as flat arrays.

    Token lists are the simple case: each list is a document of one sentence, and the gaps are not known.
    """

    tokens: Strings
    sentence_bounds: np.ndarray  # among the tokens
    document_bounds: np.ndarray  # among the sentences
    gaps: np.ndarray | None = None  # for each token, the kind of gap before it
    # Where each token stands in its own text.
    starts: np.ndarray | None = None
    ends: np.ndarray | None = None

    @classmethod
    def of_sentences(cls, tokens: Strings, bounds: np.ndarray) -> "Documents":
        return cls(tokens, bounds, np.arange(len(bounds)))

    @classmethod
    def of_token_lists(cls, sentences: Sequence[Sequence[str]]) -> "Documents":
        return cls.of_sentences(*lay_out(sentences))

    def __len__(self) -> int:
        return len(self.document_bounds) - 1

    @property
    def token_bounds(self) -> np.ndarray:
        """The bounds of the documents among the tokens."""
        return self.sentence_bounds[self.document_bounds]

    @cached_property
    def distinct(self) -> tuple[Strings, np.ndarray]:
        """The distinct words, and which of them each token is."""
        return self.tokens.distinct()

    @property
    def spaced(self) -> np.ndarray | None:
        """For each token, whether a space stood before it; None for token lists."""
        if self.starts is None or self.ends is None:
            return None
        return self.starts != np.append(0, self.ends[:-1])
