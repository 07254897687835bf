"""What a student is given: the labelled rows, and the teacher's answers for the others."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple, TypeVar

import numpy as np

from sknlp.entities.nesting import outermost
from sknlp.entities.spans import Entity
from sknlp.entities.tags import Notation, tags_of
from sknlp.numeric.ragged import lengths
from sknlp.text.scanning import scan
from sknlp.vectors import uncached
from sknlp.vectors.streaming import in_groups

T = TypeVar("T")

# A class is among a row's soft targets if it has this chance.
_LEAST_CHANCE = 0.1
_PHRASES_PER_ROW, _MOST_PHRASES, _LONGEST_PHRASE = 2, 50_000, 10
# A teacher that has learned from few whole texts is often wrong about phrases.
_PHRASE_WEIGHT = 0.3


class Lesson(NamedTuple):
    rows: list
    targets: list
    weights: np.ndarray


def ask(answer: Callable[[list], Iterable[T]], rows: list, verbose: bool | None) -> list[T]:
    """The answers for all rows, asked a group at a time, which bounds an encoder's memory."""
    answers: list[Any] = [None] * len(rows)
    with uncached(), in_groups("Labelling", lengths(rows), verbose) as groups:
        for numbers, advance in groups:
            for number, result in zip(numbers, answer([rows[number] for number in numbers]), strict=True):
                answers[number] = result
            advance(1)
    return answers


def phrases(rows: list, rng: np.random.Generator) -> list:
    """Short runs of words or Chinese characters from random rows. Answers for them tell which part of a text counts."""
    count = min(_PHRASES_PER_ROW * len(rows), _MOST_PHRASES)
    return [_phrase(rows[number], rng) for number in rng.integers(len(rows), size=count)]


def _phrase(row: Any, rng: np.random.Generator) -> Any:
    starts, ends = scan([row])[0][1:] if isinstance(row, str) else (range(len(row)), range(1, len(row) + 1))
    if not len(starts):
        return row
    length = min(int(rng.integers(_LONGEST_PHRASE)) + 1, len(starts))
    first = rng.integers(len(starts) - length + 1)
    return row[starts[first] : ends[first + length - 1]]


def of_tokens(sentences: list, found: list[list[Entity]], notation: Notation) -> Lesson:
    targets = [tags_of(outermost(row), len(tokens), notation) for tokens, row in zip(sentences, found, strict=True)]
    return Lesson(sentences, targets, np.ones(len(sentences)))


def of_texts(texts: list[str], found: list[list[Entity]]) -> Lesson:
    return Lesson(texts, [[entity[:3] for entity in row] for row in found], np.ones(len(texts)))


def of_classes(rows: list, chances: np.ndarray, classes: list, is_soft: bool, n_whole: int) -> Lesson:
    """Each row with its likeliest class or, for a student that takes weights, with each likely one by its chance.

    The rows after the first `n_whole` are phrases.
    """
    is_kept = np.array([name is not None for name in classes])
    best = chances.argmax(axis=1)
    is_given = np.eye(len(classes), dtype=np.bool_)[best] | (is_soft & (chances >= _LEAST_CHANCE))
    shares = chances * (is_given & is_kept & is_kept[best][:, None])
    numbers, columns = np.nonzero(shares)
    weights = shares[numbers, columns] / shares.sum(axis=1)[numbers]
    weights[numbers >= n_whole] *= _PHRASE_WEIGHT
    return Lesson([rows[number] for number in numbers], [classes[column] for column in columns], weights)


def of_label_sets(rows: list, chances: np.ndarray, classes: list) -> Lesson:
    targets = [
        [classes[column] for column in np.flatnonzero(row > 0.5) if classes[column] is not None] for row in chances
    ]
    return Lesson(rows, targets, np.ones(len(rows)))
