"""Word segmentation that keeps offsets."""

from contextlib import suppress
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator

from sknlp.base.inputs import as_texts
from sknlp.base.kernel import kernel
from sknlp.base.migration import migrated, stamped
from sknlp.base.state import public
from sknlp.numeric.hashing import EMPTY_STRING, slot_of
from sknlp.numeric.ragged import lengths
from sknlp.text import dictionary as dictionaries
from sknlp.text.dictionary import ENGINES, PREFIX, segmenter
from sknlp.text.folding import CODE_MASK, HAN, KIND_SHIFT, character_table, decode, fold_codes, has_han
from sknlp.text.scanning import scan
from sknlp.text.strings import FOLDED, Strings, extend, look_up_word, merge

_SPACE = ord(" ")


@public
class JiebaTokenizer(BaseEstimator):
    """Split Chinese, English or mixed text into words.

    Script, width and case are folded before cutting, in the text and in the dictionaries alike; the
    words returned are slices of the original. A pickled tokenizer carries its dictionaries' contents.

    Parameters
    ----------
    dictionary : path, default=None
        A main dictionary to use in place of jieba's: lines of `word frequency [tag]`.
    user_words : path or list of str, default=None
        Words to add: lines of `word [frequency] [tag]`. A word may hold spaces and punctuation, and
        a frequency of 0 means that it is always split.
    engine : {"rjieba", "jieba"}, default="rjieba"
        The Rust port, or the slower reference package.

    Examples
    --------
    >>> JiebaTokenizer(user_words=["还不错吃"]).tokenize("iPhone15 還不錯吃")
    [('iPhone15', 0, 8), ('還不錯吃', 9, 13)]
    """

    _entries: dictionaries.Entries

    def __init__(
        self,
        dictionary: dictionaries.Source | None = None,
        user_words: dictionaries.Source | None = None,
        engine: str = "rjieba",
    ) -> None:
        self.dictionary = dictionary
        self.user_words = user_words
        self.engine = engine

    def __call__(self, text: str) -> list[str]:
        """The words of `text`. This makes the tokenizer usable in `TfidfVectorizer(tokenizer=...)`."""
        return self.cut_words(*scan(as_texts([text]), finely=False))[0].tolist()

    def tokenize(self, text: str) -> list[tuple[str, int, int]]:
        """The words of `text` as `(word, start, end)`, without the whitespace between them."""
        words = self.cut_words(*scan(as_texts([text]), finely=False))[0]
        return list(zip(words.tolist(), words.starts.tolist(), words.ends.tolist(), strict=True))

    def set_params(self, **params: Any) -> Self:
        self.__dict__.pop("_entries", None)
        return super().set_params(**params)

    def __getstate__(self) -> dict[str, Any]:
        state = dict(self.__dict__)
        # A fitted pipeline has a loaded copy, and must stay picklable whatever has become of the files.
        with suppress(OSError, ValueError):
            state["_entries"] = tuple(state.get("_entries") or self._read())
        return stamped(state)

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(migrated(type(self), state))
        if "_entries" in self.__dict__:
            self._entries = dictionaries.restored(self._entries)

    def _read(self) -> dictionaries.Entries:
        if self.engine not in ENGINES:
            raise ValueError(f"engine must be one of {list(ENGINES)}, got {self.engine!r}.")
        return dictionaries.read_entries(self.dictionary, self.user_words)

    def _load(self) -> dictionaries.Entries:
        """The entries, read on first use."""
        if "_entries" not in self.__dict__:
            self._entries = self._read()
        return self._entries

    def lexicon(self, chinese: bool) -> np.ndarray:
        main, user, _, banned = self._load()
        return dictionaries.lexicon((main or None) if chinese else "", user, banned)

    def has_own_words(self) -> bool:
        """Whether it was given a dictionary or user words."""
        return any(self._load())

    def can_match(self, chinese: bool) -> bool:
        """Whether the dictionaries can match anything in text with, or without, Chinese."""
        return chinese or bool(self._load().user)

    def word_joins(self, tokens: Strings, chinese: bool) -> np.ndarray:
        """For each token, whether it continues the word of the token before."""
        joins = np.zeros(len(tokens.starts), np.bool_)
        if not self.can_match(chinese):
            return joins
        entries, folded, table = self._load(), fold_codes(tokens.codes), character_table()
        if entries.phrases:
            _take_phrases(*tokens, dictionaries.lexicon("", entries.phrases), table, joins, folded)
        cuts = segmenter(self.engine, entries.main, entries.user)(decode(folded))
        banned = dictionaries.lexicon("", entries.banned) if entries.banned else None
        _join_cuts(tokens, lengths(cuts), self.lexicon(chinese=False), banned, table, joins)
        return joins

    def longest_matches(self, tokens: Strings) -> np.ndarray:
        """Like `word_joins`, from the longest dictionary word at each place: coarser, but several times as fast."""
        joins = np.zeros(len(tokens.starts), np.bool_)
        _take_phrases(*tokens, self.lexicon(chinese=True), character_table(), joins, None)
        return joins

    def cut_words(self, tokens: Strings, bounds: np.ndarray) -> tuple[Strings, np.ndarray]:
        """What `scan` gave, with whole words for tokens."""
        return merge(tokens, bounds, self.word_joins(tokens, has_han(tokens.codes, character_table())))


def loaded_copy(tokenizer: JiebaTokenizer | None) -> JiebaTokenizer:
    """The tokenizer that a fitted transformer keeps: it no longer depends on any file."""
    if not isinstance(tokenizer, JiebaTokenizer | None):
        raise ValueError(f"tokenizer must be a JiebaTokenizer or None, got {tokenizer!r}.")
    tokenizer = tokenizer or JiebaTokenizer()
    copy = JiebaTokenizer(engine=tokenizer.engine)
    copy._entries = tokenizer.__dict__.get("_entries") or tokenizer._read()
    return copy


@kernel
def _take_phrases(
    codes: np.ndarray,
    starts: np.ndarray,
    ends: np.ndarray,
    phrases: np.ndarray,
    table: np.ndarray,
    joins: np.ndarray,
    for_engine: np.ndarray | None,
) -> None:
    """Join the tokens of each phrase, the first and then the longest, and blank it in the text `for_engine`."""
    first = 0
    while first < len(starts):
        key, last = np.int64(EMPTY_STRING), -1
        for token in range(first, len(starts)):
            if token > first and not _are_spaces(codes, ends[token - 1], starts[token], table):
                break
            key = extend(key, codes, starts[token], ends[token], table, FOLDED)
            found = phrases[slot_of(phrases, key), 1]
            if not found:
                break
            if found > PREFIX:
                last = token
        if last > first:
            joins[first + 1 : last + 1] = True
            if for_engine is not None:
                for_engine[starts[first] : ends[last]] = _SPACE
        first = max(first, last) + 1


@kernel
def _are_spaces(codes: np.ndarray, start: int, end: int, table: np.ndarray) -> bool:
    """A tab or a line break parts fields or texts, and so ends a phrase."""
    while start < end and table[codes[start]] & CODE_MASK == _SPACE:
        start += 1
    return start == end


@kernel
def _join_cuts(
    tokens: Strings,
    cut_lengths: np.ndarray,
    user_lexicon: np.ndarray,
    banned: np.ndarray | None,
    table: np.ndarray,
    joins: np.ndarray,
) -> None:
    """Join the tokens inside each cut that is Chinese or a user word; jieba's other cuts are not trusted."""
    codes, starts, ends = tokens
    token = cut_end = 0
    for length in cut_lengths:
        cut_start, cut_end = cut_end, cut_end + length
        while token < len(starts) and starts[token] <= cut_start:
            token += 1
        if token == len(starts) or starts[token] >= cut_end:
            continue
        trusted = table[codes[cut_start]] >> KIND_SHIFT == HAN or has_han(codes[cut_start:cut_end], table)
        trusted = trusted or look_up_word(user_lexicon, codes, cut_start, cut_end, table) > PREFIX
        if banned is not None:
            trusted = trusted and look_up_word(banned, codes, cut_start, cut_end, table) <= PREFIX
        while token < len(starts) and starts[token] < cut_end:
            joins[token] |= trusted and token > 0 and ends[token - 1] == starts[token]
            token += 1
