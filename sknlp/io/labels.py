"""From the cells of a label column to classes."""

import ast
import json
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Collection
from contextlib import suppress
from decimal import Decimal
from typing import Any

from sknlp.io.delimited import LABEL_PREFIX, split_labels
from sknlp.io.description import Description, Options
from sknlp.io.headers import GAP
from sknlp.io.records import as_text

# The labels of one cell. None means that it was left blank, and () that no label applies.
CellLabels = tuple[str, ...] | None

_NUMBER = re.compile(r"[+-]?(0|[1-9][0-9]{0,17})(\.[0-9]+)?([eE][+-]0?[0-9])?")
# Among words these may be classes, such as North America.
_GAP_AMONG_NUMBERS = re.compile(r"na|none", re.IGNORECASE)
_WRITTEN_LIST = re.compile(r"\[.*\]|\{\s*[\"'].*\}", re.DOTALL)
_NUMPY_ITEM = re.compile(r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+"|-?\d++\.?\d*+""")
_NUMPY_LIST = re.compile(rf"\[(?:\s*+(?:{_NUMPY_ITEM.pattern}))++\s*+\]")
_PADDING = re.compile(r"^[\s\u200b\ufeff]+|(?<![\s\u200b\ufeff])[\s\u200b\ufeff]+$")
_LIKELY_SEPARATORS = "#,;|、，；/+ "


def parse_labels(cell: Any, description: Description, number: int) -> CellLabels:
    if isinstance(cell, str):
        cell = _PADDING.sub("", cell)
        if cell.startswith(LABEL_PREFIX):
            cell = split_labels(cell)[0]
        elif _WRITTEN_LIST.fullmatch(cell):
            cell = _parse_written_list(cell)
    if isinstance(cell, list | dict):
        try:
            return _tidy(_flatten(cell))
        except TypeError:
            raise ValueError(
                f"{description.place(number)}: expected a label or a list of labels, got {cell!r:.60}. Choose another "
                "column with label_column=, or use read_spans for entities."
            ) from None
    text, separator = as_text(cell), description.multilabel
    return _tidy(text.split(separator) if separator and not GAP.fullmatch(text) else [text]) if text else None


def _tidy(labels: list[Any]) -> tuple[str, ...]:
    return tuple(filter(None, (_PADDING.sub("", as_text(label)) for label in labels)))


def _parse_written_list(cell: str) -> Any:
    """In CSV, Label Studio writes lists as JSON, and pandas as Python or numpy. Anything else is one label."""
    if _NUMPY_LIST.fullmatch(cell):
        cell = f"[{', '.join(_NUMPY_ITEM.findall(cell))}]"
    for parse in (json.loads, ast.literal_eval):
        with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError, Warning):
            return parse(cell)
    return cell


def _flatten(value: Any, depth: int = 0) -> list[Any]:
    match value:
        case list() if depth == 0:
            return [label for item in value for label in _flatten(item, 1)]
        case {"choices": list(choices)} if "start" not in value and depth < 2:
            return [label for choice in choices for label in _flatten(choice, 2)]
        case {"taxonomy": list(paths)} if "start" not in value and depth < 2:
            return [" > ".join(map(str, path)) for path in paths]
        case {"rating": rating} if "start" not in value and depth < 2:
            return _flatten(rating, 2)
        case dict() if depth == 0 and all(is_chosen in (0, 1) for is_chosen in value.values()):  # spaCy's "cats"
            return [label for label, is_chosen in value.items() if is_chosen]
        case list() | tuple() | dict():
            raise TypeError
    return [value]


def refuse_joined_labels(labels: Collection[str], place_of: Callable[[str], str]) -> None:
    """Ask for `multilabel=` if a label is made of others, or has the same parts as another in a new order."""
    for separator in _LIKELY_SEPARATORS:
        seen: dict[frozenset[str], tuple[str, ...]] = {}
        for label in labels:
            parts = tuple(part.strip() for part in label.split(separator))
            if len(parts) < 2 or not all(parts):
                continue
            if all(part in labels for part in parts) or seen.setdefault(frozenset(parts), parts) != parts:
                raise ValueError(
                    f"{place_of(label)}: {label!r:.60} looks like several labels. Pass multilabel={separator!r} if it "
                    "is, or multilabel='' if it is one class."
                )


def name_classes(counts: Counter[str], options: Options, name: str) -> dict[str, Any]:
    """Map each spelling of a label to its class, leaving out those that mean "no label"."""
    keeps_all = options.missing_labels == "keep"
    labels = {label for label in counts if keeps_all or not GAP.fullmatch(label)}
    numbers = {label: number for label in labels if (number := _as_whole_number(label)) is not None}
    if numbers and all(not keeps_all and _GAP_AMONG_NUMBERS.fullmatch(label) for label in labels - numbers.keys()):
        return numbers
    if all(label.lower() in ("true", "false") for label in labels):
        return {label: label.capitalize() for label in labels}
    words = Counter({label: counts[label] for label in labels - numbers.keys()})
    spelled = {label: "+" * label.startswith("+") + str(number) for label, number in numbers.items()}
    return merge_spellings(words, options.label_case, name) | spelled


def _as_whole_number(label: str) -> int | None:
    digits = unicodedata.normalize("NFKC", label) if label.isdecimal() else label
    number = Decimal(digits) if _NUMBER.fullmatch(digits) else None
    return int(number) if number is not None and number == int(number) else None


def merge_spellings(counts: Counter[str], label_case: str | None, name: str) -> dict[str, str]:
    """Map labels that differ only in width or Unicode form, and on request in case, to one of their spellings."""
    plain = {label: unicodedata.normalize("NFKC", label) for label in counts}
    chosen: dict[str, str] = {}
    names = {}
    # The first spelling of each group names it: a plain one if there is any, and then the commonest.
    for label in sorted(counts, key=lambda label: (label != plain[label], -counts[label], label)):
        names[label] = chosen.setdefault(plain[label] if label_case == "keep" else plain[label].casefold(), label)
        if label_case is None and plain[names[label]] != plain[label]:
            raise ValueError(
                f"{name}: the labels {names[label]!r:.40} ({counts[names[label]]}) and {label!r:.40} "
                f"({counts[label]}) differ only by case. Pass label_case='merge' if they are one, or "
                "label_case='keep' if they are not."
            )
    return names
