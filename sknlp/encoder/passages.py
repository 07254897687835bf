"""What a hub model reads: tokens spelled out and found again among its pieces, and groups that bound the memory."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache, partial
from itertools import accumulate, pairwise, repeat, starmap
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from sknlp.base.progress import Advance, progress
from sknlp.numeric.ragged import blocks, bounds_of, lengths
from sknlp.text.documents import Documents
from sknlp.text.folding import DIGIT, LOWER, fold
from sknlp.text.scanning import scan_kinds
from sknlp.text.strings import Strings, space_out

if TYPE_CHECKING:
    from tokenizers import Tokenizer

# All of a passage's hidden states are in memory at once.
_TOKENS_PER_PASSAGE = 10_000

# Enough to fill batches with sequences of one length; the hidden states of so many take about 200 MB.
_SIZE_OF_GROUP = 40_000


class Passage(NamedTuple):
    """Tokens that a model reads together."""

    tokens: tuple[str, ...]
    spaced: bytes | None = None  # for each token, whether a space stands before it, if that is known
    text: str | None = None  # what the tokens were cut from, if the model is to read exactly that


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
    if documents.texts is not None:
        return [Passage(tuple(row), text=text) for row, text in zip(rows, documents.texts, strict=True)]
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
    firsts, lasts = (scan_kinds()[tokens.codes[at]] for at in (tokens.starts[1:], tokens.ends[:-1] - 1))
    continues = np.zeros(len(tokens.starts), np.bool_)
    are_single = np.maximum((tokens.ends - tokens.starts)[1:], (tokens.ends - tokens.starts)[:-1]) == 1
    continues[1:] = are_single & (((firsts == DIGIT) & (lasts == DIGIT)) | (np.minimum(firsts, lasts) >= LOWER))
    return continues


def encodable(text: str) -> str:
    """`text` without lone surrogates, which tokenizers refuse."""
    return text.encode(errors="replace").decode()


def align(
    tokenizer: "Tokenizer", passages: Sequence[Passage], *, recase: bool = True, opening: str = ""
) -> list[Pieces]:
    """The pieces of each passage. A text to classify is read as it is, after the `opening`.

    For tagging, a word that the tokenizer lacks is tried folded. With `recase`, capitals take title case where that
    makes fewer pieces: any in token lists, but in raw text only those of a headline.
    """
    # Special tokens include the unknown piece, and none of them stands for text.
    special = {id_ for id_, token in tokenizer.get_added_tokens_decoder().items() if token.special}

    def cost(form: str) -> tuple[bool, int]:
        ids = tokenizer.encode(" " + form, add_special_tokens=False).ids
        return not special.isdisjoint(ids), len(ids)

    @cache
    def spell(word: str, may_recase: bool) -> str:
        word = encodable(word)
        folded = fold(word)
        if folded != word and cost(word)[0]:
            return min(word, folded, key=cost)
        return min(word, word.title(), key=cost) if recase and may_recase and word.isupper() else word

    def pieces(tokens: Sequence[str], spaced: bytes | None, text: str | None) -> Pieces:
        if text is not None:
            return _pieces(tokenizer, encodable(opening + text), _ends_in(text, tokens) + len(opening), lengths(tokens))
        spelled = list(map(spell, tokens, repeat(True) if spaced is None else _in_headline(tokens)))
        if spaced is None:
            parts = space_out(spelled)
        else:
            parts = [" " * has + word for has, word in zip(spaced, spelled, strict=False)]
        return _pieces(tokenizer, "".join(parts), bounds_of(lengths(parts))[1:], lengths(spelled))

    return list(starmap(pieces, passages))


def _in_headline(tokens: Sequence[str]) -> list[bool]:
    """Whether a word in capitals stands beside each token. An acronym has none."""
    in_capitals = [False, *(len(token) > 1 and token.isupper() for token in tokens), False]
    return [before or after for before, after in zip(in_capitals, in_capitals[2:], strict=False)]


def _ends_in(text: str, tokens: Sequence[str]) -> np.ndarray:
    return np.array(list(accumulate(tokens, lambda end, token: text.index(token, end) + len(token), initial=0))[1:])


def _pieces(tokenizer: "Tokenizer", text: str, token_ends: np.ndarray, sizes: np.ndarray) -> Pieces:
    encoding = tokenizer.encode(text, add_special_tokens=False)
    piece_starts, piece_ends = np.array(encoding.offsets, np.int64).reshape(-1, 2).T
    starts = piece_ends.searchsorted(token_ends - sizes, "right")
    ends = np.where(sizes > 0, piece_starts.searchsorted(token_ends, "left"), 0)
    return Pieces(encoding.ids, starts, np.maximum(starts, ends))


@contextmanager
def in_groups(description: str, sizes: Sequence[int] | np.ndarray) -> Iterator[Iterator[tuple[list[int], Advance]]]:
    """Yield groups of passages of like size, by number, each with a function that takes shares of it as done."""
    order = np.argsort(sizes, kind="stable")
    bounds = bounds_of(np.asarray(sizes, np.int64)[order])
    with progress(description, int(bounds[-1])) as advance:

        def advance_by_share(size: int, share: float) -> None:
            advance(size * share)

        yield (
            (order[first:last].tolist(), partial(advance_by_share, int(bounds[last] - bounds[first])))
            for first, last in blocks(bounds, _SIZE_OF_GROUP)
        )
