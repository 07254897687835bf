"""Spelling tokens out for a hub model's tokenizer, and finding each token among the pieces that it makes."""

from collections.abc import Sequence
from itertools import chain, pairwise
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from sknlp.numeric.ragged import bounds_of, lengths
from sknlp.text.documents import Documents
from sknlp.text.folding import DIGIT, KIND_SHIFT, LOWER, character_table, fold
from sknlp.text.strings import Strings, space_out

if TYPE_CHECKING:
    from tokenizers import Tokenizer

# All of a passage's hidden states are in memory at once.
_TOKENS_PER_PASSAGE = 10_000


class Passage(NamedTuple):
    """Tokens that a model reads together."""

    tokens: tuple[str, ...]
    spaced: bytes | None = None  # for each token, whether a space stands before it, if that is known


class Pieces(NamedTuple):
    """A passage as a model reads it. Token `i` overlaps `ids[starts[i]:ends[i]]`, which may be empty."""

    ids: list[int]
    starts: np.ndarray
    ends: np.ndarray


def document_bounds(documents: Documents) -> np.ndarray:
    """The bounds of the documents among the tokens, with a very long one parted between its sentences."""
    bounds, sentence_starts = documents.token_bounds, documents.sentence_bounds[:-1]
    document_starts = np.repeat(bounds[:-1], np.diff(documents.document_bounds))
    parts = (sentence_starts - document_starts) // _TOKENS_PER_PASSAGE
    return np.union1d(bounds, sentence_starts[1:][np.diff(parts) > 0])


def passages_of(documents: Documents, bounds: np.ndarray) -> list[Passage]:
    """A passage for each run of tokens between `bounds`."""
    rows, spaced = documents.tokens.to_rows(bounds), documents.spaced
    if spaced is None:
        return [Passage(tuple(row)) for row in rows]
    spaced = spaced | _continues_word(documents.tokens)
    # Like a token list, a passage starts with a space wherever it stands.
    return [
        Passage(tuple(row), b"\1" + spaced[start + 1 : end].tobytes())
        for row, (start, end) in zip(rows, pairwise(bounds.tolist()), strict=True)
    ]


def _continues_word(tokens: Strings) -> np.ndarray:
    """Where a letter follows a letter or a digit a digit, as in text cut by character. One piece would cover both."""
    firsts, lasts = (
        character_table()[tokens.codes[at]] >> KIND_SHIFT for at in (tokens.starts[1:], tokens.ends[:-1] - 1)
    )
    continues = np.zeros(len(tokens.starts), np.bool_)
    continues[1:] = ((firsts == DIGIT) & (lasts == DIGIT)) | (np.minimum(firsts, lasts) >= LOWER)
    return continues


def encodable(text: str) -> str:
    """`text` without lone surrogates, which tokenizers refuse."""
    return text.encode(errors="replace").decode()


def align(tokenizer: "Tokenizer", passages: Sequence[Passage], *, recase: bool = True) -> list[Pieces]:
    """The pieces of each passage. With `recase`, capitals take title case where that makes fewer pieces."""
    # Special tokens include the unknown piece, and none of them stands for text.
    special = {id_ for id_, token in tokenizer.get_added_tokens_decoder().items() if token.special}

    def cost(form: str) -> tuple[bool, int]:
        ids = tokenizer.encode(" " + form, add_special_tokens=False).ids
        return not special.isdisjoint(ids), len(ids)

    def spell(word: str) -> str:
        folded = fold(word)
        if folded != word and cost(word)[0]:
            return min(word, folded, key=cost)
        if recase and word.isupper():
            return min(word, word.title(), key=cost)
        return word

    words = set(chain.from_iterable(passage.tokens for passage in passages))
    spelling = {word: spell(encodable(word)) for word in words}
    return [_pieces(tokenizer, [spelling[word] for word in tokens], spaced) for tokens, spaced in passages]


def _pieces(tokenizer: "Tokenizer", tokens: list[str], spaced: bytes | None) -> Pieces:
    if spaced is None:
        parts = space_out(tokens)
    else:
        parts = [" " * has_space + token for has_space, token in zip(spaced, tokens, strict=False)]
    token_ends = bounds_of(lengths(parts))[1:]
    token_starts = token_ends - lengths(tokens)
    encoding = tokenizer.encode("".join(parts), add_special_tokens=False)
    piece_starts, piece_ends = np.array(encoding.offsets, np.int64).reshape(-1, 2).T
    starts = piece_ends.searchsorted(token_starts, "right")
    ends = np.where(token_starts < token_ends, piece_starts.searchsorted(token_ends, "left"), 0)
    return Pieces(encoding.ids, starts, np.maximum(starts, ends))
