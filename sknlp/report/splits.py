"""Held-out rows and folds. Equal texts stay on one side, or a model would be scored on what it has learned."""

from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np

from sknlp.text.folding import fold

Split = tuple[list[int], list[int]]


def text_key(row: str | Sequence[str]) -> str:
    """What equal texts share, whatever their case, width, script, spaces or cutting into tokens."""
    return "".join(fold(row if isinstance(row, str) else "".join(row)).split())


def splits(X: list, y: list, n_folds: int, seed: int | None, spare_lone_texts: bool = True) -> Iterator[Split]:
    """The rows to train on and the rows to hold out, for each fold. Single labels are spread evenly.

    With fewer distinct texts than `n_folds`, there are fewer folds. With `spare_lone_texts`, the only text of a
    class is never held out, since no model could get it right.
    """
    keys = list(map(text_key, X))
    stratum_of = {key: str(label) if np.isscalar(label) else "" for key, label in zip(keys, y, strict=True)}
    sizes = Counter(stratum_of.values())
    # They are spared in any case where a single class would be left to learn from.
    spare_lone_texts |= sum(size > 1 for size in sizes.values()) < 2
    distinct = [key for key, stratum in stratum_of.items() if sizes[stratum] > 1 or not spare_lone_texts]
    if not distinct:
        raise ValueError("Nothing can be held out: the data needs several different texts, and two of some class.")
    shuffled = [distinct[number] for number in np.random.default_rng(seed).permutation(len(distinct))]
    fold_of = {key: turn % n_folds for turn, key in enumerate(sorted(shuffled, key=stratum_of.__getitem__))}
    folds = np.array([fold_of.get(key, -1) for key in keys])
    for number in range(min(n_folds, len(distinct))):
        yield np.flatnonzero(folds != number).tolist(), np.flatnonzero(folds == number).tolist()


def take(rows: Sequence, numbers: Sequence[int]) -> list:
    return [rows[number] for number in numbers]
