"""Tokens as ranges of one array of code points, and their 64-bit keys, which saved models hold."""

import re
from collections.abc import Iterator, Sequence
from itertools import accumulate, chain
from typing import NamedTuple

import numpy as np

from sknlp.base.inputs import words_of
from sknlp.base.kernel import kernel, plain
from sknlp.numeric.hashing import EMPTY_STRING, factorize, mix, slot_of
from sknlp.numeric.ragged import blocks, bounds_of, expand, lengths, split
from sknlp.text.folding import CODE_MASK, DIGIT, KIND_SHIFT, character_table, decode, encode
from sknlp.text.plain import may_be_respelled, respelled

_LINE_BREAK = ord("\n")
# A corpus cut by character may keep a few longer tokens, such as `……`.
_LONGER_TOKENS_AMONG_CHARACTERS = 0.05
_UNSPACED = re.compile("[\u3000-\u9fff\uff00-\uffef\U00020000-\U000323ff]")
# The forms in which a string is hashed.
AS_WRITTEN, FOLDED, DIGITS_FOLDED = range(3)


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
        return string_keys(*self, character_table(), form)

    def take(self, rows: np.ndarray) -> "Strings":
        return Strings(self.codes, self.starts[rows], self.ends[rows])

    def packed(self) -> "Strings":
        """The same strings without the characters between them."""
        positions, bounds = expand(self.starts, self.ends)
        return Strings(self.codes[positions], bounds[:-1], bounds[1:])

    def distinct(self) -> tuple["Strings", np.ndarray]:
        """The distinct strings, and which of them each string is."""
        starts, ends, numbers = _distinct(*self, character_table())
        return Strings(self.codes, starts, ends), numbers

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


def merge(tokens: Strings, bounds: np.ndarray, joins: np.ndarray) -> tuple[Strings, np.ndarray]:
    """Longer tokens and their sentence bounds, given which tokens continue the one before."""
    starts, ends, new_bounds = _merge(tokens.starts, tokens.ends, bounds, joins)
    return Strings(tokens.codes, starts, ends), new_bounds


def lay_out(sentences: Sequence[Sequence[str]], respell: bool = True) -> tuple[Strings, np.ndarray]:
    """Ready-made token lists in the form that `scan` returns, and in their usual spelling."""
    sizes = lengths(sentences)
    # One pass over the strings: separators show the tokens' lengths, unless a token holds one.
    codes = encode("\0".join(chain.from_iterable(sentences)))
    token_lengths = _lengths_between_zeros(codes)
    if len(token_lengths) != sum(map(len, sentences)):
        token_lengths = np.fromiter(map(len, chain.from_iterable(sentences)), np.int64)
    codes, starts, ends, bounds = _lay_out(codes, token_lengths, sizes)
    tokens = Strings(codes, starts, ends)
    if not (respell and may_be_respelled(codes)):
        return tokens, bounds
    words, numbers = tokens.distinct()
    usual = np.array(list(map(respelled, words.tolist())), object)
    return lay_out(split(usual[numbers].tolist(), bounds).tolist(), respell=False)


@kernel
def _merge(starts: np.ndarray, ends: np.ndarray, bounds: np.ndarray, joins: np.ndarray) -> tuple[np.ndarray, ...]:
    new_starts, new_ends, new_bounds = np.empty_like(starts), np.empty_like(ends), np.zeros_like(bounds)
    count = 0
    for sentence in range(len(bounds) - 1):
        for token in range(bounds[sentence], bounds[sentence + 1]):
            if token == bounds[sentence] or not joins[token]:
                new_starts[count] = starts[token]
                count += 1
            new_ends[count - 1] = ends[token]
        new_bounds[sentence + 1] = count
    return new_starts[:count], new_ends[:count], new_bounds


@kernel
def _distinct(codes: np.ndarray, starts: np.ndarray, ends: np.ndarray, table: np.ndarray) -> tuple[np.ndarray, ...]:
    numbers, firsts = factorize(string_keys(codes, starts, ends, table, AS_WRITTEN))
    return starts[firsts], ends[firsts], numbers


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


class Sentence(NamedTuple):
    """Tokens as one text, in which token `i` is `text[starts[i]:ends[i]]`."""

    text: str
    starts: list[int]
    ends: list[int]


def as_sentences(token_lists: Sequence[Sequence[str]]) -> list[Sentence]:
    """Each token list as a person would write it. In a corpus cut by character, no space parts `2005`."""
    token_lists = words_of(token_lists)
    sizes = [len(token) for tokens in token_lists for token in tokens]
    by_character = sum(size > 1 for size in sizes) <= _LONGER_TOKENS_AMONG_CHARACTERS * len(sizes)
    sentences = []
    for tokens in token_lists:
        pieces = tokens if by_character else [*tokens[:1], *space_out(tokens)[1:]]
        ends = list(accumulate(map(len, pieces)))
        starts = [end - len(token) for end, token in zip(ends, tokens, strict=True)]
        sentences.append(Sentence("".join(pieces), starts, ends))
    return sentences


@kernel
def extend(key: int, codes: np.ndarray, start: int, end: int, table: np.ndarray, form: int) -> int:
    """`key` continued with the characters `codes[start:end]` in the given form."""
    for position in range(start, end):
        code = np.int64(codes[np.uint64(position)])
        if form != AS_WRITTEN:
            entry = np.int64(table[np.uint64(code)])
            is_digit = form == DIGITS_FOLDED and entry >> KIND_SHIFT == DIGIT
            code = np.int64(48) if is_digit else entry & CODE_MASK
        key = mix(key, code)
    return key


@kernel
def string_keys(codes: np.ndarray, starts: np.ndarray, ends: np.ndarray, table: np.ndarray, form: int) -> np.ndarray:
    keys = np.empty(len(starts), np.int64)
    for i in range(len(starts)):
        keys[i] = extend(np.int64(EMPTY_STRING), codes, starts[i], ends[i], table, form)
    return keys


@kernel
def look_up_word(index: np.ndarray, codes: np.ndarray, start: int, end: int, table: np.ndarray) -> int:
    """The value of `codes[start:end]` in an index of folded strings, or 0."""
    return index[slot_of(index, extend(np.int64(EMPTY_STRING), codes, start, end, table, FOLDED)), 1]


def growing_keys(
    seed: int, codes: np.ndarray, starts: np.ndarray, ends: np.ndarray
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """For each length from 1 on: which strings are so long, and the keys of their beginnings, as written.

    This is for whole vocabularies, which numpy hashes sooner than a kernel compiles.
    """
    rows, keys, length = np.arange(len(starts)), np.full(len(starts), seed), 0
    while (goes_on := ends[rows] - starts[rows] > length).any():
        rows = rows[goes_on]
        keys, length = plain(mix)(keys[goes_on], codes[starts[rows] + length]), length + 1
        yield rows, keys


def vocabulary_keys(codes: np.ndarray, starts: np.ndarray, ends: np.ndarray, seed: int = EMPTY_STRING) -> np.ndarray:
    """The whole strings' keys, by `growing_keys`."""
    whole = np.full(len(starts), seed)
    for rows, keys in growing_keys(seed, codes, starts, ends):
        whole[rows] = keys
    return whole
