"""Texts with entities as character spans, from annotation tools."""

from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain, islice

from sknlp.base.files import StrPath
from sknlp.io import brat
from sknlp.io.exports import SPAN_KEYS, Annotation, annotation_of, fields_of, is_declined
from sknlp.io.headers import ColumnChoice, Columns
from sknlp.io.labelled import Collector, Unannotated, check_choice
from sknlp.io.labels import LabelCase, merge_spellings
from sknlp.io.offsets import UNITS, InvalidSpan, Span, Unit, find_disputed, read_marks, settle_unit
from sknlp.io.records import NumberedRecords, Record, as_text, iter_records, peek_json
from sknlp.io.sources import SAMPLE_ROWS, open_source
from sknlp.io.token_records import holds_tags

# A record's number, its text, and a function that gives its entities or raises `InvalidSpan`.
_Entry = tuple[int | str, str, Callable[[], Annotation | None]]

_EXPECTED = 'Expected records such as {"text": "Ana sleeps", "label": [[0, 3, "PER"]]}.'


def read_spans(
    path: StrPath,
    *,
    offset_unit: Unit | None = None,
    text_column: str | None = None,
    unannotated: Unannotated = None,
    skip_invalid: bool = False,
    label_case: LabelCase = None,
    encoding: str | None = None,
) -> tuple[list[str], list[list[Span]]]:
    """Read texts and their entities, as doccano, Label Studio, Prodigy, spaCy, CLUENER or brat keep them.

    Records without a text or a finished annotation are skipped, with one warning that counts them.

    Parameters
    ----------
    path : str or path-like
        The file, which may be zipped. For brat, a folder, a zip, or either file of one pair.
    offset_unit : {"codepoint", "utf16", "grapheme"}, optional
        What the file's offsets count. These differ after an emoji or a rare Chinese character. By default
        the file must settle it, or an error asks for the unit.
    text_column : str, optional
        The key that holds the text. By default usual names are looked for.
    unannotated : {"keep", "skip"}, optional
        What to do with a long run of texts without entities at the start or the end. By default an error asks.
    skip_invalid : bool, default=False
        Skip and count the texts with a span that does not fit, which are otherwise an error.
    label_case : {"keep", "merge"}, optional
        Whether labels that differ only by case are one. By default an error asks.
    encoding : str, optional
        By default it is detected.

    Returns
    -------
    X : list of str
        The texts.
    y : list of list of tuple
        For each text, sorted ``(start, end, label)`` tuples such that ``text[start:end]`` is the entity.
        They may nest or overlap.

    Examples
    --------
    >>> from pathlib import Path
    >>> _ = Path("all.jsonl").write_text('{"text": "Ana left", "label": [[0, 3, "PER"]]}')
    >>> read_spans("all.jsonl")
    (['Ana left'], [[(0, 3, 'PER')]])
    """
    found = load_spans(path, offset_unit, text_column, unannotated, skip_invalid, label_case, encoding)
    return found.X, found.y


def load_spans(
    path: StrPath,
    offset_unit: Unit | None,
    text_column: Columns,
    unannotated: Unannotated,
    skip_invalid: bool,
    label_case: LabelCase,
    encoding: str | None,
) -> Collector:
    """`read_spans`, with each text's place."""
    check_choice("offset_unit", offset_unit, UNITS)
    check_choice("unannotated", unannotated, ("keep", "skip"))
    if brat.is_brat(path):
        found = Collector(str(path), "file", noun="")
        all_confirmed = _collect(_iter_brat(path, encoding, found), found, offset_unit, skip_invalid)
    else:
        with open_source(path) as source:
            is_json, chunks = peek_json(source, encoding)
            if not is_json:
                raise ValueError(f"{source.name} does not hold JSON records; read_conll reads column files.")
            unit, records = iter_records(chunks, source.name)
            found = Collector(source.name, unit, "record")
            all_confirmed = _collect(_iter_json(records, text_column, found), found, offset_unit, skip_invalid)
    _choose_readings(found)
    if not all_confirmed:
        found.settle_unannotated(unannotated, "entities")
    names = merge_spellings(Counter(span[2] for spans in found.y for span in spans), label_case, found.name)
    if any(label != name for label, name in names.items()):
        found.y = [sorted({(start, end, names[label]) for start, end, label in spans}) for spans in found.y]
    return found.finish(f"found no annotated text; entities belong under one of {SPAN_KEYS}. {_EXPECTED}")


def _iter_brat(path: StrPath, encoding: str | None, found: Collector) -> Iterator[_Entry]:
    def annotation(document: brat.Document) -> Annotation | None:
        if document.standoff is None:
            return None
        marks, n_in_pieces = brat.marks_of(document)
        for _ in range(n_in_pieces):
            found.skip(document.name, "discontinuous entities")
        return Annotation(marks, UNITS, False)

    for document in brat.iter_documents(path, encoding):
        yield document.name, document.text, partial(annotation, document)


def _iter_json(records: NumberedRecords, text_column: Columns, found: Collector) -> Iterator[_Entry]:
    records = (numbered for numbered in records if numbered[1])
    head = list(islice(records, SAMPLE_ROWS))
    if not head:
        raise ValueError(f"{found.name} holds no records.")
    if text_column is None and holds_tags(head[0][1]) and annotation_of(head[0][1], "text") is None:
        raise ValueError(f"{found.name} holds tokens and tags, which read_conll reads.")
    text_key = _find_text_key([fields_of(record) for _, record in head], text_column, found.name)
    for number, record in chain(head, records):
        text = fields_of(record).get(text_key)
        if isinstance(text, list | dict):
            raise ValueError(f"{found.place(number)}: expected a text in {text_key!r}, got {text!r:.60}.")
        if is_declined(record):
            found.skip(number, "that the annotator rejected or ignored")
        else:
            yield number, as_text(text), partial(annotation_of, record, text_key)


def _find_text_key(records: list[Record], text_column: Columns, name: str) -> str:
    keys = list(dict.fromkeys(key for record in records for key in record))
    rows = [list(map(record.get, keys)) for record in records]
    choice = ColumnChoice.of(text_column)
    if len(choice.texts) > 1:
        raise ValueError(f"{name}: spans belong to one text, so text_column= must name one key.")
    try:
        return keys[choice.locate_texts(keys, rows, name)[0]]
    except ValueError as error:
        raise ValueError(f"{error} {_EXPECTED}") from None


def _collect(entries: Iterator[_Entry], found: Collector, offset_unit: Unit | None, skip_invalid: bool) -> bool:
    """Add each text with its spans, or its readings. Tell whether the tool confirms that all were annotated."""
    all_confirmed = True
    for number, text, find_annotation in entries:
        try:
            annotation = find_annotation() if text else None
            if annotation is None:
                found.skip(number, "without a text or an annotation")
                continue
            found.add(
                number, text, read_marks(text, annotation.marks, [offset_unit] if offset_unit else annotation.units)
            )
            all_confirmed &= annotation.is_confirmed
        except InvalidSpan as problem:
            if not skip_invalid:
                raise ValueError(
                    f"{found.place(number)}: {problem}. Correct it, or pass skip_invalid=True to leave such texts out."
                ) from None
            found.skip(number, "with an invalid span")
    return all_confirmed


def _choose_readings(found: Collector) -> None:
    """Read the texts that did not settle their own spans in the one unit that the whole file allows."""
    unsettled = [index for index, spans in enumerate(found.y) if isinstance(spans, dict)]
    examples = [(found.X[index], found.y[index]) for index in unsettled]
    unit = settle_unit(examples)
    if unit is None:
        raise ValueError(
            f"{found.place(found.numbers[unsettled[find_disputed(examples)]])}: the file does not settle what its "
            "offsets count. Pass offset_unit='utf16' if doccano exported it, offset_unit='grapheme' if that project "
            "counts grapheme clusters, or offset_unit='codepoint' if a Python script wrote it."
        )
    for index in unsettled:
        found.y[index] = found.y[index][unit]
