"""Names and regular expressions that need no training, and the files that list them."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from sknlp.base.files import read_text
from sknlp.base.kernel import kernel, work_on
from sknlp.entities.spans import Found, Spans, conflicts_with, without_conflicts
from sknlp.numeric.hashing import EMPTY_STRING, build_index, mix, slot_of
from sknlp.numeric.ragged import bounds_of, lengths
from sknlp.text import gaps
from sknlp.text.documents import Documents
from sknlp.text.folding import CODE_MASK, HAN, KIND_SHIFT, LOWER, MARK, SPACE, UPPER, character_table, encode
from sknlp.text.plain import PlainTexts, respelled
from sknlp.text.scanning import scan_kinds
from sknlp.text.strings import space_out

PatternsByLabel = Mapping[str, Collection[str | re.Pattern[str]]]

# The index's value for a string that only begins a name. Each label has the next two: for names, and for acronyms.
_PREFIX, _FIRST_VALUE = 1, 2
_LONGEST_ACRONYM = 4
_ONE_SPACE = ord(" ")
_IS_A_NAME = -1
# What ends a sentence, and what does so before a space.
_ALWAYS_ENDS, _MAY_END = tuple(map(ord, "。！？\n")), tuple(map(ord, ".!?"))
# No more than so many characters on each side of an acronym count as its sentence.
_LONGEST_HALF_SENTENCE = 300

_HEADING = re.compile(r"\[\s*([^\[\]]*[^\[\]\s])\s*\]")
_EXPRESSION = re.compile(r"/(.+)/([adgimsuxy]*)")
_FLAGS = {"i": re.IGNORECASE, "a": re.ASCII}


class Patterns:
    """Finds what `EntityRecognizer(patterns=...)` was given."""

    def __init__(self, patterns: PatternsByLabel) -> None:
        check_patterns(patterns)
        self._given, self.labels = {label: list(entries) for label, entries in patterns.items()}, list(patterns)
        entries = [(number, entry) for number, label in enumerate(patterns) for entry in patterns[label]]
        self._expressions = [(number, entry) for number, entry in entries if not isinstance(entry, str)]
        self.has_expressions = bool(self._expressions)
        names = [(number, " ".join(respelled(entry).split())) for number, entry in entries if isinstance(entry, str)]
        # Of equal keys the first counts, so a name that is also listed in lower case is no acronym.
        names.sort(key=lambda pair: _is_acronym(pair[1]))
        texts = [name for _, name in names]
        values = [_FIRST_VALUE + 2 * number + _is_acronym(name) for number, name in names]
        codes = encode("\n".join(texts))
        with work_on(codes):
            whole, prefixes = _name_keys(codes, bounds_of(lengths(texts) + 1), character_table(), scan_kinds())
        prefixes = np.unique(prefixes)
        all_values = np.array(values + [_PREFIX] * len(prefixes), np.int64)
        self._index = build_index(np.append(whole, prefixes), all_values) if names else None

    def stands_for(self, patterns: Any) -> bool:
        """Whether these are still the patterns that it was made of. Users may change theirs in place."""
        if not (isinstance(patterns, Mapping) and all(isinstance(own, Collection) for own in patterns.values())):
            return False
        return {label: own if type(own) is list else list(own) for label, own in patterns.items()} == self._given

    def in_texts(self, found: Found, texts: Sequence[str], plain: PlainTexts, may_nest: bool) -> Found:
        """`found` with the matches in the texts, both less their layout and as they are."""
        sides = [_restored(plain, spans) for spans in self._match(plain)]
        if plain.changes:
            as_given = self._match(PlainTexts.of(texts, steps=()), rows=plain.changes)
            sides = [Spans(*np.unique(np.hstack(pair), axis=1)) for pair in zip(sides, as_given, strict=True)]
        return self._overrule(found, sides[0], sides[1], may_nest)

    def in_tokens(self, found: Found, documents: Documents, may_nest: bool) -> Found:
        """`found` with the matches, in the sentences written out, that are whole tokens."""
        sentences = [space_out(tokens) for tokens in documents.tokens.to_rows(documents.sentence_bounds)]
        written = PlainTexts.of(["".join(tokens)[1:] for tokens in sentences], steps=())
        own_ends = (written.offsets[row] + bounds_of(lengths(tokens))[1:] - 1 for row, tokens in enumerate(sentences))
        ends = np.concatenate([written.offsets[:0], *own_ends])
        starts = ends - (documents.tokens.ends - documents.tokens.starts)
        whole = (
            spans.take(np.isin(spans.starts, starts) & np.isin(spans.ends, ends)) for spans in self._match(written)
        )
        names, expressions = (Spans(starts.searchsorted(a), ends.searchsorted(b) + 1, types) for a, b, types in whole)
        return self._overrule(found, names, expressions, may_nest)

    def _match(self, plain: PlainTexts, rows: Iterable[int] | None = None) -> tuple[Spans, Spans]:
        """Every match of a name, and of an expression, also those that overlap."""
        chosen = np.arange(len(plain.texts)) if rows is None else np.array(list(rows), np.int64)
        names = np.zeros((0, 3), np.int64)
        if self._index is not None:
            names = _match_names(plain.codes, plain.offsets, chosen, self._index, character_table(), scan_kinds())
        is_kept = _are_names(names, plain.codes, character_table())
        names[:, 2] //= 2
        offsets = plain.offsets.tolist()
        expressions = [
            (offsets[row] + match.start(), offsets[row] + match.end(), number)
            for number, expression in self._expressions
            for row in chosen.tolist()
            for match in expression.finditer(plain.texts[row])
            if match[0]
        ]
        return Spans(*names[is_kept].T.copy()), Spans(*np.array(expressions, np.int64).reshape(-1, 3).T.copy())

    def _overrule(self, found: Found, names: Spans, expressions: Spans, may_nest: bool) -> Found:
        """The matches, and the entities that conflict with none. Of two matches that do, the longer stays."""
        if not may_nest:
            names = names.take(~_lie_within(names, found.spans))
        spans = Spans(*np.hstack([expressions, names]))
        if not len(spans.starts):
            return found
        spans = spans.take(without_conflicts(spans, np.lexsort((spans.starts, spans.starts - spans.ends)), may_nest))
        labels = [*found.type_names, *(label for label in self.labels if label not in found.type_names)]
        matches = Found(spans, self.labels, np.eye(len(self.labels), dtype=np.float32)[spans.types]).renumbered(labels)
        return Found.join([matches, found.take(~conflicts_with(found.spans, spans, may_nest)).renumbered(labels)])


def _restored(plain: PlainTexts, spans: Spans) -> Spans:
    return Spans(*plain.restored(spans.starts, spans.ends), spans.types)


def _lie_within(names: Spans, entities: Spans) -> np.ndarray:
    """Whether each name is only a part of one of the entities, which are in order and do not overlap."""
    around = entities.starts.searchsorted(names.starts, "right") - 1
    starts, ends = np.append(entities.starts, 0)[around], np.append(entities.ends, 0)[around]
    return (names.ends <= ends) & (names.ends - names.starts < ends - starts)


def _is_acronym(name: str) -> bool:
    return name.isupper() and sum(map(str.isupper, name)) <= _LONGEST_ACRONYM and name.replace(".", "").isalpha()


@kernel
def _are_names(matches: np.ndarray, codes: np.ndarray, table: np.ndarray) -> np.ndarray:
    """False where an acronym matched what is written as a word: `us` in a sentence with capitals, or `Who` first."""
    are_names = np.ones(len(matches), np.bool_)
    for match in range(len(matches)):
        start, end, is_acronym = matches[match, 0], matches[match, 1], matches[match, 2] % 2
        n_capitals = _count(codes, start, end, UPPER, table) if is_acronym else -1
        starts_with_capital = table[codes[start]] >> KIND_SHIFT == UPPER
        if n_capitals == 0:
            first, last = _sentence_edge(codes, start - 1, -1, table) + 1, _sentence_edge(codes, end, 1, table)
            are_names[match] = _count(codes, first, last, UPPER, table) == 0
        elif n_capitals == 1 and starts_with_capital and _count(codes, start, end, LOWER, table) > 1:
            are_names[match] = _count(codes, _sentence_edge(codes, start - 1, -1, table) + 1, start, HAN, table) > 0
    return are_names


@kernel
def _count(codes: np.ndarray, start: int, end: int, least_kind: int, table: np.ndarray) -> int:
    """The characters of that kind or a later one."""
    count = 0
    for position in range(start, end):
        count += int(table[codes[position]] >> KIND_SHIFT >= least_kind)
    return count


@kernel
def _sentence_edge(codes: np.ndarray, position: int, step: int, table: np.ndarray) -> int:
    """The first place from `position`, in the direction of `step`, that ends a sentence or lies outside the text."""
    for _ in range(_LONGEST_HALF_SENTENCE):
        if not 0 <= position < len(codes) or codes[position] in _ALWAYS_ENDS:
            break
        is_before_space = position + 1 < len(codes) and table[codes[position + 1]] >> KIND_SHIFT == SPACE
        if codes[position] in _MAY_END and is_before_space:
            break
        position += step
    return position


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
def _step(
    key: int, codes: np.ndarray, position: int, end: int, table: np.ndarray, kinds: np.ndarray
) -> tuple[int, int]:
    """`key` continued with the word, or the one other character, at `position`; and where that ends."""
    code = codes[np.uint64(position)]
    key, position, is_word = mix(key, table[code] & CODE_MASK), position + 1, kinds[code] > MARK
    while position < end:
        code = codes[np.uint64(position)]
        if not (kinds[code] == MARK or (is_word and kinds[code] > MARK)):
            break
        key, position = mix(key, table[code] & CODE_MASK), position + 1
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
def _name_keys(
    codes: np.ndarray, offsets: np.ndarray, table: np.ndarray, kinds: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The key of each name, and those of its beginnings up to each word edge."""
    whole, prefixes, count = np.zeros(len(offsets) - 1, np.int64), np.empty(len(codes), np.int64), 0
    for name in range(len(whole)):
        key, position, end = np.int64(EMPTY_STRING), offsets[name], offsets[name + 1] - 1
        while position < end and table[codes[position]] >> KIND_SHIFT == SPACE:
            position += 1
        while position < end:
            key, position = _step(key, codes, position, end, table, kinds)
            whole[name] = prefixes[count] = key
            key, position = _cross_space(key, codes, position, end, table)
            count += position < end
    return whole, prefixes[:count]


@kernel
def _match_names(
    codes: np.ndarray, offsets: np.ndarray, rows: np.ndarray, index: np.ndarray, table: np.ndarray, kinds: np.ndarray
) -> np.ndarray:
    """For each name in these rows of the texts: its start, its end, and its value counted from the first."""
    found = [np.int64(0)][:0]
    for text in rows:
        start, end = offsets[text], offsets[text + 1] - 1
        while start < end:
            if table[codes[np.uint64(start)]] >> KIND_SHIFT == SPACE:
                start += 1
                continue
            key, position = _step(np.int64(EMPTY_STRING), codes, start, end, table, kinds)
            next_start = position
            while index[slot_of(index, key), 1]:
                value = index[slot_of(index, key), 1]
                if value > _PREFIX:
                    found.extend([start, position, value - _FIRST_VALUE])
                key, position = _cross_space(key, codes, position, end, table)
                if position == end:
                    break
                key, position = _step(key, codes, position, end, table, kinds)
            start = next_start
    return np.array(found, np.int64).reshape(-1, 3)


def read_patterns(path: Path) -> PatternsByLabel:
    r"""The file behind `--patterns`: under each `[LABEL]`, a name or a `/regular expression/` on each line.

    # A comment starts with a hash and a space.
    [PRODUCT]
    Mate 60 Pro
    [ORDER]
    /ord-\d{6}/i
    """
    patterns: dict[str, list[str | re.Pattern[str]]] = {}
    first_seen: dict[str, tuple[str, int]] = {}
    label = None
    for number, line in enumerate(map(str.strip, read_text(path).splitlines()), 1):
        place = f"{path}, line {number}"
        if not line or line.split()[0] == "#":
            continue
        if heading := _HEADING.fullmatch(line):
            label = heading[1]
            continue
        if label is None:
            raise ValueError(f"{place}: {line!r:.60} has no label. Put a line such as [PRODUCT] above it.")
        other, other_number = first_seen.setdefault(line, (label, number))
        if other != label:
            raise ValueError(
                f"{place}: {line!r:.60} is under [{label}] here, and under [{other}] in line {other_number}."
            )
        patterns.setdefault(label, []).append(_as_pattern(line, place))
    if not patterns:
        raise ValueError(f"{path} has no patterns: expected a line such as [PRODUCT], then a name on each line.")
    return patterns


def _as_pattern(line: str, place: str) -> str | re.Pattern[str]:
    if not (expression := _EXPRESSION.fullmatch(line)):
        return line
    if unknown := set(expression[2]) - _FLAGS.keys():
        raise ValueError(
            f"{place}: {line:.60} has the flag {min(unknown)!r}. The flags are i, to ignore case, and a, so that \\b, "
            "\\w and \\d know only ASCII. Every match is found without any."
        )
    try:
        return re.compile(expression[1], sum(_FLAGS[flag] for flag in set(expression[2])))
    except (re.error, OverflowError, RecursionError) as error:
        raise ValueError(f"{place}: {line:.60} is no valid regular expression: {error}.") from None
