"""Tag schemes, and the entities that tags stand for."""

from collections.abc import Iterable, Sequence
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from sknlp.base.inputs import as_rows
from sknlp.numeric.ragged import bounds_of, expand, lengths

# A token's role in its entity.
OUTSIDE, BEGIN, INSIDE, END, SINGLE = range(5)
_ROLES = {"B-": BEGIN, "I-": INSIDE, "M-": INSIDE, "E-": END, "L-": END, "S-": SINGLE, "U-": SINGLE}

# Each scheme's prefix for each role. IOB1 also writes `B-` where an entity follows one of its type.
SCHEMES = {
    "bare": ("", "", "", "", ""),
    "IOB1": ("", "I-", "I-", "I-", "I-"),
    "IOB2": ("", "B-", "I-", "I-", "B-"),
    "BIOES": ("", "B-", "I-", "E-", "S-"),
    "BMES": ("", "B-", "M-", "E-", "S-"),
    "BILOU": ("", "B-", "I-", "L-", "U-"),
}


class Spans(NamedTuple):
    """Entities as parallel arrays: positions among all tokens of a corpus, and type numbers."""

    starts: np.ndarray
    ends: np.ndarray
    types: np.ndarray


def write_tag(scheme: str, role: int, name: str, follows_its_type: bool = False) -> str:
    if role == OUTSIDE:
        return "O"
    if scheme == "IOB1" and follows_its_type and role in (BEGIN, SINGLE):
        return f"B-{name}"
    return SCHEMES[scheme][role] + name


def as_tag_lists(y: Any, name: str = "y") -> list[Sequence[str]]:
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


def distinct_tags(sentences: Sequence[Sequence[str]]) -> set[str]:
    try:
        tags = set(chain.from_iterable(sentences))
    except TypeError:
        tags = {""}
    if not all(isinstance(tag, str) and tag for tag in tags):
        for number, sentence in enumerate(sentences):
            for tag in sentence:
                if not (isinstance(tag, str) and tag):
                    raise ValueError(
                        f"Sentence {number} has the tag {tag!r:.60}, but a string such as 'B-PER' is expected."
                    )
    return set(map(str, tags))


class TagSet:
    """The role and the entity type of each tag in a set."""

    def __init__(self, tags: Iterable[str]) -> None:
        self.tags = sorted(set(tags) - {"O"})
        prefixed = [tag for tag in self.tags if tag[:2] in _ROLES and tag[2:]]
        plain = sorted(set(self.tags) - set(prefixed))
        self.prefixes = {tag[:2] for tag in prefixed}
        # Among bare tags, `E-mail` is a name; beside `B-mail`, or among many `B-` tags, it is not.
        has_pairs = len({tag[2:] for tag in prefixed}) < len(prefixed)
        if plain and (has_pairs or sum(tag[0] in "BI" for tag in prefixed) > len(plain)):
            raise ValueError(
                f"The tags mix schemes: {prefixed[0]!r} has a prefix and {plain[0]!r} has none. "
                "Tokens outside entities must be tagged 'O'."
            )
        self.is_bare = bare = bool(plain) or self.prefixes == {"E-"}
        names = self.tags if bare else [tag[2:] for tag in self.tags]
        self.types = sorted(set(names))
        numbers = {name: number for number, name in enumerate(self.types)}
        self._numbers = {tag: number for number, tag in enumerate(["O", *self.tags])}
        self._roles = np.array([OUTSIDE, *(INSIDE if bare else _ROLES[tag[:2]] for tag in self.tags)], np.int8)
        self._types = np.array([-1, *(numbers[name] for name in names)], np.int32)


def find_spans(roles: np.ndarray, types: np.ndarray, bounds: np.ndarray) -> tuple[Spans, np.ndarray]:
    """The entities as conlleval reads them, and for each gap between tokens whether one type spans it."""
    same_type = np.zeros(len(roles) + 1, np.bool_)
    same_type[1:-1] = types[1:] == types[:-1]
    same_type[bounds] = False
    joined = same_type.copy()
    joined[1:] &= (roles == BEGIN) | (roles == INSIDE)
    joined[:-1] &= (roles == INSIDE) | (roles == END)
    starts = np.flatnonzero((types >= 0) & ~joined[:-1])
    return Spans(starts, np.flatnonzero((types >= 0) & ~joined[1:]) + 1, types[starts]), same_type


class Tagged:
    """A corpus of tags, flat, with its entities."""

    def __init__(self, sentences: Sequence[Sequence[str]], tag_set: TagSet) -> None:
        self.tag_set = tag_set
        self.bounds = bounds_of(lengths(sentences))
        numbers = map(tag_set._numbers.__getitem__, chain.from_iterable(sentences))
        flat = np.fromiter(numbers, np.int32, self.bounds[-1])
        self._roles = tag_set._roles[flat]
        self.spans, self._same_type = find_spans(self._roles, tag_set._types[flat], self.bounds)

    @property
    def scheme(self) -> str:
        prefixes = self.tag_set.prefixes
        if self.tag_set.is_bare:
            return "bare"
        for scheme, marks in (("BILOU", {"L-", "U-"}), ("BMES", {"M-"}), ("BIOES", {"E-", "S-"})):
            if prefixes & marks:
                return scheme
        free_starts = self._roles[self.spans.starts[~self._same_type[self.spans.starts]]]
        return "IOB1" if 2 * np.count_nonzero(free_starts == INSIDE) > len(free_starts) else "IOB2"

    def well_formed(self, scheme: str) -> Spans:
        """The entities that open, and where the scheme asks for it close, with the right prefix."""
        starts, ends, types = self.spans
        first, last = self._roles[starts], self._roles[ends - 1]
        if scheme in ("bare", "IOB1"):
            legal = (first == INSIDE) | self._same_type[starts]
        elif scheme == "IOB2":
            legal = first == BEGIN
        else:
            legal = (first == SINGLE) | ((first == BEGIN) & (last == END))
        return Spans(starts[legal], ends[legal], types[legal])

    def roles(self) -> tuple[np.ndarray, np.ndarray]:
        """Each token's role and type number (-1 outside), whatever the scheme."""
        starts, ends, span_types = self.spans
        roles, types = np.full(self.bounds[-1], OUTSIDE), np.full(self.bounds[-1], -1)
        covered = expand(starts, ends)[0]
        roles[covered], types[covered] = INSIDE, np.repeat(span_types, ends - starts)
        roles[starts], roles[ends - 1] = BEGIN, END
        roles[starts[ends - starts == 1]] = SINGLE
        return roles, types
