"""Find the header, the text columns and the label column of a table."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from statistics import mode
from typing import Any

from sknlp.io.description import Column, Options, Row

# What spreadsheets, pandas and databases write for a missing value.
GAP = re.compile(r"#?n/a|nan|<na>|null|\\n|#(div/0|value|ref|num|null|spill|calc)!|#name\?", re.IGNORECASE)

# A name in an earlier group wins over one in a later group; two in one group are ambiguous.
_TEXT_NAMES = (
    "text texts 文本",
    "review reviews reviewtext sentence comment content tweet message utterance query texta "
    "评论 評論 评论内容 評論內容 评价内容 評價內容 内容 內容 句子 正文",
    "data body feedback document 评价 評價 留言",
)
LABEL_NAMES = (
    "label labels 标签 標籤 標簽",
    "sentiment polarity class category target intent emotion topic "
    "情感 情绪 情緒 极性 極性 类别 類別 分类 分類 情感倾向 情感傾向",
    "rating stars star score cats tag 评分 評分 星级 星級",
)
# Far down a table, only a row with one of these is examined as a header.
_LIKELIEST_NAMES = {form(name) for name in f"{_TEXT_NAMES[0]} {LABEL_NAMES[0]}".split() for form in (str, str.title)}
_BOOKKEEPING = re.compile(
    r"id|idx|index|unnamed\d+|序号|序號|编号|編號|annotator|annotationid|(cre|upd)atedat|leadtime"
)
# The words of a name such as "airline_sentiment" or "ReviewText".
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|[^\W\x00-\x7f]+")
_NUMBER = re.compile(r"[+-]?\d[\d.]*")
# A column's name is a few words, without the punctuation of a sentence.
_NAME = re.compile(r"(?!(na|none|inf|unknown)$)[^\W\d]{1,30}( [^\W\d]{1,30}){0,2}", re.IGNORECASE)
# A number, a flag, or a date or time.
_NO_WORDS = re.compile(r"[-+\d.,:/ TZ%年月日]+|true|false|yes|no|[yn]|(\d+[- ])?[a-z]{3}[- ]\d+(, \d+)?", re.IGNORECASE)
_NO_LETTERS = re.compile(r"[\W_]+")
_MAX_TITLE_ROWS = 30
_LONGEST_NAME = 200


def _fold(name: Any) -> str:
    return _NO_LETTERS.sub("", unicodedata.normalize("NFKC", str(name)[:_LONGEST_NAME]).casefold())


def _find_chosen(names: Row, wanted: Column) -> list[int]:
    if not isinstance(wanted, str):
        return [wanted % len(names)] if -len(names) <= wanted < len(names) else []
    exact = [index for index, name in enumerate(names) if name == wanted]
    return exact or [index for index, name in enumerate(names) if _fold(wanted) and _fold(name) == _fold(wanted)]


def find_usual(names: Row, groups: Sequence[str]) -> list[int]:
    folded = [_fold(name) for name in names]
    matches = ([index for index, name in enumerate(folded) if name in group.split()] for group in groups)
    return next(filter(None, matches), [])


def _find_compound(names: Row, groups: Sequence[str]) -> list[int]:
    """Find the names that end in a usual one, such as "airline_sentiment". Chinese ones need only hold it."""
    usual = set(" ".join(groups).split())
    last_words = ["".join(_WORD.findall(str(name)[:_LONGEST_NAME])[-1:]).lower() for name in names]
    return [
        index
        for index, word in enumerate(last_words)
        if word in usual or any(part in word for part in usual if not part.isascii())
    ]


def names_labels(name: Any) -> bool:
    """Tell whether any word of a column's name is a usual one for labels."""
    return bool(_find_compound(_WORD.findall(str(name)[:_LONGEST_NAME]), LABEL_NAMES))


def is_bookkeeping(name: Any) -> bool:
    return bool(_BOOKKEEPING.fullmatch(_fold(name)))


def is_header_line(line: str) -> bool:
    """Tell a table's header from running text: it names the text column, among tabs or beside other usual names."""
    cells = re.split(r"[\t,;|]", line, maxsplit=1000)
    has_others = "\t" in line.strip() or find_usual(cells, LABEL_NAMES) or any(_fold(cell) == "id" for cell in cells)
    return bool(find_usual(cells, _TEXT_NAMES) and has_others)


def count_filled(row: Row) -> int:
    return sum(bool(cell.strip()) for cell in row)


def find_named_header(rows: Sequence[Row], options: Options) -> int | None:
    """Give the index of the row that has two usual or chosen names or, above any data, one."""
    if options.header is False:
        return None
    for index, row in enumerate(rows):
        is_examined = index < _MAX_TITLE_ROWS or not _LIKELIEST_NAMES.isdisjoint(row)
        if is_examined and _count_names(rows, index, options) == 2:
            return index
    # A title above the header may itself be a word such as "Reviews".
    top = rows[:_MAX_TITLE_ROWS]
    first_wide = next((index for index, row in enumerate(top) if count_filled(row) > 1), None)
    first_filled = next((index for index, row in enumerate(top) if count_filled(row)), None)
    return next((i for i in (first_wide, first_filled) if i is not None and _count_names(rows, i, options)), None)


def _count_names(rows: Sequence[Row], index: int, options: Options) -> int:
    row = rows[index]
    found = [
        _find_chosen(row, wanted) if isinstance(wanted, str) else find_usual(row, groups)
        for wanted, groups in ((options.texts[0] if options.texts else None, _TEXT_NAMES), (options.label, LABEL_NAMES))
    ]
    if all(found) or (any(found) and any(map(is_bookkeeping, row))):
        return 2
    # A class may be called "comment", but then it comes again in other rows.
    column = next(iter(found[0] + found[1]), None)
    if column is not None and len(row) > 1:
        return int(not any(other[column : column + 1] == [row[column]] and other != row for other in rows))
    one_word = [name if name.isascii() and " " not in name else "" for name in row]
    return int(any(found) or all(_find_compound(one_word, groups) for groups in (_TEXT_NAMES, LABEL_NAMES)))


def find_header(rows: Sequence[Row], name: str, options: Options) -> int | None:
    """Give the index of the header row, or None if the table starts with data. Ask if neither has a sign."""
    named = find_named_header(rows, options)
    if named is not None:
        return named
    first = next((index for index, row in enumerate(rows) if count_filled(row) > 1), None)
    if options.header is not None:
        return (first or 0) if options.header and rows else None
    if first is None:
        return None
    columns = [filled_cells(rows[first:], index) for index, cell in enumerate(rows[first]) if cell.strip()]
    is_data = any(_starts_with_a_value(column) or column[0].endswith(tuple(".!。！")) for column in columns)
    is_header = any(map(is_bookkeeping, rows[first])) or (
        all(_NAME.fullmatch(column[0]) for column in columns)
        and any(_holds_only(_NUMBER, cells[1:]) for cells in columns)
    )
    # A column that is chosen by name implies a header, and the error for it lists the names.
    if any(isinstance(column, str) for column in (*options.texts, options.label)):
        is_header = not is_data
    if is_data == is_header:
        raise ValueError(
            f"{name}: cannot tell whether the first row, {_list(rows[first])}, names the columns. Pass header=True "
            "if it does, or header=False if it is data. If its cells are cut wrongly, pass delimiter=."
        )
    return first if is_header else None


def locate_texts(names: Row, rows: Sequence[Row], place: str, options: Options) -> list[int]:
    """Give the positions of the text columns. `names` holds positions where there is no header."""
    if options.texts:
        return [locate(names, wanted, "text", place) for wanted in options.texts]
    found = find_usual(names, _TEXT_NAMES)
    if not found:
        labels = label_candidates(names, rows, [], options)
        found = [i for i, name in enumerate(names) if i not in labels and _fold(name) and not is_bookkeeping(name)]
        found = [i for i in found if any(i < len(row) and isinstance(row[i], str) and row[i] for row in rows)]
        found = [index for index in _find_compound(names, _TEXT_NAMES[:2]) if index in found] or found
    # A name is not enough, unless it is "text" itself.
    fits = find_usual(names, _TEXT_NAMES[:1]) or not any(_holds_only(_NO_WORDS, filled_cells(rows, i)) for i in found)
    return [only_column(found if fits else [], names, "text", None, place)]


def locate_labels(names: Row, rows: Sequence[Row], texts: Sequence[int], place: str, options: Options) -> list[int]:
    """Give the position of the label column, or those of the 0/1 columns that were asked for."""
    if options.labels:
        chosen = [locate(names, wanted, "label", place) for wanted in options.labels]
        return [only_column([i] * (i not in texts), names, "label", options.label, place) for i in chosen]
    found = label_candidates(names, rows, texts, options)
    if "annotation_id" in names:
        labels = {cell for index in found for cell in filled_cells(rows, index)}
        others = [i for i, name in enumerate(names) if i not in (*texts, *found) and not is_bookkeeping(name)]
        found += [i for i in others if _may_be_choices(names[i], filled_cells(rows, i), labels)]
        if len(found) > 1:
            raise ValueError(
                f"{place}: the export does not say which of {_list([names[i] for i in found])} is the annotation "
                "and which came with the text. Pass the control's name as label_column=, or export as JSON."
            )
    return [only_column(found, names, "label", None, place)]


def label_candidates(names: Row, rows: Sequence[Row], texts: Sequence[int], options: Options) -> list[int]:
    if options.label is not None:
        found = _find_chosen(names, options.label)
    elif list(names) == [0, 1]:
        found = [index for index in names if _holds_labels(filled_cells(rows, index))]
    else:
        others = ["" if index in texts else name for index, name in enumerate(names)]
        found = find_usual(others, LABEL_NAMES) or _find_compound(others, LABEL_NAMES)
    return [index for index in found if index not in texts]


def locate(names: Row, wanted: Column, role: str, place: str) -> int:
    return only_column(_find_chosen(names, wanted), names, role, wanted, place)


def cell_at(row: Row, index: int) -> Any:
    """A row may be shorter than its table is wide."""
    return row[index] if index < len(row) else None


def usual_width(widths: Iterable[int]) -> int:
    """The commonest, and of several such the greatest; 0 if there is none."""
    return mode(sorted(widths, reverse=True) or [0])


def filled_cells(rows: Sequence[Row], index: int) -> list[str]:
    return [cell for row in rows if index < len(row) and row[index] is not None and (cell := str(row[index]).strip())]


def _starts_with_a_value(column: list[str]) -> bool:
    """Tell whether a column's first cell cannot be its name."""
    first, *below = column
    return bool(_NUMBER.fullmatch(first) or GAP.fullmatch(first)) or first.startswith("__label__") or first in below


def _holds_only(pattern: re.Pattern[str], column: list[str]) -> bool:
    return bool(column) and all(map(pattern.fullmatch, column))


def _holds_labels(column: list[str]) -> bool:
    """Tell whether a column has a few short values, which come again."""
    is_short = bool(column) and max(map(len, column)) <= 60
    return is_short and len(set(column)) <= max(2, 0.7 * len(column)) and _starts_with_a_value(column)


def _may_be_choices(name: str, column: list[str], labels: set[str]) -> bool:
    is_marked = any(cell in labels or re.search("choices|taxonomy|rating", cell[:15]) for cell in column)
    is_worded = _holds_labels(column) and not _holds_only(_NO_WORDS, column)
    return is_marked or is_worded or bool(find_usual([name], LABEL_NAMES))


def _list(names: Row) -> str:
    return ", ".join(f"{name!r:.40}" for name in names[:40])


def only_column(found: list[int], names: Row, role: str, wanted: Column | None, place: str) -> int:
    if len(found) == 1:
        return found[0]
    problem, option = f"cannot tell which column holds the {role}s", f"{role}_column{'s' * (role == 'feature')}"
    if wanted is not None:
        problem = f"{option}={wanted!r} does not pick one column of its own"
    advice = " If something unusual separates the cells, name it with delimiter=." * (len(names) == 1 or 0 in names)
    raise ValueError(f"{place}: {problem}. Found {_list(names)}; pass a name or position as {option}=.{advice}")
