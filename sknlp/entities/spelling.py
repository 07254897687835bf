"""How tags are spelled: `B-LOC`, `B_LOC`, `LOC-B`, `b-loc`, a plain `B`, or a bare `LOC`.

A spelling counts only if a whole set of tags fits it, so that bare names such as `E_MAIL` stay bare.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable
from typing import NamedTuple

# What column files write for a tag that is not known.
UNKNOWN_TAG = "?"
# The type of an entity that plain `B` and `I` mark.
UNNAMED_TYPE = "ENTITY"

_LETTERS = frozenset("BIMELSU")
# These letters can make an entity with no other letter's help.
_SELF_SUFFICIENT = frozenset("BISU")


class Spelling(NamedTuple):
    """What stands around the type's name, with `{}` for the letter that gives a token's place in its entity."""

    before: str = "{}-"
    after: str = ""
    is_named: bool = True
    is_lower_case: bool = False
    outside: str = "O"

    @property
    def is_bare(self) -> bool:
        return not self.before and not self.after

    def write(self, letter: str, name: str) -> str:
        letter = letter.lower() if self.is_lower_case else letter
        return self.before.format(letter) + (name if self.is_named else "") + self.after.format(letter)

    def read(self, tag: str) -> tuple[str, str] | None:
        """A tag's letter and type, or None if it is not spelled this way. Bare names count as `I`."""
        if self.is_bare:
            return "I", tag
        letter, name = (tag[:1].upper(), tag[2:]) if self.before else (tag[-1:].upper(), tag[:-2])
        name = name if self.is_named else UNNAMED_TYPE
        return (letter, name) if name and letter in _LETTERS and self.write(letter, name) == tag else None


_USUAL, _BARE = Spelling(), Spelling("", "")
_FORMS = (_USUAL, Spelling("{}_"), Spelling("", "-{}"), Spelling("", "_{}"), Spelling("{}", is_named=False))
_SPELLINGS = [form._replace(is_lower_case=lower) for lower in (False, True) for form in _FORMS]


def is_outside(tag: str) -> bool:
    return tag in ("O", "o")


def looks_like_tags(cells: Iterable[str]) -> bool:
    """Whether most of the cells mark places in entities, or their outside, in one spelling."""
    known = [cell for cell in cells if cell != UNKNOWN_TAG]
    n_outside, others = sum(map(is_outside, known)), [cell for cell in known if not is_outside(cell)]
    for spelling in _SPELLINGS:
        fitting = {cell for cell in set(others) if spelling.read(cell)}
        n_fitting = sum(cell in fitting for cell in others) if _is_plausible(spelling, fitting) else 0
        if 2 * (n_outside + n_fitting) > len(known):
            return True
    return False


def find_spelling(tags: Collection[str]) -> Spelling:
    """The spelling that all the tags fit. Raise if some are surely marked with letters and others are not."""
    outside = "o" if "o" in tags and "O" not in tags else "O"
    inside = set(tags) - {outside}
    fits = [(spelling, {tag for tag in inside if spelling.read(tag)}) for spelling in _SPELLINGS]
    for spelling, fitting in fits:
        if fitting == inside and _is_plausible(spelling, fitting):
            return spelling._replace(outside=outside)
    for spelling, fitting in fits:
        if fitting != inside and _is_beyond_doubt(spelling, fitting, len(inside - fitting)):
            raise ValueError(
                f"The tags mix schemes: {min(fitting)!r} is marked with a letter, and {min(inside - fitting)!r} is "
                f"not, or not in that way. Tokens outside entities must be tagged {outside!r}."
            )
    return _BARE._replace(outside=outside)


def _letters_by_type(spelling: Spelling, tags: Iterable[str]) -> list[set[str]]:
    letters = defaultdict(set)
    for letter, name in filter(None, map(spelling.read, tags)):
        letters[name].add(letter)
    return list(letters.values())


def _is_plausible(spelling: Spelling, tags: Iterable[str]) -> bool:
    """Whether tags that all fit `spelling` could make entities in it, as `E_MAIL` beside `B_CELL` could not."""
    by_type = _letters_by_type(spelling, tags)
    letters = set().union(*by_type)
    if spelling == _USUAL:
        return letters != {"E"}
    has_pairs = any(len(of_type) > 1 for of_type in by_type)
    return bool(letters & {"B", "I"}) and (has_pairs or letters <= _SELF_SUFFICIENT)


def _is_beyond_doubt(spelling: Spelling, fitting: set[str], n_others: int) -> bool:
    by_type = _letters_by_type(spelling, fitting)
    if spelling != _USUAL:
        return spelling.is_named and any({"B", "I"} <= letters for letters in by_type)
    n_usual = sum(len(letters & {"B", "I"}) for letters in by_type)
    return n_usual > n_others or any(len(letters) > 1 for letters in by_type)
