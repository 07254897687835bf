"""Texts with entities as character spans, from annotation tools."""

from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice

from sknlp.io import brat, exports
from sknlp.io.description import Collector, Examined, Options
from sknlp.io.exports import EXPECTED_SPANS, SPAN_KEYS, Annotation, as_record
from sknlp.io.labels import merge_spellings
from sknlp.io.offsets import UNITS, InvalidSpan, read_marks, settle_unit
from sknlp.io.records import RecordRow
from sknlp.io.table import text_of

# A record's number, its text, and a function that gives its entities or raises `InvalidSpan`.
_Entry = tuple[int | str, str, Callable[[], Annotation | None]]


def parse_spans(file: Examined, options: Options) -> Collector:
    found = Collector(file.description, "" if file.description.format == "brat" else "record")
    collect_spans(iter_annotated(file, options, found), found, options)
    names = merge_spellings(Counter(span[2] for spans in found.y for span in spans), options.label_case, found.name)
    if any(label != name for label, name in names.items()):
        found.y = [sorted({(start, end, names[label]) for start, end, label in spans}) for spans in found.y]
    return found.finish(f"found no annotated text; entities belong under one of {SPAN_KEYS}. {EXPECTED_SPANS}")


def _iter_brat(file: Examined, found: Collector) -> Iterator[_Entry]:
    def annotation(document: brat.Document) -> Annotation | None:
        if document.standoff is None:
            return None
        marks, n_in_pieces = brat.marks_of(document)
        for _ in range(n_in_pieces):
            found.skip(document.name, "discontinuous entities")
        return Annotation(marks, UNITS, False)

    for _, document in file.content:
        yield document.name, document.text, partial(annotation, document)


def iter_annotated(file: Examined, options: Options, found: Collector) -> Iterator[_Entry]:
    description = file.description
    if description.format == "brat":
        yield from _iter_brat(file, found)
        return
    text_key = str(description.columns[description.text_columns[0]])
    for number, row in islice(file.content, description.n_header_rows, None):
        record = row.record if isinstance(row, RecordRow) else as_record(description.columns, row) if any(row) else {}
        if description.tool == "Prodigy" and options.unannotated is None and exports.is_one_suggestion(record):
            raise ValueError(
                f"{found.place(number)}: Prodigy asked only whether one entity is right, so the text may hold others. "
                "Review the texts with ner.correct, or pass unannotated='keep' to take them as complete."
            )
        if exports.is_declined(record):
            found.skip(number, "that the annotator rejected or ignored")
        elif record:
            yield number, text_of(description, number, row), partial(exports.annotation_of, record, text_key)


def collect_spans(entries: Iterator[_Entry], found: Collector, options: Options) -> None:
    """Add each text with its spans, as indices of the string."""
    all_confirmed = True
    for number, text, find_annotation in entries:
        try:
            annotation = find_annotation() if text else None
            if annotation is None:
                found.skip(number, "without a text or an annotation")
                continue
            units = [options.offset_unit] if options.offset_unit else annotation.units
            found.add(number, text, read_marks(text, annotation.marks, units))
            all_confirmed &= annotation.is_confirmed
        except InvalidSpan as problem:
            if not options.skip_invalid:
                raise ValueError(
                    f"{found.place(number)}: {problem}. Correct it, or pass skip_invalid=True to leave such texts out."
                ) from None
            found.skip(number, "with an invalid span")
    _choose_readings(found)
    if not all_confirmed:
        found.settle_unannotated(options.unannotated, "entities")


def _choose_readings(found: Collector) -> None:
    """Read the texts that did not settle their own spans in the one unit that the whole file allows."""
    unsettled = [index for index, spans in enumerate(found.y) if isinstance(spans, dict)]
    unit = settle_unit([(found.X[index], found.y[index]) for index in unsettled])
    if unit is None:
        disputed = next(
            i for i in unsettled if any(found.y[i].get(other) != found.y[i].get("utf16") for other in UNITS)
        )
        raise ValueError(
            f"{found.place(found.numbers[disputed])}: the file does not settle what its "
            "offsets count. Pass offset_unit='utf16' if doccano exported it, offset_unit='grapheme' if that project "
            "counts grapheme clusters, or offset_unit='codepoint' if a Python script wrote it."
        )
    for index in unsettled:
        found.y[index] = found.y[index][unit]
