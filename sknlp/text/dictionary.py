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

from sknlp.files import read_text
from sknlp.kernel import kernel
from sknlp.text.folding import character_table, decode, encode, fold, fold_codes, has_han
from sknlp.text.hashing import EMPTY_STRING, FOLDED, build_index, extend

Source = str | PathLike[str] | Iterable[str]

# The lexicon's value for a string that only begins an entry.
PREFIX = 1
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


@lru_cache(maxsize=8)
def lexicon(main: str, user: str) -> np.ndarray:
    """An index from the key of each word to the key of its tag, and from each prefix to `PREFIX`."""
    return build_index(*_entry_keys(encode(user + main), len(user), character_table()))


@kernel
def _entry_keys(codes: np.ndarray, user_end: int, table: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Keys and values for `lexicon`, words before prefixes."""
    keys, values = np.empty(len(codes), np.int64), np.full(len(codes), PREFIX, np.int64)
    start = word_count = 0
    prefix_start = len(codes)
    while start < len(codes):
        word_end = start
        while codes[word_end] != 32:
            word_end += 1
        line_end = tag_start = word_end
        while codes[line_end] != 10:
            line_end += 1
            if codes[line_end - 1] == 32:
                tag_start = line_end
        # Leaving out `C++` and its like lets text without Chinese skip the main dictionary.
        if start < user_end or has_han(codes[start:word_end], table):
            key = np.int64(EMPTY_STRING)
            for position in range(start, word_end):
                if position > start:
                    prefix_start -= 1
                    keys[prefix_start] = key
                key = extend(key, codes, position, position + 1, table, FOLDED)
            keys[word_count] = key
            values[word_count] = extend(np.int64(EMPTY_STRING), codes, tag_start, line_end, table, FOLDED)
            word_count += 1
        start = line_end + 1
    total = word_count + len(codes) - prefix_start
    for i in range(word_count, total):
        keys[i] = keys[prefix_start + i - word_count]
    return keys[:total], values[:total]
