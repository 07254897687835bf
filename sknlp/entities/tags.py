"""The one parser of tags: from tag lists in any scheme and spelling to spans, and back."""

from collections.abc import Iterable, Sequence
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from sknlp.base.inputs import as_rows
from sknlp.entities.spans import MAYBE, NO, NO_TYPE, YES, Span, Spans, Targets, span_lists
from sknlp.entities.spelling import Spelling, find_spelling
from sknlp.numeric.ragged import bounds_of, lengths

Tag = str | None

# A token's role in its entity.
OUTSIDE, BEGIN, INSIDE, END, SINGLE = ROLES = range(5)
_ROLE_OF_LETTER = {"B": BEGIN, "I": INSIDE, "M": INSIDE, "E": END, "L": END, "S": SINGLE, "U": SINGLE}
# Each scheme's letter for each role. IOB1 also writes `B` where an entity follows one of its type.
_LETTERS = {"bare": "OIIII", "IOB1": "OIIII", "IOB2": "OBIIB", "BIOES": "OBIES", "BMES": "OBMES", "BILOU": "OBILU"}
# The type number of tokens whose tag is None.
_UNKNOWN_TYPE = NO_TYPE - 1


class Notation(NamedTuple):
    """How a corpus writes its tags."""

    scheme: str = "IOB2"
    spelling: Spelling = Spelling()

    @property
    def marks_starts(self) -> bool:
        return self.scheme not in ("bare", "IOB1")

    @property
    def marks_ends(self) -> bool:
        return self.marks_starts and self.scheme != "IOB2"

    def write(self, role: int, name: str, follows_its_type: bool = False) -> str:
        if role == OUTSIDE:
            return self.spelling.outside
        must_stand_apart = self.scheme == "IOB1" and follows_its_type and role in (BEGIN, SINGLE)
        return self.spelling.write("B" if must_stand_apart else _LETTERS[self.scheme][role], name)


IOB2 = Notation()


def as_tag_lists(y: Any, name: str = "y") -> list[Sequence[Tag]]:
    rows = y.tolist() if isinstance(y, np.ndarray) else as_rows(y, name)
    if not set(map(type, rows)) <= {list, tuple}:
        for number, row in enumerate(rows):
            if not isinstance(row, list | tuple | np.ndarray):
                raise ValueError(f"Row {number} of {name} is {row!r:.60}, but a list of tags is expected.")
    return rows


def check_lengths(first: np.ndarray, second: np.ndarray, first_name: str, second_name: str) -> None:
    """Raise unless two corpora, given by their sentence lengths, line up."""
    if len(first) != len(second):
        raise ValueError(f"There are {len(first)} sentences of {first_name} but {len(second)} of {second_name}.")
    for number in np.flatnonzero(first != second)[:1]:
        raise ValueError(f"Sentence {number} has {first[number]} {first_name} but {second[number]} {second_name}.")


def distinct_tags(sentences: Sequence[Sequence[Tag]]) -> set[str]:
    """The tags that occur, other than None."""
    try:
        tags = set(chain.from_iterable(sentences)) - {None}
    except TypeError:
        tags = {""}
    if not all(isinstance(tag, str) and tag for tag in tags):
        for number, sentence in enumerate(sentences):
            for tag in sentence:
                if not (tag is None or (isinstance(tag, str) and tag)):
                    raise ValueError(
                        f"Sentence {number} has the tag {tag!r:.60}, but a string such as 'B-PER' is expected, "
                        "or None where the tag is not known."
                    )
    return set(map(str, tags))


def find_spans(roles: np.ndarray, types: np.ndarray, bounds: np.ndarray) -> Spans:
    """The entities of tokens with these roles and type numbers, as conlleval reads them."""
    continues = np.zeros(len(roles) + 1, np.bool_)
    stays_open, follows_on = (roles == BEGIN) | (roles == INSIDE), (roles == INSIDE) | (roles == END)
    continues[1:-1] = (types[1:] == types[:-1]) & stays_open[:-1] & follows_on[1:]
    continues[bounds] = False
    starts = np.flatnonzero((types >= 0) & ~continues[:-1])
    return Spans(starts, np.flatnonzero((types >= 0) & ~continues[1:]) + 1, types[starts])


class Tagged:
    """A corpus of tags with its entities. Corpora that are compared are read with each other's tags as `others`."""

    def __init__(self, sentences: Sequence[Sequence[Tag]], others: Iterable[str] = ()) -> None:
        tags = distinct_tags(sentences) | set(others)
        self.spelling = find_spelling(tags)
        parts = {tag: found for tag in sorted(tags - {self.spelling.outside}) if (found := self.spelling.read(tag))}
        self.tags, self.letters = list(parts), {letter for letter, _ in parts.values()}
        self.type_names = sorted({name for _, name in parts.values()})
        self.bounds = bounds_of(lengths(sentences))

        numbers = {tag: number for number, tag in enumerate([self.spelling.outside, None, *parts])}
        flat = np.fromiter(map(numbers.__getitem__, chain.from_iterable(sentences)), np.int32, self.bounds[-1])
        type_numbers = {name: number for number, name in enumerate(self.type_names)}
        roles = [OUTSIDE, OUTSIDE, *(_ROLE_OF_LETTER[letter] for letter, _ in parts.values())]
        types = [NO_TYPE, _UNKNOWN_TYPE, *(type_numbers[name] for _, name in parts.values())]
        self._roles, self._types = np.array(roles, np.int8)[flat], np.array(types, np.int32)[flat]
        self.unknown = self._types == _UNKNOWN_TYPE
        self.spans = find_spans(self._roles, self._types, self.bounds)

    def _neighbours(self) -> tuple[np.ndarray, np.ndarray]:
        """The type of the token before each entity, and of the one after it, within its sentence."""
        before, after = np.append(NO_TYPE, self._types), np.append(self._types, NO_TYPE)
        before[self.bounds] = after[self.bounds] = NO_TYPE
        return before[self.spans.starts], after[self.spans.ends]

    @property
    def notation(self) -> Notation:
        if self.spelling.is_bare:
            return Notation("bare", self.spelling)
        for scheme, own_letters in (("BILOU", {"L", "U"}), ("BMES", {"M"}), ("BIOES", {"E", "S"})):
            if self.letters & own_letters:
                return Notation(scheme, self.spelling)
        # The two others differ in how an entity starts where none of its type comes before.
        before = self._neighbours()[0]
        free_starts = self._roles[self.spans.starts[(before != self.spans.types) & (before != _UNKNOWN_TYPE)]]
        is_iob1 = self.letters == {"I"} or 2 * np.count_nonzero(free_starts == INSIDE) > len(free_starts)
        return Notation("IOB1" if is_iob1 else "IOB2", self.spelling)

    def well_formed(self, notation: Notation) -> Spans:
        """The entities that open, and where the scheme asks for it close, with the right letter."""
        first, last = self._roles[self.spans.starts], self._roles[self.spans.ends - 1]
        if notation.marks_ends:
            return self.spans.take((first == SINGLE) | ((first == BEGIN) & (last == END)))
        if notation.marks_starts:
            return self.spans.take(first == BEGIN)
        return self.spans.take((first == INSIDE) | (self._neighbours()[0] == self.spans.types))

    def targets(self, notation: Notation) -> Targets:
        if not self.unknown.any():
            return Targets(self.spans, self.type_names, self.bounds)
        before, after = self._neighbours()
        first, last = self._roles[self.spans.starts], self._roles[self.spans.ends - 1]
        earlier = (before == _UNKNOWN_TYPE) & ((first == INSIDE) | (first == END))
        later = (after == _UNKNOWN_TYPE) & ((last == BEGIN) | (last == INSIDE))
        starts_there = np.where(earlier, NO if notation.marks_starts else MAYBE, YES)
        ends_there = np.where(later, NO if notation.marks_ends else MAYBE, YES)
        return Targets(self.spans, self.type_names, self.bounds, self.unknown, starts_there, ends_there)


def spans_of(sentences: Sequence[Sequence[Tag]], others: Iterable[str] = ()) -> list[list[Span]]:
    """Each sentence's entities as `(start, end, label)`, counted in its tokens."""
    tagged = Tagged(sentences, others)
    return span_lists(tagged.spans, tagged.bounds, tagged.type_names)


def tags_of(spans: Iterable[Sequence[Any]], n_tokens: int, notation: Notation = IOB2) -> list[str]:
    """The tags of a sentence, given its entities as `(start, end, label)` in tokens. They must not overlap."""
    tags = [notation.spelling.outside] * n_tokens
    previous_end, previous_label = 0, None
    for start, end, label, *_ in sorted(spans, key=lambda span: span[0]):
        if start < previous_end:
            raise ValueError(f"Tags cannot hold entities that overlap, as {previous_label} and {label} do here.")
        roles = [SINGLE] if end - start == 1 else [BEGIN, *[INSIDE] * (end - start - 2), END]
        follows_its_type = (start, label) == (previous_end, previous_label)
        tags[start:end] = [notation.write(role, label, follows_its_type) for role in roles]
        previous_end, previous_label = end, label
    return tags
