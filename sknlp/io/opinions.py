"""Texts with opinions: working out how a file holds them, and reading a polarity for each category or term."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import zip_longest
from typing import Any
from xml.etree.ElementTree import Element, ParseError

from sknlp.io import headers
from sknlp.io.description import Collector, Description, NumberedRows, Options, Row, Wanted
from sknlp.io.exports import CODE_POINTS, Annotation, as_record, holds_spans, mark_of
from sknlp.io.headers import LABEL_NAMES, cell_at, filled_cells, find_usual, locate, names_labels, only_column
from sknlp.io.offsets import InvalidSpan
from sknlp.io.records import Record, as_text
from sknlp.io.spans import collect_spans, iter_annotated
from sknlp.io.table import as_written, merge_spellings, name_classes, parse_labels, text_of

# A row's number, its text, and its opinions as written: a dict from category to polarities, or a list of spans.
_Entry = tuple[int, str, Any]

# What people write where a text does not speak of an aspect.
_UNMENTIONED = re.compile(r"[-–—/]|na|none|not mentioned|未提及|无|無", re.IGNORECASE)

# Annotation tools know only labels, so they are given an aspect and its polarity with this between them.
_PAIRING = ": "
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
        if any(map(holds_spans, records)):
            return replace(file, holds=settle_kind(file.name, ["terms"], options.kind))
    chosen = [locate(names, wanted, "label", file.name) for wanted in options.labels]
    controls = [] if chosen else list(range(len(names), len(file.columns)))
    if len(controls) > 1:
        return replace(file, holds=settle_kind(file.name, ["categories"], options.kind), label_columns=controls)
    for index in (chosen or controls or find_usual(names, LABEL_NAMES))[:1]:
        if _is_half([cell for cell in filled_cells(rows, index) if cell != "[]"], lambda cell: _PAIRING in cell):
            kind = settle_kind(file.name, ["categories"], options.kind)
            return replace(file, holds=kind, label_columns=[index], pairs_labels=True)
    offsets = [index for group in _OFFSET_NAMES for index in find_usual(names, [group])[:1]]
    offsets = offsets if len(offsets) == 2 else []
    taken = {*file.text_columns, *offsets}
    others = [i for i, name in enumerate(names) if i not in taken and name != "" and not headers.is_bookkeeping(name)]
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
    return bool(headers.GAP.fullmatch(cell) or _UNMENTIONED.fullmatch(cell))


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


def read_semeval(xml: str, name: str, wanted: Wanted, options: Options) -> list[Record]:
    """Give each sentence of SemEval's XML, of 2014 to 2016, as a record, with its opinions if they are wanted."""
    from defusedxml import DefusedXmlException, ElementTree

    try:
        sentences = list(ElementTree.fromstring(xml.lstrip()).iter("sentence"))
    except ParseError as error:
        raise ValueError(f"{name} is not valid XML ({error}).") from None
    except DefusedXmlException:
        raise ValueError(f"{name} declares XML entities, which are not expanded. Write them out.") from None
    records: list[Record] = [{"text": sentence.findtext("text")} for sentence in sentences]
    if not wanted.opinions:
        return records
    kinds: dict[str, list] = {"terms": list(map(_terms, sentences)), "categories": list(map(_categories, sentences))}
    held = [kind for kind, rows in kinds.items() if any(rows)]
    if not held:
        raise ValueError(f"{name}: no <sentence> has an <aspectTerm>, <aspectCategory> or <Opinion>.")
    rows = kinds[settle_kind(name, held, options.kind)]
    for number, row in enumerate(rows, 1):
        if isinstance(row, dict) and not all(map(all, row.values())):
            raise ValueError(f"{name}, sentence {number}: a category has no polarity.")
    return [record | {"opinions": row} for record, row in zip(records, rows, strict=True)]


def _terms(sentence: Element) -> list[Record]:
    # The target NULL means that no word names the aspect.
    return [
        {"start": each.get("from"), "end": each.get("to"), "label": each.get("polarity"), "text": term}
        for each in sentence.iter()
        if (term := each.get("term", each.get("target", "NULL"))) != "NULL"
    ]


def _categories(sentence: Element) -> dict[str, list]:
    polarities: dict[str, list] = {}
    for each in sentence.iterfind(".//*[@category]"):
        polarities.setdefault(each.attrib["category"], []).append(each.get("polarity"))
    return polarities


def parse_opinions(file: Description, rows: NumberedRows, options: Options) -> Collector:
    found = Collector(file, "text")
    if not file.label_columns:
        collect_spans(iter_annotated(file, rows, options, found), found, options)
    elif file.holds == "terms":
        entries = _iter_entries(file, rows, found)
        collect_spans(((n, text, partial(_annotation, text, spans)) for n, text, spans in entries), found, options)
    else:
        for number, text, cells in _iter_entries(file, rows, found):
            found.add(number, text, _pairs(cells, file, number))
    _settle_polarities(found, file.holds == "terms", options)
    if file.holds == "categories" and file.format != "xml":
        found.settle_unannotated(options.unannotated, "opinions")
    return found.finish("no row has both a text and opinions.")


def _iter_entries(file: Description, rows: NumberedRows, found: Collector) -> Iterator[_Entry]:
    with_texts = _iter_rows(file, rows, found)
    if file.aspect_columns:
        return _grouped(with_texts, file, found)
    if file.lists_opinions:
        return _listed(with_texts, file, found)
    names = [file.columns[i] for i in file.label_columns]
    return ((number, text, dict(zip(names, cells, strict=True))) for number, text, cells in with_texts)


def _iter_rows(file: Description, rows: NumberedRows, found: Collector) -> Iterator[_Entry]:
    """Yield the rows that have a text, with their cells of aspects and polarities."""
    # Our own output, with a column for each aspect, bears no mark by which to know it.
    if file.delimiter and not file.aspect_columns:
        file = replace(file, tool="sknlp")
    columns = [*file.aspect_columns, *file.label_columns]
    for number, row in rows:
        if (text := text_of(file, number, row)).strip() and row != file.columns:
            yield number, text, [as_written(file, cell_at(row, i)) for i in columns]
        elif not text.strip() and any(as_text(cell).strip() for cell in row):
            found.skip(number, "that are empty")


def _listed(rows: Iterator[_Entry], file: Description, found: Collector) -> Iterator[_Entry]:
    form = list if file.holds == "terms" else dict
    for number, text, cells in rows:
        opinions = as_record(["opinions"], cells)["opinions"]
        if opinions is None:
            found.skip(number, "without an annotation")
        elif opinions and not isinstance(opinions, form):
            raise ValueError(f"{found.place(number)}: expected {file.holds} as above, got {opinions!r:.60}.")
        else:
            yield number, text, opinions or form()


def _grouped(rows: Iterator[_Entry], file: Description, found: Collector) -> Iterator[_Entry]:
    """Join the rows of each text. A row with neither an aspect nor a polarity is a text without opinions."""
    has_terms = file.holds == "terms"
    entries: dict[str, _Entry] = {}
    for number, text, cells in rows:
        aspect, *offsets, polarity = (as_text(cell).strip() for cell in cells)
        text = text if has_terms else text.strip()
        opinions = entries.setdefault(text, (number, text, [] if has_terms else {}))[-1]
        if has_terms and aspect == "NULL":
            continue
        if bool(aspect) != bool(polarity):
            raise ValueError(
                f"{found.place(number)}: {aspect or polarity!r:.40} has no {'polarity' if aspect else 'aspect'} "
                "beside it. Fill that in, or empty both cells."
            )
        if aspect and has_terms:
            opinions.append(dict(zip_longest(("start", "end"), offsets), text=aspect, label=polarity))
        elif aspect:
            opinions.setdefault(aspect, []).append(polarity)
    return iter(entries.values())


def _annotation(text: str, spans: list) -> Annotation:
    return Annotation([mark_of(_with_offsets(text, span)) for span in spans], CODE_POINTS, True)


def _with_offsets(text: str, span: Any) -> Any:
    """A term that comes without offsets must stand in its text once."""
    if not isinstance(span, dict) or span.get("start") is not None or not isinstance(span.get("text"), str):
        return span
    places = list(re.finditer(rf"(?<![A-Za-z]){re.escape(span['text'])}(?![A-Za-z])", text))
    if len(places) != 1:
        raise InvalidSpan(f"the term {span['text']!r:.40} has no start and end, and is in its text {len(places)} times")
    return span | {"start": places[0].start(), "end": places[0].end()}


def _pairs(cells: dict, file: Description, number: int) -> list[tuple[str, str]]:
    pairs = [
        (str(aspect).strip(), polarity)
        for aspect, cell in cells.items()
        for polarity in parse_labels(cell, file, number) or ()
    ]
    if not file.pairs_labels:
        return pairs
    if strays := [label for _, label in pairs if _PAIRING not in label]:
        raise ValueError(f"{file.place(number)}: the label {strays[0]!r:.40} is not like 'food: positive'.")
    return [label.rpartition(_PAIRING)[::2] for _, label in pairs]


def _settle_polarities(found: Collector, has_terms: bool, options: Options) -> None:
    """Spell aspects and polarities alike throughout, and leave out the texts that give one aspect two polarities."""
    counts = Counter(opinion[-1] for row in found.y for opinion in row)
    polarities = name_classes(_less_unmentioned(counts, options, found.name), options, found.name)
    aspects = Counter(() if has_terms else (aspect for row in found.y for aspect, _ in row))
    names = merge_spellings(aspects, options.label_case, found.name)
    rows = zip(found.numbers, found.X, found.y, strict=True)
    found.numbers, found.X, found.y = [], [], []
    for number, text, row in rows:
        pairs = [(each[:2] if has_terms else names[each[0]], each[-1]) for each in row]
        pairs = [(aspect, polarities[polarity]) for aspect, polarity in pairs if polarity in polarities]
        opinions = dict(pairs)
        if len(opinions) < len(set(pairs)):
            found.skip(number, "with two polarities for one aspect")
        else:
            found.add(number, text, [(*span, label) for span, label in opinions.items()] if has_terms else opinions)


def _less_unmentioned(counts: Counter[str], options: Options, name: str) -> Counter[str]:
    """Leave out the words for "not mentioned". Beside -1, 0 and 1, several corpora write -2 for that."""
    if options.missing_labels == "keep":
        return counts
    gaps = set(filter(_UNMENTIONED.fullmatch, counts)) - ({"-"} if "+" in counts else set())
    if "-2" in counts and counts.keys() <= {"-2", "-1", "0", "1"}:
        if options.missing_labels is None:
            raise ValueError(
                f"{name}: -2 may mean that an aspect is not mentioned. Pass missing_labels='skip' if it does, or "
                "missing_labels='keep' if it is a rating."
            )
        gaps.add("-2")
    return Counter({label: count for label, count in counts.items() if label not in gaps})
