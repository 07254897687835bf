"""Tokens as ranges of one array of code points."""

import re
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np

from sknlp.base.kernel import kernel
from sknlp.numeric import hashing
from sknlp.numeric.ragged import blocks, bounds_of, expand, lengths, split
from sknlp.text.folding import DIGIT, KIND_SHIFT, LOWER, MARK, SPACE, character_table, decode, encode

_APOSTROPHE, _COMMA, _PERIOD, _S, _LINE_BREAK = map(ord, "',.s\n")
_UNSPACED = re.compile("[\u3000-\u9fff\uff00-\uffef\U00020000-\U000323ff]")


class Strings(NamedTuple):
    """String `i` is `codes[starts[i]:ends[i]]`."""

    codes: np.ndarray
    starts: np.ndarray
    ends: np.ndarray

    @classmethod
    def of(cls, strings: Sequence[str]) -> "Strings":
        bounds = bounds_of(lengths(strings))
        return cls(encode("".join(strings)), bounds[:-1], bounds[1:])

    @classmethod
    def concatenate(cls, parts: Sequence["Strings"]) -> "Strings":
        shifts = bounds_of(lengths([part.codes for part in parts]))[:-1]
        return cls(
            np.concatenate([part.codes for part in parts]),
            np.concatenate([part.starts + shift for part, shift in zip(parts, shifts, strict=True)]),
            np.concatenate([part.ends + shift for part, shift in zip(parts, shifts, strict=True)]),
        )

    def keys(self, form: int) -> np.ndarray:
        return hashing.string_keys(*self, character_table(), form)

    def take(self, rows: np.ndarray) -> "Strings":
        return Strings(self.codes, self.starts[rows], self.ends[rows])

    def packed(self) -> "Strings":
        """The same strings without the characters between them."""
        positions, bounds = expand(self.starts, self.ends)
        return Strings(self.codes[positions], bounds[:-1], bounds[1:])

    def distinct(self) -> tuple["Strings", np.ndarray]:
        """The distinct strings, and which of them each string is."""
        numbers, firsts = hashing.factorize(self.keys(hashing.AS_WRITTEN))
        return self.take(firsts), numbers

    def tolist(self) -> list[str]:
        ranges = map(slice, self.starts.tolist(), self.ends.tolist())
        return list(map(decode(self.codes).__getitem__, ranges))

    def to_rows(self, bounds: np.ndarray) -> list[list[str]]:
        """A list of strings for each row, in which equal strings are one object."""
        distinct, numbers = self.distinct()
        return split(np.array(distinct.tolist(), object)[numbers].tolist(), bounds).tolist()


def space_out(tokens: Sequence[str]) -> list[str]:
    """Each token with a space before it, except between Chinese ones."""
    unspaced = [bool(_UNSPACED.match(token)) for token in tokens]
    return [token if i and unspaced[i] and unspaced[i - 1] else " " + token for i, token in enumerate(tokens)]


def write_out(tokens: Sequence[str]) -> str:
    return "".join(space_out(tokens))[1:]


def chunks(rows: list, size: int = 200_000) -> Iterator[list]:
    """Runs of rows of about `size` characters or tokens, which bound the working memory."""
    if len(rows) <= 1:
        return iter([rows])
    return (rows[first:last] for first, last in blocks(bounds_of(lengths(rows)), size))


def scan(texts: Sequence[str]) -> tuple[Strings, np.ndarray]:
    """Split texts into Chinese characters, alphabetic words, numbers and symbols.

    Returns the tokens, as ranges of the texts joined by line breaks, and each text's bounds among them.
    """
    codes = encode("\n".join(texts))
    starts, ends, bounds = _scan(codes, lengths(texts), character_table())
    return Strings(codes, starts, ends), bounds


def merge(tokens: Strings, bounds: np.ndarray, joins: np.ndarray) -> tuple[Strings, np.ndarray]:
    """Longer tokens and their sentence bounds, given which tokens continue the one before."""
    edges = np.flatnonzero(np.append(~joins, True))
    return Strings(tokens.codes, tokens.starts[edges[:-1]], tokens.ends[edges[1:] - 1]), edges.searchsorted(bounds)


def lay_out(sentences: Sequence[Sequence[str]]) -> tuple[Strings, np.ndarray]:
    """Ready-made token lists in the form that `scan` returns."""
    sizes = lengths(sentences)
    # One pass over the strings: separators show the tokens' lengths, unless a token holds one.
    codes = encode("\0".join(chain.from_iterable(sentences)))
    token_lengths = _lengths_between_zeros(codes)
    if len(token_lengths) != sizes.sum():
        token_lengths = np.fromiter(map(len, chain.from_iterable(sentences)), np.int64)
    codes, starts, ends, bounds = _lay_out(codes, token_lengths, sizes)
    return Strings(codes, starts, ends), bounds


@kernel
def _lengths_between_zeros(codes: np.ndarray) -> np.ndarray:
    found = np.empty(len(codes) + 1, np.int64)
    count = start = 0
    for position in range(len(codes)):
        found[count] = position - start
        start = position + 1 if codes[position] == 0 else start
        count += codes[position] == 0
    found[count] = len(codes) - start
    return found[: count + 1]


@kernel
def _lay_out(spaced: np.ndarray, token_lengths: np.ndarray, sizes: np.ndarray) -> tuple[np.ndarray, ...]:
    """Take out the separator after each token, and put a line break after each sentence."""
    bounds, codes = bounds_of(sizes), np.empty(len(spaced) + len(sizes), np.uint32)
    starts, ends = np.empty(len(token_lengths), np.int64), np.empty(len(token_lengths), np.int64)
    source = target = 0
    for sentence in range(len(sizes)):
        for token in range(bounds[sentence], bounds[sentence + 1]):
            starts[token], ends[token] = target, target + token_lengths[token]
            for step in range(token_lengths[token]):
                codes[np.uint64(target + step)] = spaced[np.uint64(source + step)]
            source, target = source + token_lengths[token] + 1, ends[token]
        codes[target] = _LINE_BREAK
        target += 1
    return codes[:target], starts, ends, bounds


@kernel
def _kind(codes: np.ndarray, position: int, table: np.ndarray) -> int:
    return np.int64(table[codes[position]]) >> KIND_SHIFT if position < len(codes) else SPACE  # type: ignore[return-value]


@kernel
def _word_end(codes: np.ndarray, start: int, table: np.ndarray) -> int:
    """Where the word or number at `start` ends. `U.S.`, `don't` and `3.5` are whole; `'s` stands apart."""
    end = start
    while _kind(codes, end, table) >= LOWER and end + 1 < len(codes) and codes[end + 1] == _PERIOD:
        end += 2
    if end - start >= 4:
        return end
    end = start
    while True:
        while _kind(codes, end, table) >= MARK:
            end += 1
        if end + 1 >= len(codes):
            return end
        before, after = _kind(codes, end - 1, table), _kind(codes, end + 1, table)
        if codes[end] == _PERIOD or codes[end] == _COMMA:
            if before != DIGIT or after != DIGIT:
                return end
        elif table[codes[end]] != _APOSTROPHE or after < LOWER or _is_possessive(codes, end, table):
            return end
        end += 1


@kernel
def _is_possessive(codes: np.ndarray, position: int, table: np.ndarray) -> bool:
    return (
        table[codes[position]] == _APOSTROPHE
        and position + 1 < len(codes)
        and codes[position + 1] | 32 == _S
        and _kind(codes, position + 2, table) < MARK
    )


@kernel
def _scan(codes: np.ndarray, text_lengths: np.ndarray, table: np.ndarray) -> tuple[np.ndarray, ...]:
    starts, ends = np.empty(len(codes), np.int64), np.empty(len(codes), np.int64)
    bounds = np.zeros(len(text_lengths) + 1, np.int64)
    count = position = 0
    for text in range(len(text_lengths)):
        text_end = position + text_lengths[text]
        while position < text_end:
            kind = _kind(codes, position, table)
            end = position + 1
            if kind >= DIGIT:
                end = _word_end(codes, position, table)
            elif table[codes[position]] == _APOSTROPHE and _is_possessive(codes, position, table):
                end += 1
            if kind != SPACE:
                while _kind(codes, end, table) == MARK:
                    end += 1
                starts[count], ends[count] = position, end
                count += 1
            position = end
        bounds[text + 1] = count
        position += 1
    return starts[:count], ends[:count], bounds
