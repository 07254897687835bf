"""Texts with opinions: a polarity for each category, or for each term."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import zip_longest
from typing import Any

from sknlp.io.aspects import PAIRING, UNMENTIONED
from sknlp.io.description import Collector, Description, Examined, Options
from sknlp.io.exports import CODE_POINTS, Annotation, as_record, mark_of
from sknlp.io.headers import cell_at
from sknlp.io.labels import merge_spellings, name_classes, parse_labels
from sknlp.io.offsets import InvalidSpan
from sknlp.io.records import as_text
from sknlp.io.spans import collect_spans, iter_annotated
from sknlp.io.table import as_written, rows_below_header, text_of

# A row's number, its text, and its opinions as written: a dict from category to polarities, or a list of spans.
_Entry = tuple[int, str, Any]


def parse_opinions(file: Examined, options: Options) -> Collector:
    description = file.description
    found = Collector(description, "text")
    if not description.label_columns:
        collect_spans(iter_annotated(file, options, found), found, options)
    elif description.holds == "terms":
        entries = _iter_entries(file, options, found)
        collect_spans(((n, text, partial(_annotation, text, spans)) for n, text, spans in entries), found, options)
    else:
        for number, text, cells in _iter_entries(file, options, found):
            found.add(number, text, _pairs(cells, description, found, number))
    _settle_polarities(found, description.holds == "terms", options)
    if description.holds == "categories" and description.format != "xml":
        found.settle_unannotated(options.unannotated, "opinions")
    return found.finish("no row has both a text and opinions.")


def _iter_entries(file: Examined, options: Options, found: Collector) -> Iterator[_Entry]:
    rows = _iter_rows(file, options, found)
    if file.description.aspect_columns:
        return _grouped(rows, file.description, found)
    if file.description.lists_opinions:
        return _listed(rows, file.description, found)
    names = [file.description.columns[i] for i in file.description.label_columns]
    return ((number, text, dict(zip(names, cells, strict=True))) for number, text, cells in rows)


def _iter_rows(file: Examined, options: Options, found: Collector) -> Iterator[tuple[int, str, list]]:
    """Yield the rows that have a text, with their cells of aspects and polarities."""
    description = file.description
    # Our own output, with a column for each aspect, bears no mark by which to know it.
    if description.delimiter and not description.aspect_columns:
        description = replace(description, tool="sknlp")
    columns = [*description.aspect_columns, *description.label_columns]
    for number, row in rows_below_header(file, options, found):
        if (text := text_of(description, number, row)).strip() and row != description.columns:
            yield number, text, [as_written(description, cell_at(row, i)) for i in columns]
        elif not text.strip() and any(as_text(cell).strip() for cell in row):
            found.skip(number, "that are empty")


def _listed(rows: Iterator[tuple[int, str, list]], description: Description, found: Collector) -> Iterator[_Entry]:
    form = list if description.holds == "terms" else dict
    for number, text, cells in rows:
        opinions = as_record(["opinions"], cells)["opinions"]
        if opinions is None:
            found.skip(number, "without an annotation")
        elif opinions and not isinstance(opinions, form):
            raise ValueError(f"{found.place(number)}: expected {description.holds} as above, got {opinions!r:.60}.")
        else:
            yield number, text, opinions or form()


def _grouped(rows: Iterator[tuple[int, str, list]], description: Description, found: Collector) -> Iterator[_Entry]:
    """Join the rows of each text. A row with neither an aspect nor a polarity is a text without opinions."""
    has_terms = description.holds == "terms"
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


def _pairs(cells: dict, description: Description, found: Collector, number: int) -> list[tuple[str, str]]:
    pairs = [
        (str(aspect).strip(), polarity)
        for aspect, cell in cells.items()
        for polarity in parse_labels(cell, description, number) or ()
    ]
    if not description.pairs_labels:
        return pairs
    if strays := [label for _, label in pairs if PAIRING not in label]:
        raise ValueError(f"{found.place(number)}: the label {strays[0]!r:.40} is not like 'food: positive'.")
    return [label.rpartition(PAIRING)[::2] for _, label in pairs]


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
    gaps = set(filter(UNMENTIONED.fullmatch, counts)) - ({"-"} if "+" in counts else set())
    if "-2" in counts and counts.keys() <= {"-2", "-1", "0", "1"}:
        if options.missing_labels is None:
            raise ValueError(
                f"{name}: -2 may mean that an aspect is not mentioned. Pass missing_labels='skip' if it does, or "
                "missing_labels='keep' if it is a rating."
            )
        gaps.add("-2")
    return Counter({label: count for label, count in counts.items() if label not in gaps})
