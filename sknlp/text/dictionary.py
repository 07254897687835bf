"""jieba's dictionaries: read from files, and indexed as a lexicon.

Entries travel as one string of folded `word frequency tag` lines, where `-` marks a missing frequency.
"""

import re
from collections.abc import Iterable
from functools import cache, lru_cache
from importlib.util import find_spec
from os import PathLike
from pathlib import Path

import numpy as np

from sknlp.base.files import read_text
from sknlp.numeric.hashing import FOLDED, build_index, count_keys
from sknlp.numeric.ragged import expand
from sknlp.text.folding import HAN, KIND_SHIFT, character_table, decode, encode, fold, fold_codes, has_han
from sknlp.text.strings import Strings

Source = str | PathLike[str] | Iterable[str]

# The lexicon's value for a string that only begins an entry.
PREFIX = 1
_NAME_TAGS = {"nr": 0, "nrfg": 0, "nrt": 1, "ns": 2, "nt": 3}
_PROFILED = 0xA000
_ENTRY = re.compile(r"(.+?)(?:\s+([0-9]{1,15})(?:\s+(\S+))?)?")
_TAG = re.compile(r"(.*[^\x00-\x7f]\S*)\s+([A-Za-z]+)")


def jieba_folder() -> Path:
    spec = find_spec("jieba")
    if spec is None or spec.origin is None:
        raise ImportError("sknlp needs the jieba package: pip install jieba")
    return Path(spec.origin).parent


def read_entries(source: Source, *, main: bool) -> str:
    """Entries from a file or from a list of its lines. A main dictionary must give frequencies."""
    is_file = isinstance(source, str | PathLike)
    lines = read_text(source).splitlines() if isinstance(source, str | PathLike) else source
    entries = []
    for number, line in enumerate(lines, 1):
        if isinstance(line, str) and not line.strip():
            continue
        match = _ENTRY.fullmatch(line.strip()) if isinstance(line, str) else None
        if match is None or (main and match[2] is None):
            expected = "a word, its frequency and an optional tag" if main else "a word"
            place = f"{source}, line" if is_file else "Dictionary entry"
            raise ValueError(f"{place} {number}: expected {expected}, got {line!r:.60}.")
        word, frequency, tag = match.groups()
        # Without a frequency, the last part of `ice cream` is no tag, but that of `台中 ns` is.
        if frequency is None and (tagged := _TAG.fullmatch(word)) and has_han(encode(word), character_table()):
            word, tag = tagged.groups()
        entries.append(f"{''.join(word.split())} {frequency or '-'} {tag or ('x' if main else 'user')}\n")
    if main and not entries:
        raise ValueError(f"The main dictionary {source} holds no words.")
    return fold("".join(entries))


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


@lru_cache(maxsize=8)
def lexicon(main: str, user: str) -> np.ndarray:
    """An index from the key of each word to a number above `PREFIX` for its tag, and from each prefix to that."""
    words, tags = _words_and_tags(user + main)
    # Leaving out `C++` and its like lets text without Chinese skip the main dictionary.
    chinese_before = np.append(0, np.cumsum(character_table()[words.codes] >> KIND_SHIFT == HAN))
    kept = (words.starts < len(user)) | (chinese_before[words.ends] > chinese_before[words.starts])
    words = words.take(np.flatnonzero(kept))
    prefix_ends, bounds = expand(words.starts + 1, words.ends)
    prefixes = Strings(words.codes, np.repeat(words.starts, np.diff(bounds)), prefix_ends).keys(FOLDED)
    prefixes = count_keys(prefixes)[0]
    values = np.append(tags[kept] & 0x7FFFFFFF | 2, np.full(len(prefixes), PREFIX))
    return build_index(np.append(words.keys(FOLDED), prefixes), values)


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
