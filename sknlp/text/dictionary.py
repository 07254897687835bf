"""jieba's dictionaries: read from files, and indexed as a lexicon.

Entries travel as one string of folded `word frequency tag` lines, where `-` marks a missing frequency.
"""

import re
from collections.abc import Iterable, Iterator
from functools import cache, lru_cache
from importlib.util import find_spec
from os import PathLike
from pathlib import Path
from typing import NamedTuple

import numpy as np

from sknlp.base.files import read_text
from sknlp.numeric.hashing import build_index, count_keys
from sknlp.numeric.ragged import expand
from sknlp.text.folding import HAN, KIND_SHIFT, character_table, decode, encode, fold, fold_codes, has_han
from sknlp.text.keys import FOLDED
from sknlp.text.strings import Strings

Source = str | PathLike[str] | Iterable[str]

# The lexicon's value for a string that only begins an entry.
PREFIX = 1
_NAME_TAGS = {"nr": 0, "nrfg": 0, "nrt": 1, "ns": 2, "nt": 3}
_PROFILED = 0xA000
_ENTRY = re.compile(r"(.+?)(?:\s+([0-9]{1,15})(?:\s+(\S+))?)?")
_LINES = re.compile(r"(?:[^ \n]*+ [-0-9]++ [^ \n]*+\n)*+")
_ENDS_IN_LETTERS = re.compile(r"(.+?)\s+([a-z]+|[A-Z]+)")
_PLAIN_WORDS = re.compile(r"[\w\s.,&'’-]+")
_LETTERS_AND_DIGITS = re.compile("[a-z0-9\u4e00-\u9fd5]+")
_JIEBA_TAGS = frozenset(
    "a ad ag an b c d df dg e eng f g h i j k l m mg mq n ng nr nrfg nrt ns nt nw nz o p q r rg rr rz s t tg "  # noqa: SIM905
    "u ud ug uj ul uv uz v vd vg vi vn vq w x xc y z zg".split()
)


class Entries(NamedTuple):
    """A tokenizer's dictionaries. An empty `main` stands for jieba's own."""

    main: str
    user: str
    # Two kinds of user entries, which are not left to the engines.
    phrases: str  # words with a space, punctuation or letters that the engines never join
    banned: str  # words of frequency 0


class _Entry(NamedTuple):
    word: str
    frequency: str | None
    tag: str

    def line(self) -> str:
        return f"{''.join(self.word.split())} {self.frequency or '-'} {self.tag}\n"


def jieba_folder() -> Path:
    spec = find_spec("jieba")
    if spec is None or spec.origin is None:
        raise ImportError("sknlp needs the jieba package: pip install jieba")
    return Path(spec.origin).parent


def read_entries(main: Source | None, user: Source | None) -> Entries:
    """The entries of two dictionaries, each a file or a list of its lines."""
    main_entries = [] if main is None else list(_parse(main, is_main=True))
    if main is not None and not main_entries:
        raise ValueError(f"The main dictionary {main} holds no words.")
    user_entries = [] if user is None else list(_parse(user, is_main=False))
    phrases, banned = [], []
    # As in jieba, the last line for a word sets its frequency.
    for word, entry in {fold(entry.word): entry for entry in user_entries}.items():
        if entry.frequency and int(entry.frequency) == 0:
            banned.append(entry)
        elif not _LETTERS_AND_DIGITS.fullmatch(word):
            phrases.append(entry)
    groups = main_entries, user_entries, phrases, banned
    return Entries(*(fold("".join(map(_Entry.line, group))) for group in groups))


def restored(saved: tuple[str, ...]) -> Entries:
    """Saved entries, if they are well-formed. Kernels find their fields without checks."""
    if len(saved) != len(Entries._fields) or not all(
        isinstance(text, str) and _LINES.fullmatch(text) for text in saved
    ):
        raise ValueError("The saved JiebaTokenizer is damaged: its dictionaries are malformed.")
    return Entries(*saved)


def _parse(source: Source, *, is_main: bool) -> Iterator[_Entry]:
    """A main dictionary must give frequencies."""
    is_file = isinstance(source, str | PathLike)
    lines = read_text(source).splitlines() if isinstance(source, str | PathLike) else source
    for number, line in enumerate(lines, 1):
        if isinstance(line, str) and not line.strip():
            continue
        match = _ENTRY.fullmatch(line.strip()) if isinstance(line, str) else None
        if match is None or (is_main and match[2] is None):
            expected = "a word, its frequency and an optional tag" if is_main else "a word"
            place = f"{source}, line" if is_file else "Dictionary entry"
            raise ValueError(f"{place} {number}: expected {expected}, got {line!r:.60}.")
        word, frequency, tag = match.groups()
        if frequency is None and (parts := _ENDS_IN_LETTERS.fullmatch(word)) and _is_tag(parts[2], after=parts[1]):
            word, tag = parts.groups()
        yield _Entry(word, frequency, tag or ("x" if is_main else "user"))


def _is_tag(letters: str, after: str) -> bool:
    """Whether a line without a frequency ends in a tag, as `台中 LOC` and `C++ nz` do and `ice cream` does not."""
    if letters in _JIEBA_TAGS or has_han(encode(after), character_table()):
        return True
    return letters.islower() and not _PLAIN_WORDS.fullmatch(after)


@cache
def standard_entries() -> tuple[str, str]:
    """jieba's own dictionary, folded; and apart, the entries that folding changed."""
    codes = encode((jieba_folder() / "dict.txt").read_text(encoding="utf-8"))
    folded = fold_codes(codes)
    text = decode(folded)
    starts = {text.rfind("\n", 0, changed) + 1 for changed in np.flatnonzero(folded != codes).tolist()}
    return text, "".join(text[start : text.index("\n", start) + 1] for start in sorted(starts))


def _words_and_tags(entries: str) -> tuple[Strings, np.ndarray]:
    """The words of the entries, and the keys of their tags."""
    codes = encode(entries)
    spaces, ends = np.flatnonzero(codes == ord(" ")), np.flatnonzero(codes == ord("\n"))
    words = Strings(codes, np.append(0, ends + 1)[:-1], spaces[::2].copy())
    return words, Strings(codes, spaces[1::2] + 1, ends).keys(FOLDED)


@lru_cache(maxsize=16)
def lexicon(main: str, user: str, banned: str = "") -> np.ndarray:
    """An index from the key of each word to a number above `PREFIX` for its tag, and from each prefix to that."""
    words, tags = _words_and_tags(user + main)
    # Leaving out `C++` and its like lets text without Chinese skip the main dictionary.
    chinese_before = np.append(0, np.cumsum(character_table()[words.codes] >> KIND_SHIFT == HAN))
    kept = (words.starts < len(user)) | (chinese_before[words.ends] > chinese_before[words.starts])
    words = words.take(np.flatnonzero(kept))
    prefix_ends, bounds = expand(words.starts + 1, words.ends)
    prefixes = Strings(words.codes, np.repeat(words.starts, np.diff(bounds)), prefix_ends).keys(FOLDED)
    prefixes = count_keys(prefixes)[0]
    # Of equal keys the first counts, so a banned word is at most a prefix.
    removed = _words_and_tags(banned)[0].keys(FOLDED)
    values = np.full(len(removed), PREFIX), tags[kept] & 0x7FFFFFFF | 2, np.full(len(prefixes), PREFIX)
    return build_index(np.concatenate([removed, words.keys(FOLDED), prefixes]), np.concatenate(values))


@cache
def name_profiles() -> np.ndarray:
    """How much more than usual each character occurs in names, by jieba's dictionary: a row of log-ratios.

    The first five are for people, foreign people, places, organisations and other words; then for the start
    of a person's name, the end of a place's and the end of an organisation's.
    """
    words, tags = _words_and_tags(standard_entries()[0])
    groups = np.full(len(tags), 4)
    for key, group in zip(Strings.of(list(_NAME_TAGS)).keys(FOLDED), _NAME_TAGS.values(), strict=True):
        groups[tags == key] = group
    long = np.flatnonzero(words.ends - words.starts > 1)
    words, groups = words.take(long), groups[long]

    def log_ratios(positions: np.ndarray, groups: np.ndarray) -> np.ndarray:
        cells = np.minimum(words.codes[positions], _PROFILED - 1) * 5 + groups
        counts = np.bincount(cells, minlength=5 * _PROFILED).reshape(-1, 5)
        usual = counts.sum(axis=0) / counts.sum()
        return np.log((counts + 2 * usual) / (counts.sum(axis=1, keepdims=True) + 2) / usual)

    everywhere = log_ratios(expand(words.starts, words.ends)[0], np.repeat(groups, words.ends - words.starts))
    first, last = log_ratios(words.starts, groups), log_ratios(words.ends - 1, groups)
    return np.hstack([everywhere, first[:, :1], last[:, 2:4]])
