"""Working out how a file holds opinions: under one key, as spans, in a row for each aspect, or in a column for each."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace

from sknlp.io import exports
from sknlp.io.description import Description, Options
from sknlp.io.headers import (
    GAP,
    LABEL_NAMES,
    Row,
    filled_cells,
    find_usual,
    is_bookkeeping,
    locate,
    names_labels,
    only_column,
)
from sknlp.io.records import Record

# What people write where a text does not speak of an aspect.
UNMENTIONED = re.compile(r"[-–—/]|na|none|not mentioned|未提及|无|無", re.IGNORECASE)

# Annotation tools know only labels, so they are given an aspect and its polarity with this between them.
PAIRING = ": "
_ASPECT_NAMES = {
    "categories": ("aspectcategory aspect 方面", "category subject topic attribute 主题 主題 属性 屬性 维度 維度"),
    "terms": ("aspectterm term 方面词 方面詞", "target 评价对象 評價對象"),
}
_OFFSET_NAMES = ("from start begin startoffset", "to end endoffset")
_POLARITY = re.compile(
    r"(very )?(pos(itive)?|neg(ative)?|neu(tral)?|good|bad)|mixed|conflict|[正负負][面向]|中[性立]|[好中差][评評]?"
    r"|[积積消][极極]|一般|不?[满滿]意",
    re.IGNORECASE,
)
_RATING = re.compile(r"'?[+-]?(\d|10)([.,][05])?")
_MOST_POLARITIES = 5


def listed_kind(records: Sequence[Record]) -> str | None:
    """The kind of opinions that the records hold under the key "opinions", if they do."""
    forms = (type(record["opinions"]) for record in records if record.get("opinions"))
    return next(("terms" if form is list else "categories" for form in forms if form in (list, dict)), None)


def settle_kind(name: str, kinds: Sequence[str], kind: str | None) -> str:
    """Choose among the kinds of opinions that a file holds."""
    if kind is None and len(kinds) > 1:
        raise ValueError(f"{name} holds both terms and categories. Pass kind='terms' or kind='categories'.")
    if kind not in (None, *kinds):
        raise ValueError(f"{name} holds {kinds[0]}, not {kind}. Pass kind={kinds[0]!r}.")
    return kind or kinds[0]


def with_opinions(file: Description, rows: Sequence[Row], records: Sequence[Record], options: Options) -> Description:
    """With the kind of opinions, and the columns of their aspects and polarities."""
    names = file.fields
    if not options.labels and options.aspect_column is None:
        if kind := listed_kind(records):
            kind = settle_kind(file.name, [kind], options.kind)
            return replace(file, holds=kind, label_columns=[names.index("opinions")], lists_opinions=True)
        if any(map(exports.holds_spans, records)):
            return replace(file, holds=settle_kind(file.name, ["terms"], options.kind))
    chosen = [locate(names, wanted, "label", file.name) for wanted in options.labels]
    controls = [] if chosen else list(range(len(names), len(file.columns)))
    if len(controls) > 1:
        return replace(file, holds=settle_kind(file.name, ["categories"], options.kind), label_columns=controls)
    for index in (chosen or controls or find_usual(names, LABEL_NAMES))[:1]:
        if _is_half([cell for cell in filled_cells(rows, index) if cell != "[]"], lambda cell: PAIRING in cell):
            kind = settle_kind(file.name, ["categories"], options.kind)
            return replace(file, holds=kind, label_columns=[index], pairs_labels=True)
    offsets = [index for group in _OFFSET_NAMES for index in find_usual(names, [group])[:1]]
    offsets = offsets if len(offsets) == 2 else []
    taken = {*file.text_columns, *offsets}
    others = [i for i, name in enumerate(names) if i not in taken and name != "" and not is_bookkeeping(name)]
    cells = {i: [cell for cell in filled_cells(rows, i) if not _is_gap(cell)] for i in others}
    worded = _worded(cells)
    rated = [i for i in others if _is_half(cells[i], _RATING.fullmatch)]
    fitting = chosen or worded or rated

    is_wide = len(chosen or [i for i in fitting if not names_labels(names[i])]) > 1 and options.aspect_column is None
    if not is_wide and (long := _with_aspect_column(file, offsets, options)):
        named = [i for i in others if names_labels(names[i]) and i not in long.aspect_columns]
        found = chosen or [i for i in named if i in fitting] or named
        return replace(long, label_columns=[only_column(found, names, "label", None, file.name)])
    # A column such as "stars" or "sentiment" is about the whole text.
    aspects = chosen or [i for i in fitting if not find_usual([names[i]], LABEL_NAMES)]
    if not (chosen or (aspects and isinstance(names[0], str) and _are_all_aspects(aspects, cells, fitting, len(rows)))):
        raise ValueError(
            f"{file.name}: cannot tell which of {list(names[:40])} hold opinions. If each aspect has a column, name "
            "them all with label_column=. If each has a row, name the aspects' column with aspect_column= and the "
            "polarities' with label_column=."
        )
    return replace(file, holds=settle_kind(file.name, ["categories"], options.kind), label_columns=aspects)


def _is_half(column: list[str], fits: Callable[[str], object]) -> bool:
    """A slip of the pen must not cost a whole column."""
    return 2 * sum(map(bool, map(fits, column))) >= len(column) > 0


def _worded(cells: dict[int, list[str]]) -> list[int]:
    """The columns of usual words for polarities, or of words that stand beside those in another column."""
    words = {cell for column in cells.values() if _is_half(column, _POLARITY.fullmatch) for cell in column}
    return [i for i, column in cells.items() if _is_half(column, words.__contains__)]


def _are_all_aspects(aspects: list[int], cells: dict[int, list[str]], fitting: list[int], n_rows: int) -> bool:
    """Tell whether these columns are beyond doubt, and no other could be an aspect's too."""
    others = [set(column) for i, column in cells.items() if column and i not in fitting]
    if not any(_RATING.fullmatch(cell) for i in aspects for cell in cells[i][:1]):
        return not any(len(values) <= _MOST_POLARITIES and any(map(_POLARITY.fullmatch, values)) for values in others)
    # Small numbers may as well count guests or votes. Among other columns, an aspect shows itself by its empty cells.
    is_clean = all(_RATING.fullmatch(cell) for i in aspects for cell in cells[i])
    return is_clean and (not others or all(len(cells[i]) < n_rows for i in aspects))


def _is_gap(cell: str) -> bool:
    return bool(GAP.fullmatch(cell) or UNMENTIONED.fullmatch(cell))


def _with_aspect_column(file: Description, offsets: list[int], options: Options) -> Description | None:
    """None unless some column names each row's aspect."""
    names = file.fields
    found = {kind: own for kind, groups in _ASPECT_NAMES.items() if (own := find_usual(names, groups))}
    if options.aspect_column is not None:
        column = [locate(names, options.aspect_column, "aspect", file.name)]
        found = {kind: own for kind, own in found.items() if own == column} or {"categories": column}
    if not found:
        return None
    # A lone column, such as "aspect", holds terms if offsets stand beside it.
    if len(found) == 1 and (options.kind or (offsets and not find_usual(names, _ASPECT_NAMES["terms"]))):
        found = {options.kind or "terms": found.popitem()[1]}
    kind = settle_kind(file.name, list(found), options.kind)
    aspect = only_column(found[kind], names, "aspect", None, file.name)
    return replace(file, holds=kind, aspect_columns=[aspect, *offsets] if kind == "terms" else [aspect])
