"""Find the header, the text column and the label column of a table."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

Column = str | int | None
Row = Sequence[Any]

# A name in an earlier group wins over one in a later group; two in one group are ambiguous.
_TEXT_NAMES = (
    "text texts 文本",
    "review reviews reviewtext sentence comment content tweet message utterance query texta "
    "评论 評論 评论内容 評論內容 评价内容 評價內容 内容 內容 句子 正文",
    "data body feedback document 评价 評價 留言",
)
_LABEL_NAMES = (
    "label labels 标签 標籤 標簽",
    "sentiment polarity class category target intent emotion topic 情感 情绪 情緒 极性 極性 类别 類別 分类 分類",
    "rating stars star score cats tag 评分 評分 星级 星級",
)
_BOOKKEEPING = re.compile(r"|id|idx|index|unnamed\d+|序号|序號|编号|編號|annotator|annotationid|\w+edat|leadtime")
_MAX_TITLE_ROWS = 30


def _fold(name: Any) -> str:
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", str(name)[:200]).casefold())


def _find(names: Row, wanted: Column, groups: Sequence[str]) -> list[int]:
    if isinstance(wanted, str):
        exact = [index for index, name in enumerate(names) if name == wanted]
        if exact or not _fold(wanted):
            return exact
        groups = [_fold(wanted)]
    folded = [_fold(name) for name in names]
    matches = ([index for index, name in enumerate(folded) if name in group.split()] for group in groups)
    return next(filter(None, matches), [])


def is_header_line(line: str) -> bool:
    """Tell a table's header from running text: it names the text column, among tabs or beside the labels."""
    cells = re.split(r"[\t,;|]", line, maxsplit=1000)
    return bool(_find(cells, None, _TEXT_NAMES) and ("\t" in line.strip() or _find(cells, None, _LABEL_NAMES)))


def _count_filled(row: Row) -> int:
    return sum(bool(cell.strip()) for cell in row)


@dataclass(frozen=True)
class ColumnChoice:
    """The columns that the caller asked for: a name, a position, or None to infer one."""

    text: Column = None
    label: Column = None
    has_header: bool | None = None

    def find_named_header(self, rows: Sequence[Row]) -> int | None:
        """Give the index of the row that names both columns or, above any data, one of them."""
        rows = [] if self.has_header is False else rows[:_MAX_TITLE_ROWS]
        n_named = [
            bool(_find(row, self.text, _TEXT_NAMES)) + bool(_find(row, self.label, _LABEL_NAMES)) for row in rows
        ]
        if 2 in n_named:
            return n_named.index(2)
        # A title above the header may itself be a word such as "Reviews".
        first_wide = next((index for index, row in enumerate(rows) if _count_filled(row) > 1), None)
        first_filled = next((index for index, row in enumerate(rows) if _count_filled(row)), None)
        return next((index for index in (first_wide, first_filled) if index is not None and n_named[index]), None)

    def find_header(self, rows: Sequence[Row]) -> int | None:
        """Give the index of the header row, or None if the table starts with data."""
        named = self.find_named_header(rows)
        if named is not None:
            return named
        first = next((index for index, row in enumerate(rows) if _count_filled(row) > 1), None)
        if self.has_header is not None:
            return (first or 0) if self.has_header and rows else None
        if first is None or any(_holds_labels(rows[first:], index) for index in range(len(rows[first]))):
            return None
        return first

    def locate_text(self, names: Row, rows: Sequence[Row], place: str) -> int:
        """Give the position of the text column. `names` holds positions where there is no header."""
        found = _locate(names, self.text, _TEXT_NAMES)
        if not found and self.text is None:
            labels = self._label_candidates(names, rows)
            found = [
                index
                for index, name in enumerate(names)
                if index not in labels
                and not _BOOKKEEPING.fullmatch(_fold(name))
                and any(index < len(row) and isinstance(row[index], str) and row[index] for row in rows)
            ]
        return _only(found, names, "text", self.text, place)

    def locate_label(self, names: Row, rows: Sequence[Row], text_index: int, place: str) -> int:
        """Give the position of the label column."""
        found = [index for index in self._label_candidates(names, rows) if index != text_index]
        return _only(found, names, "label", self.label, place)

    def _label_candidates(self, names: Row, rows: Sequence[Row]) -> list[int]:
        if self.label is None and list(names) == [0, 1]:
            return [index for index in names if index != self.text and _holds_labels(rows, index)]
        return _locate(names, self.label, _LABEL_NAMES)


def _locate(names: Row, wanted: Column, groups: Sequence[str]) -> list[int]:
    if isinstance(wanted, int):
        return [wanted % len(names)] if -len(names) <= wanted < len(names) else []
    return _find(names, wanted, groups)


def _holds_labels(rows: Sequence[Row], index: int) -> bool:
    """Tell whether a column has a few short values, the first of which cannot be a column's name."""
    values = [row[index].strip() for row in rows if index < len(row) and row[index].strip()]
    return (
        bool(values)
        and max(map(len, values)) <= 60
        and len(set(values)) <= max(2, 0.7 * len(values))
        and (values[0] in values[1:] or bool(re.fullmatch(r"[+-]?[\d.]+|__label__\S+", values[0])))
    )


def _only(found: list[int], names: Row, role: str, wanted: Column, place: str) -> int:
    if len(found) == 1:
        return found[0]
    problem = f"cannot tell which column holds the {role}s"
    if wanted is not None:
        problem = f"{role}_column={wanted!r} does not pick one column of its own"
    listed = ", ".join(f"{name!r:.40}" for name in names[:40])
    raise ValueError(f"{place}: {problem}. Found {listed}; pass a name or position as {role}_column=.")
