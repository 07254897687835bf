"""Names and regular expressions that always match."""

import re
from collections.abc import Collection, Mapping
from itertools import pairwise
from typing import Any

import numpy as np

from sknlp.base.kernel import kernel
from sknlp.entities.nesting import conflicts_with, without_conflicts
from sknlp.entities.spans import Found, Spans
from sknlp.numeric.hashing import EMPTY_STRING, build_index, mix, slot_of
from sknlp.numeric.ragged import bounds_of, lengths
from sknlp.text import gaps
from sknlp.text.documents import Documents, Source
from sknlp.text.folding import CODE_MASK, HAN, KIND_SHIFT, MARK, SPACE, character_table, decode, encode
from sknlp.text.strings import space_out

PatternsByLabel = Mapping[str, Collection[str | re.Pattern[str]]]

# The index's value for a string that only begins a name. Labels are numbered from the next one.
_PREFIX = 1
_ONE_SPACE = ord(" ")
_IS_A_NAME = -1


class Patterns:
    """Finds what `EntityRecognizer(patterns=...)` was given."""

    def __init__(self, patterns: PatternsByLabel) -> None:
        check_patterns(patterns)
        self.labels = list(patterns)
        entries = [(number, entry) for number, label in enumerate(patterns) for entry in patterns[label]]
        self._expressions = [(number, entry) for number, entry in entries if not isinstance(entry, str)]
        names = [" ".join(entry.split()) for _, entry in entries if isinstance(entry, str)]
        numbers = np.array([number for number, entry in entries if isinstance(entry, str)], np.int64)
        whole, prefixes = _name_keys(encode("\n".join(names)), bounds_of(lengths(names) + 1), character_table())
        values = np.append(numbers + _PREFIX + 1, np.full(len(prefixes), _PREFIX))
        self._index = build_index(np.append(whole, prefixes), values) if names else None

    def find(self, documents: Documents) -> Found:
        """Every match, also those that overlap."""
        spans = self._match(documents.source) if documents.source else self._match_tokens(documents)
        spans = spans.take(np.lexsort((spans.types, -spans.ends, spans.starts)))
        return Found(spans, self.labels, np.eye(len(self.labels), dtype=np.float32)[spans.types])

    def _match(self, source: Source) -> Spans:
        matches = [np.zeros((0, 3), np.int64)]
        if self._index is not None:
            matches.append(_match_names(source.codes, source.offsets, self._index, character_table()))
        joined, offsets = decode(source.codes) if self._expressions else "", source.offsets.tolist()
        for number, expression in self._expressions:
            found = [
                (start + match.start(), start + match.end(), number)
                for start, end in pairwise(offsets)
                for match in expression.finditer(joined[start : end - 1])
                if match[0]
            ]
            matches.append(np.array(found, np.int64).reshape(-1, 3))
        return Spans(*np.concatenate(matches).T.copy())

    def _match_tokens(self, documents: Documents) -> Spans:
        """The matches, in the sentences written out, that are whole tokens."""
        sentences = [space_out(tokens) for tokens in documents.tokens.to_rows(documents.sentence_bounds)]
        texts = ["".join(tokens)[1:] for tokens in sentences]
        offsets = bounds_of(lengths(texts) + 1)
        ends = np.concatenate(
            [offsets[:0], *(offsets[row] + bounds_of(lengths(s))[1:] - 1 for row, s in enumerate(sentences))]
        )
        starts = ends - (documents.tokens.ends - documents.tokens.starts)
        spans = self._match(Source(encode("\n".join(texts)), offsets, np.zeros((2, 0), np.int64)))
        spans = spans.take(np.isin(spans.starts, starts) & np.isin(spans.ends, ends))
        return Spans(starts.searchsorted(spans.starts), ends.searchsorted(spans.ends) + 1, spans.types)


def overrule(found: Found, matches: Found, may_nest: bool) -> Found:
    """The matches, and the model's entities that do not conflict with one. Of two matches that do, the longer stays."""
    if not len(matches):
        return found
    names = [*found.type_names, *(label for label in matches.type_names if label not in found.type_names)]
    matches, found = matches.renumbered(names), found.renumbered(names)
    matches = matches.take(
        without_conflicts(matches.spans, np.argsort(matches.spans.starts - matches.spans.ends, kind="stable"), may_nest)
    )
    return Found.join([matches, found.take(~conflicts_with(found.spans, matches.spans, may_nest))])


def check_patterns(patterns: Any) -> None:
    if not isinstance(patterns, Mapping):
        raise ValueError(f"patterns must be a dict from labels to lists of names and re.Pattern, got {patterns!r:.60}.")
    for label, entries in patterns.items():
        if not (isinstance(label, str) and label):
            raise ValueError(f"patterns has the label {label!r}, but a string is expected.")
        if isinstance(entries, str | bytes | Mapping) or not isinstance(entries, Collection):
            raise ValueError(f"patterns[{label!r}] is {entries!r:.60}, but a list of names and re.Pattern is expected.")
        for number, entry in enumerate(entries):
            text = entry.pattern if isinstance(entry, re.Pattern) else entry.strip() if isinstance(entry, str) else None
            if not (isinstance(text, str) and text):
                raise ValueError(
                    f"Entry {number} of patterns[{label!r}] is {entry!r:.60}, but a name or a re.Pattern is expected."
                )


def pack_patterns(patterns: PatternsByLabel) -> dict[str, dict[str, Any]]:
    """Patterns as a few strings and arrays, which any model file holds, and holds quickly."""
    packed = {}
    for label, entries in patterns.items():
        texts = [entry if isinstance(entry, str) else entry.pattern for entry in entries]
        flags = np.array([_IS_A_NAME if isinstance(entry, str) else entry.flags for entry in entries], np.int32)
        packed[label] = {"text": "".join(texts), "bounds": bounds_of(lengths(texts)), "flags": flags}
    return packed


def unpack_patterns(packed: Mapping[str, Mapping[str, Any]]) -> PatternsByLabel:
    def entries(text: str, bounds: np.ndarray, flags: np.ndarray) -> list[str | re.Pattern[str]]:
        ranges = zip(bounds[:-1].tolist(), bounds[1:].tolist(), flags.tolist(), strict=True)
        return [text[a:b] if kind == _IS_A_NAME else re.compile(text[a:b], kind) for a, b, kind in ranges]

    return {label: entries(**arrays) for label, arrays in packed.items()}


@kernel
def _step(key: int, codes: np.ndarray, position: int, end: int, table: np.ndarray) -> tuple[int, int]:
    """`key` continued with the word, or the one other character, at `position`; and where that ends."""
    entry = np.int64(table[codes[np.uint64(position)]])
    key, position, is_word = mix(key, entry & CODE_MASK), position + 1, entry >> KIND_SHIFT > MARK
    while position < end:
        entry = np.int64(table[codes[np.uint64(position)]])
        if not (entry >> KIND_SHIFT == MARK or (is_word and entry >> KIND_SHIFT > MARK)):
            break
        key, position = mix(key, entry & CODE_MASK), position + 1
    return key, position


@kernel
def _cross_space(key: int, codes: np.ndarray, start: int, end: int, table: np.ndarray) -> tuple[int, int]:
    """`key` continued with any whitespace at `start`, and where that ends: at `end`, if no name crosses it."""
    position = start
    while position < end and table[codes[np.uint64(position)]] >> KIND_SHIFT == SPACE:
        position += 1
    if position in (start, end):
        return key, position
    kind = gaps.kind_of_space(codes, start, position, False)
    if kind in (gaps.TAB, gaps.BLANK_LINE):
        return key, end
    is_in_chinese = table[codes[start - 1]] >> KIND_SHIFT == HAN and table[codes[position]] >> KIND_SHIFT == HAN
    return key if kind == gaps.LINE and is_in_chinese else mix(key, _ONE_SPACE), position


@kernel
def _name_keys(codes: np.ndarray, offsets: np.ndarray, table: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The key of each name, and those of its beginnings up to each word edge."""
    whole, prefixes, count = np.zeros(len(offsets) - 1, np.int64), np.empty(len(codes), np.int64), 0
    for name in range(len(whole)):
        key, position, end = np.int64(EMPTY_STRING), offsets[name], offsets[name + 1] - 1
        while position < end and table[codes[position]] >> KIND_SHIFT == SPACE:
            position += 1
        while position < end:
            key, position = _step(key, codes, position, end, table)
            whole[name] = prefixes[count] = key
            key, position = _cross_space(key, codes, position, end, table)
            count += position < end
    return whole, np.unique(prefixes[:count])


@kernel
def _match_names(codes: np.ndarray, offsets: np.ndarray, index: np.ndarray, table: np.ndarray) -> np.ndarray:
    """A row of start, end and label for each name in the texts."""
    found = [np.int64(0)][:0]
    for text in range(len(offsets) - 1):
        start, end = offsets[text], offsets[text + 1] - 1
        while start < end:
            if table[codes[np.uint64(start)]] >> KIND_SHIFT == SPACE:
                start += 1
                continue
            key, position = _step(np.int64(EMPTY_STRING), codes, start, end, table)
            next_start = position
            while index[slot_of(index, key), 1]:
                value = index[slot_of(index, key), 1]
                if value > _PREFIX:
                    found.extend([start, position, value - _PREFIX - 1])
                key, position = _cross_space(key, codes, position, end, table)
                if position == end:
                    break
                key, position = _step(key, codes, position, end, table)
            start = next_start
    return np.array(found, np.int64).reshape(-1, 3)
