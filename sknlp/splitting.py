"""The one splitter. Equal texts stay on one side, or a model would be scored on what it has learned."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import filterfalse
from typing import Any, NamedTuple

import numpy as np

from sknlp.base.inputs import words_of
from sknlp.text.folding import fold
from sknlp.text.plain import respelled

Split = tuple[list[int], list[int]]

_NEVER_HELD_OUT = -1
_SENTENCE_END = re.compile(r"(?<=[。！？\n])|(?<=[.!?]\s)")
# A sentence of so many characters does not stand in two texts by chance.
_TELLING_LENGTH = 12


def text_key(row: str | Sequence[str]) -> str:
    """What equal texts share, whatever their case, width, script, spaces or cutting into tokens."""
    return "".join(fold(respelled(row if isinstance(row, str) else "".join(words_of([row])[0]))).split())


class Lineup(NamedTuple):
    """The distinct texts in a line, class by class and shuffled within each.

    So any evenly spaced places hold each class's share. The arrays have an entry for each row.
    """

    places: np.ndarray
    leads_its_class: np.ndarray
    is_alone_in_class: np.ndarray

    @classmethod
    def of(cls, keys: np.ndarray, classes: np.ndarray, rng: np.random.Generator) -> "Lineup":
        """Rows with equal `keys` hold one text."""
        _, firsts, texts = np.unique(keys, return_index=True, return_inverse=True)
        classes, shuffled = classes[firsts], rng.permutation(len(firsts))
        line = shuffled[np.argsort(classes[shuffled], kind="stable")]
        places, is_edge = np.argsort(line)[texts], np.diff(classes[line], prepend=-1, append=-1) != 0
        return cls(places, is_edge[places], is_edge[places] & is_edge[places + 1])

    def held_out(self, share: float) -> np.ndarray:
        """Which rows make up a `share` of the texts. Each class keeps a text to learn from."""
        is_due = np.floor((self.places + 1) * share + 0.5) > np.floor(self.places * share + 0.5)
        return is_due & ~self.leads_its_class

    def folds(self, count: int, spare_lone_texts: bool = True) -> np.ndarray:
        """Each row's fold. The only text of a class can be spared, since no model could get it right."""
        return np.where(self.is_alone_in_class & spare_lone_texts, _NEVER_HELD_OUT, self.places % count)


def splits(X: list, y: list, n_folds: int, seed: int | None, spare_lone_texts: bool = True) -> Iterator[Split]:
    """The rows to train on and the rows to hold out, for each fold that has any. Single labels are spread evenly."""
    classes = _numbered(str(label) if np.isscalar(label) else "" for label in y)
    lineup = Lineup.of(_numbered(map(text_key, X)), classes, np.random.default_rng(seed))
    # Lone texts are spared in any case where a single class would be left to learn from.
    folds = lineup.folds(n_folds, spare_lone_texts or len(set(classes[~lineup.is_alone_in_class])) < 2)
    if (folds == _NEVER_HELD_OUT).all():
        raise ValueError("Nothing can be held out: the data needs several different texts, and two of some class.")
    for number in np.setdiff1d(folds, _NEVER_HELD_OUT):
        yield np.flatnonzero(folds != number).tolist(), np.flatnonzero(folds == number).tolist()


def without_sentences_of(held_out: list, rows: list) -> list:
    """`rows` less what they share with the held-out ones: whole rows, and the sentences of longer texts."""

    def letters_of(row: str | Sequence[str]) -> str:
        return "".join(filter(str.isalnum, text_key(row)))

    wholes = set(map(letters_of, held_out))
    sentences = {letters_of(sentence) for row in held_out for sentence in _sentences(row)}
    telling = defaultdict(list)
    for key in sentences:
        if len(key) >= _TELLING_LENGTH:
            telling[key[:_TELLING_LENGTH]].append(key)

    def is_held_out(sentence: str) -> bool:
        key = letters_of(sentence)
        found = (telling.get(key[start : start + _TELLING_LENGTH], ()) for start in range(len(key)))
        return (bool(key) and key in wholes) or any(other in key for others in found for other in others)

    def rest(row: Any) -> Any:
        kept = "".join(filterfalse(is_held_out, _sentences(row)))
        return kept if isinstance(row, str) else row if kept == " ".join(row) else []

    rests = (rest(row) for row in rows if letters_of(row) not in wholes)
    return [row for row in rests if "".join(row).strip()]


def _sentences(row: str | Sequence[str]) -> list[str]:
    return _SENTENCE_END.split(row if isinstance(row, str) else " ".join(row))


def _numbered(keys: Iterable[str]) -> np.ndarray:
    numbers: dict[str, int] = {}
    return np.array([numbers.setdefault(key, len(numbers)) for key in keys], np.int64)
