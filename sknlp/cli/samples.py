"""Labelled data from several files, as one."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from sknlp.base.inputs import holds_texts
from sknlp.base.tables import format_table
from sknlp.cli.data import Reading
from sknlp.io.labelled import Labelled
from sknlp.io.labels import LabelCase, merge_spellings
from sknlp.report.answers import label_lists
from sknlp.report.comparison import given_entities
from sknlp.report.splits import splits, take

_FEWEST_SAMPLES = 5
_HELD_OUT_ONE_IN = 5


def read_samples(
    reading: Reading, entities: bool, paths: Sequence[Path], dev: Path | None = None
) -> tuple[Labelled, Labelled | None]:
    """The samples of `paths`, joined, and those of `dev`, with labels of one form."""
    files = [*paths, dev] if dev else [*paths]
    parts = [reading.labelled(path, entities) for path in files]
    for path, part in zip(files, parts, strict=True):
        if holds_texts(part.X) != holds_texts(parts[0].X):
            raise ValueError(f"{files[0]} and {path} must be of one kind: both tokens with tags, or both span exports.")
    parts = parts if entities or len(parts) < 2 else _with_alike_labels(parts, reading.label_case, name_files(files))
    held_out = parts.pop() if dev else None
    joined = Labelled(*([item for part in parts for item in part[field]] for field in range(len(Labelled._fields))))
    if paths and len(joined.X) < _FEWEST_SAMPLES:
        raise ValueError(f"The data has {len(joined.X)} samples; training needs at least {_FEWEST_SAMPLES}.")
    return joined, held_out


def _with_alike_labels(parts: list[Labelled], label_case: LabelCase, name: str) -> list[Labelled]:
    """Each file was read alone: they may differ in a label's spelling, or in giving numbers, strings or lists."""
    lists = [[row if isinstance(row, list) else [row] for row in part.y] for part in parts]
    labels = [label for rows in lists for row in rows for label in row]
    if any(isinstance(label, str) for label in labels):
        spelled = merge_spellings(Counter(map(str, labels)), label_case, name)
        lists = [[[spelled[str(label)] for label in row] for row in rows] for rows in lists]
    several = any(isinstance(row, list) for part in parts for row in part.y)
    return [
        part._replace(y=rows if several else [row[0] for row in rows]) for part, rows in zip(parts, lists, strict=True)
    ]


def subset(data: Labelled, rows: Sequence[int]) -> Labelled:
    return Labelled(*(take(column, rows) for column in data))


def hold_out(data: Labelled, seed: int) -> tuple[Labelled, Labelled]:
    """Four fifths to train on, and a fifth that shares no text with them."""
    train, held_out = next(splits(data.X, data.y, _HELD_OUT_ONE_IN, seed))
    return subset(data, train), subset(data, held_out)


def count_labels(data: Labelled, entities: bool) -> str:
    """A table of every class or entity type, the commonest first."""
    if entities:
        counts = Counter(span[2] for spans in given_entities(data.X, data.y)[1] for span in spans)
    else:
        counts = Counter(label for labels in label_lists(data.y) for label in labels)
    header = ["type in the data", "entities"] if entities else ["class in the data", "rows"]
    return format_table([header, *counts.most_common()])


def name_files(paths: Sequence[Path]) -> str:
    return ", ".join(map(str, paths))
