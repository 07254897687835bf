"""jieba's dictionaries: read from files, indexed as a lexicon, and given to private instances of the two segmenters.

Entries travel as one string of folded `word frequency tag` lines, where `-` marks a missing frequency.
"""

import os
import re
import sys
import warnings
import zlib
from collections.abc import Callable, Iterable, Iterator
from functools import cache, lru_cache
from importlib import import_module
from importlib.machinery import PathFinder
from importlib.util import find_spec, module_from_spec, spec_from_file_location
from itertools import chain, starmap
from os import PathLike
from pathlib import Path
from threading import Lock
from types import ModuleType
from typing import NamedTuple

import numpy as np

from sknlp.base.files import read_text
from sknlp.base.stored import stored
from sknlp.numeric.hashing import EMPTY_STRING, build_index
from sknlp.text.folding import HAN, KIND_SHIFT, character_table, decode, encode, fold, fold_codes, has_han
from sknlp.text.strings import Strings, growing_keys, vocabulary_keys

Source = str | PathLike[str] | Iterable[str]

# The lexicon's value for a string that only begins an entry.
PREFIX = 1
_NAME_TAGS = {"nr": 0, "nrfg": 0, "nrt": 1, "ns": 2, "nt": 3}
_PROFILED = 0xA000
_CHARACTERS_PER_PART = 1 << 18
_ENTRY = re.compile(r"(.+?)(?:\s+([0-9]{1,15})(?:\s+(\S+))?)?")
_LINES = re.compile(r"(?:[^ \n]*+ [-0-9]++ [^ \n]*+\n)*+")
_ENDS_IN_LETTERS = re.compile(r"(.+?)\s+([a-z]+|[A-Z]+)")
_PLAIN_WORDS = re.compile(r"[\w\s.,&'’-]+")
_LETTERS_AND_DIGITS = re.compile("[a-z0-9\u4e00-\u9fd5]+")
_JIEBA_TAGS = frozenset(
    "a ad ag an b c d df dg e eng f g h i j k l m mg mq n ng nr nrfg nrt ns nt nw nz o p q r rg rr rz s t tg "  # noqa: SIM905
    "u ud ug uj ul uv uz v vd vg vi vn vq w x xc y z zg".split()
)

Cut = Callable[[str], list[str]]
_building = Lock()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_building.acquire, after_in_parent=_building.release, after_in_child=_building.release)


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


def _jieba_folder() -> Path:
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


def _standard_parts() -> Iterator[np.ndarray]:
    """jieba's own dictionary as it is written, in parts that bound the working memory."""
    with (_jieba_folder() / "dict.txt").open(encoding="utf-8") as file:
        while part := file.read(_CHARACTERS_PER_PART) + file.readline():
            yield encode(part)


@cache
def _standard_stamp() -> str:
    """All that the stored tables depend on. Hashes are part of the model format, and never change."""
    return f"{zlib.crc32((_jieba_folder() / 'dict.txt').read_bytes())} {zlib.crc32(character_table().data)}"


@stored(_standard_stamp)
def _refolded_entries() -> np.ndarray:
    """The entries of jieba's own dictionary that folding changes, folded."""
    parts = []
    for codes in _standard_parts():
        folded, is_end = fold_codes(codes), codes == ord("\n")
        lines = np.cumsum(is_end) - is_end
        parts.append(folded[np.isin(lines, lines[folded != codes], kind="table")])
    return np.concatenate(parts)


def _words_and_tags(codes: np.ndarray) -> tuple[Strings, np.ndarray]:
    """The words of the entries, folded, and the keys of their tags."""
    codes = fold_codes(codes)
    spaces, ends = np.flatnonzero(codes == ord(" ")), np.flatnonzero(codes == ord("\n"))
    return Strings(codes, np.append(0, ends + 1)[:-1], spaces[::2]), vocabulary_keys(codes, spaces[1::2] + 1, ends)


def _standard_words() -> Iterator[tuple[Strings, np.ndarray]]:
    return map(_words_and_tags, _standard_parts())


@lru_cache(maxsize=16)
def lexicon(main: str | None, user: str, banned: str = "") -> np.ndarray:
    """An index from the key of each word to a number above `PREFIX` for its tag, and from each prefix to that.

    A `main` of None stands for jieba's own dictionary.
    """
    if main is None and not (user or banned):
        return _standard_lexicon()
    return _new_lexicon(_standard_words() if main is None else [_words_and_tags(encode(main))], user, banned)


@stored(_standard_stamp)
def _standard_lexicon() -> np.ndarray:
    return _new_lexicon(_standard_words(), "", "")


def _new_lexicon(main: Iterable[tuple[Strings, np.ndarray]], user: str, banned: str) -> np.ndarray:
    # Of equal keys the first counts, so a banned word is at most a prefix.
    keys = [vocabulary_keys(*_words_and_tags(encode(banned))[0])]
    values, beginnings = [np.full(len(keys[0]), PREFIX)], [keys[0][:0]]
    for words, tags in chain([_words_and_tags(encode(user))], starmap(_only_chinese, main)):
        keys.append(vocabulary_keys(*words))
        values.append(tags & 0x7FFFFFFF | 2)
        beginnings += [own for _, own in growing_keys(EMPTY_STRING, words.codes, words.starts, words.ends - 1)]
    whole, prefixes = np.concatenate(keys), np.sort(np.concatenate(beginnings))
    prefixes = prefixes[np.diff(prefixes, prepend=0) != 0]
    # Prefixes that are words too would double the size of the index.
    in_order = np.sort(np.append(whole, 0))
    prefixes = prefixes[in_order.take(in_order.searchsorted(prefixes), mode="clip") != prefixes]
    return build_index(np.append(whole, prefixes), np.concatenate([*values, np.full(len(prefixes), PREFIX)]))


def _only_chinese(words: Strings, tags: np.ndarray) -> tuple[Strings, np.ndarray]:
    """Leaving out `C++` and its like lets text without Chinese skip the main dictionary."""
    chinese_before = np.append(0, np.cumsum(character_table()[words.codes] >> KIND_SHIFT == HAN))
    kept = np.flatnonzero(chinese_before[words.ends] > chinese_before[words.starts])
    return words.take(kept), tags[kept]


@stored(_standard_stamp)
def name_profiles() -> np.ndarray:
    """How much more than usual each character occurs in names, by jieba's dictionary: a row of log-ratios.

    The first five are for people, foreign people, places, organisations and other words; then for the start
    of a person's name, the end of a place's and the end of an organisation's.
    """
    everywhere, first, last = counts = np.zeros((3, _PROFILED, 5), np.int64)
    for words, tags in _standard_words():
        groups, sizes = np.full(len(tags), 4), words.ends - words.starts
        for tag, group in _NAME_TAGS.items():
            groups[tags == vocabulary_keys(encode(tag), np.array([0]), np.array([len(tag)]))] = group
        characters, long = np.minimum(words.codes, _PROFILED - 1), np.flatnonzero(sizes > 1)
        np.add.at(first, (characters[words.starts[long]], groups[long]), 1)
        np.add.at(last, (characters[words.ends[long] - 1], groups[long]), 1)
        for place in range(sizes.max()):
            long = long[sizes[long] > place]
            np.add.at(everywhere, (characters[words.starts[long] + place], groups[long]), 1)
    usual = counts.sum(axis=1, keepdims=True) / counts.sum(axis=(1, 2), keepdims=True)
    ratios = np.log((counts + 2 * usual) / (counts.sum(axis=2, keepdims=True) + 2) / usual)
    return np.hstack([ratios[0], ratios[1, :, :1], ratios[2, :, 2:4]])


def _frequencies(entries: str) -> Iterator[tuple[str, int | None]]:
    for line in entries.split("\n")[:-1]:
        word, frequency = line.split(" ")[:2]
        yield word, None if frequency == "-" else int(frequency)


def _merged(entries: str) -> dict[str, int]:
    """Folding makes some entries equal; the most frequent stands for them."""
    frequencies: dict[str, int] = {}
    for word, frequency in _frequencies(entries):
        frequencies[word] = max(frequency or 0, frequencies.get(word, 0))
    return frequencies


def _rjieba_extension() -> ModuleType:
    """rjieba without its `__init__`, which builds a shared segmenter of 57 MB. A later `import rjieba` still works."""
    name, package = "rjieba.rjieba", find_spec("rjieba")
    spec = package and PathFinder.find_spec(name, package.submodule_search_locations)
    if "rjieba" in sys.modules or not (spec and spec.loader):
        return import_module("rjieba")
    if name not in sys.modules:
        module = module_from_spec(spec)
        spec.loader.exec_module(module)
        sys.modules[name] = module
    return sys.modules[name]


def _rjieba(main: str, user: str) -> Cut:
    rjieba = _rjieba_extension()
    segmenter = rjieba.Jieba.empty() if main else rjieba.Jieba()
    for word, count in _merged(main or decode(_refolded_entries())).items():
        if not segmenter.has_word(word):
            segmenter.add_word(word, count, None)
    for word, frequency in _frequencies(user):
        segmenter.add_word(word, frequency, None)
    return segmenter.cut


@cache
def _own_jieba() -> ModuleType:
    """A second copy of the package, since jieba's tokenizers share module-level state."""
    spec = spec_from_file_location("_sknlp_jieba", _jieba_folder() / "__init__.py")
    assert spec is not None and spec.loader is not None
    module = sys.modules[spec.name] = module_from_spec(spec)
    with warnings.catch_warnings(action="ignore"):
        spec.loader.exec_module(module)
    return module


def _jieba(main: str, user: str) -> Cut:
    segmenter = _own_jieba().Tokenizer()
    # Marked as ready, it neither logs nor reads its cache from the temp folder.
    segmenter.initialized = True
    main = main or "".join(decode(fold_codes(codes)) for codes in _standard_parts())
    for word, frequency in (*_merged(main).items(), *_frequencies(user)):
        segmenter.add_word(word, frequency)
    # This set is shared by all instances; the tokenizer itself splits the words of frequency 0.
    _own_jieba().finalseg.Force_Split_Words.clear()
    return segmenter.lcut


ENGINES = {"rjieba": _rjieba, "jieba": _jieba}


@lru_cache(maxsize=8)
def segmenter(engine: str, main: str, user: str) -> Cut:
    """The cutting function for these entries; an empty `main` means jieba's own dictionary."""
    with _building:
        return ENGINES[engine](main, user)
