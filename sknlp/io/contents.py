"""Working out what a table or a series of records holds, and in which columns."""

import re
import sys
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain, islice
from typing import Any

from sknlp.io import exports
from sknlp.io.aspects import listed_kind, with_opinions
from sknlp.io.description import Description, Examined, Options, Wanted
from sknlp.io.headers import ColumnChoice, Row, locate
from sknlp.io.records import NumberedRecords, Record, RecordRow
from sknlp.io.sources import SAMPLE_ROWS

_TOKEN_KEYS, _TAG_KEYS = ("tokens", "words", "token"), ("ner_tags", "ner", "tags", "labels", "label")
_OUR_LAST_COLUMNS = (["label", "probability"], ["predicted", "probability"])
_UPLOADED_FILE = re.compile(r"(/data/(upload|local-files)/|(s3|gs|azure-blob)://)\S+")


def examine_table(table: Description, rows: Iterator[tuple[int, Row]], wanted: Wanted, options: Options) -> Examined:
    head = list(islice(rows, _n_to_sample(wanted)))
    rows, sample = chain(head, rows), [list(map(str, row)) for _, row in head]
    if table.holds != "texts":  # A column numbers the sentences.
        tokens = locate(sample[0], 1 if options.token_column is None else options.token_column, "token", table.name)
        tags = locate(sample[0], -1 if options.tag_column is None else options.tag_column, "tag", table.name)
        table = replace(table, columns=sample[0], n_header_rows=1, text_columns=[tokens])
        return Examined(replace(table, label_columns=[tags] * (table.holds == "tags")), rows)
    header = None if table.columns else ColumnChoice(options).find_header(sample[:SAMPLE_ROWS], table.name)
    if header is not None:
        names, sample = sample[header], sample[header + 1 :]
        is_ours = table.delimiter and (names[-1] in ("entities", "opinions") or names[-2:] in _OUR_LAST_COLUMNS)
        tool = "Label Studio" if "annotation_id" in names else "sknlp" if is_ours else None
        table = replace(table, columns=names, n_header_rows=header + 1, tool=tool)
    elif not table.columns:
        table = replace(table, columns=list(range(_usual_width(sample))))
    records = (exports.as_record(table.columns, row) for row in sample)
    return Examined(_with_columns(table, sample, records, wanted, options), rows)


def _n_to_sample(wanted: Wanted) -> int:
    """Tokens are answered as they arrive, and a rare aspect's column may be empty until the last row."""
    return {Wanted(tokens=True): 1, Wanted(opinions=True): sys.maxsize}.get(wanted, SAMPLE_ROWS)


def _usual_width(rows: list[list[str]]) -> int:
    widths = [len(row) for row in rows if any(row)]
    width = max(sorted(set(widths), reverse=True), key=widths.count, default=1)
    # A delimiter at the end of each line makes no column.
    while width > 1 and not any("".join(row[width - 1 :]).strip() for row in rows):
        width -= 1
    return width


def examine_records(file: Description, records: NumberedRecords, wanted: Wanted, options: Options) -> Examined:
    """The records become rows, with a column for each key, and for each of an annotation tool's controls."""
    head, controls = _sample(records, _n_to_sample(wanted), file.unit == "record")
    filled = [record for _, record in head if record]
    if len(filled) == 1 and (inner := exports.records_under_a_key(filled[0])):
        return examine_records(replace(file, unit="record"), enumerate(inner, 1), wanted, options)
    keys = list(dict.fromkeys(key for record in filled for key in exports.fields_of(record)))
    file = replace(file, columns=[*keys, *controls], n_controls=len(controls), tool=exports.tool_of(filled))

    def as_row(record: Record) -> RecordRow:
        row = RecordRow(map(exports.fields_of(record).get, keys))
        row.record = record
        if controls:
            choices = exports.choices_of(record)
            row += [None if choices is None else choices.get(control, []) for control in controls]
        return row

    described = _with_token_lists(file, filled[0] if filled else {}, wanted, options)
    described = described or _with_columns(file, list(map(as_row, filled)), iter(filled), wanted, options)
    return Examined(described, ((number, as_row(record)) for number, record in chain(head, records)))


def _sample(records: NumberedRecords, enough: int, is_in_memory: bool) -> tuple[list[tuple[int, Record]], list[str]]:
    """The first records, and the controls that they answer. The first annotated task may come late."""
    head: list[tuple[int, Record]] = []
    controls: dict[str, Any] = {}
    for number, record in records:
        head.append((number, record))
        controls |= exports.choices_of(record) or {}
        if len(head) >= enough and record and (controls or not (is_in_memory and exports.is_task(record))):
            break
    return head, list(controls)


def _with_token_lists(file: Description, first: Record, wanted: Wanted, options: Options) -> Description | None:
    """None if the records are to be read as texts."""

    def key_of(asked: str | int | None, usual: tuple[str, ...], item_types: set[type]) -> str | None:
        lists = (key for key in (usual if asked is None else [str(asked)]) if type(first.get(key)) is list)
        return next((key for key in lists if set(map(type, first[key])) <= item_types), None)

    tokens = key_of(options.token_column, _TOKEN_KEYS, {str})
    tags = key_of(options.tag_column, _TAG_KEYS, {str, int, type(None)})
    is_tagged = tokens and tags and first[tokens] and (tags == "ner_tags" or len(first[tokens]) == len(first[tags]))
    is_tagged = is_tagged and not options.texts
    if not wanted.any_tokens:
        if is_tagged and not (wanted.texts or options.labels or exports.holds_spans(first)):
            raise ValueError(f"{file.name} holds tokens and tags, for ner, which read_conll reads.")
        return None
    has_only_tokens = wanted.tokens and tokens and "text" not in first
    if wanted.any_texts and not (is_tagged or options.names_tokens or has_only_tokens):
        return None
    if first and (tokens is None or (tags is None and wanted.tags)):
        raise ValueError(
            f'{file.place(1)}: expected lists as in {{"tokens": ["Ana", "sleeps"], "ner_tags": ["B-PER", "O"]}}, but '
            f"the keys are {file.columns[:20]}. Name others with token_column= and tag_column=. read_spans reads "
            "annotation exports."
        )
    file = replace(file, holds="tokens", text_columns=[file.columns.index(tokens)] if tokens else [])
    return (
        file if wanted.tokens else replace(file, holds="tags", label_columns=[file.columns.index(tags)] if tags else [])
    )


def _with_columns(
    file: Description, sample: list, records: Iterable[Record], wanted: Wanted, options: Options
) -> Description:
    """With the columns of texts, and those of labels or spans."""
    names, choice = file.fields, ColumnChoice(options)
    if not any(map(any, sample)):
        if wanted.labels or wanted.spans or wanted.opinions:
            raise ValueError(f"{file.name} holds no rows of data, and no records.")
        return replace(file, text_columns=[0] * bool(names))
    records = list(records) if wanted.spans or wanted.opinions else []
    has_spans = wanted.spans and (not wanted.labels or any(map(exports.holds_spans, records)))
    try:
        file = replace(file, text_columns=choice.locate_texts(names, sample, file.name))
    except ValueError as error:
        raise ValueError(f"{error} {exports.EXPECTED_SPANS}" if has_spans else error) from None
    if _UPLOADED_FILE.fullmatch(text := "".join(map(str, sample[0][file.text_columns[0] :][:1]))):
        raise ValueError(
            f"{file.name}: the texts are paths of uploaded files, such as {text!r:.60}. Put each file's content in "
            "their place, or import the texts themselves into the annotation tool."
        )
    asks_for_opinions = not wanted.labels or options.kind or options.aspect_column is not None
    if wanted.opinions and (asks_for_opinions or listed_kind(records)):
        return with_opinions(file, sample, records, options)
    if has_spans:
        if len(file.text_columns) > 1:
            raise ValueError(f"{file.name}: spans belong to one text, so text_column= must name one key.")
        found = [index for index, key in enumerate(names) if str(key).lower() in exports.SPAN_KEYS]
        return replace(file, holds="spans", label_columns=found)
    labels = _label_columns(file, sample, choice, may_lack=wanted.texts) if wanted.labels else []
    return _with_labels(file, labels, sample, options) if labels else file


def _label_columns(file: Description, sample: list, choice: ColumnChoice, may_lack: bool) -> list[int]:
    names, controls = file.fields, file.columns[len(file.fields) :]
    # An annotator's choices come before the fields that were imported with the text, whatever their names.
    if choice.label in controls or (choice.label is None and len(controls) == 1):
        return [len(names) + controls.index(choice.label or controls[0])]
    if choice.label is None and controls:
        raise ValueError(f"{file.name}: the annotations answer {controls}. Choose one with label_column=.")
    if choice.label is None and not choice.label_candidates(names, sample, file.text_columns):
        if file.tool == "sknlp" and "predicted" in names:
            return [names.index("predicted")]
        if may_lack:
            return []
    return choice.locate_labels(names, sample, file.text_columns, file.name)


def _with_labels(file: Description, labels: list[int], sample: list, options: Options) -> Description:
    file = replace(file, holds="labels", label_columns=labels, multilabel=options.multilabel)
    if file.tool == "Prodigy" and not file.n_controls:
        return replace(file, is_yes_or_no=len({str(row[labels[0]]) for row in sample}) == 1)
    # Our own CSV joins several labels by a bar, and so their probabilities.
    if file.tool == "sknlp" and options.multilabel is None and labels == [len(file.columns) - 2]:
        answered = (row for row in sample if len(row) == len(file.columns) and row[file.text_columns[0]].strip())
        return replace(file, multilabel="|" if any("|" in row[-1] or not row[-1] for row in answered) else None)
    return file
