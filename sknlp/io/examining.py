"""Working out how a file is read: its format, what it holds, and in which columns. The parsers guess nothing."""

import io
import os
import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import chain, islice, takewhile
from pathlib import Path
from typing import Any, BinaryIO

from sknlp.base.files import StrPath, decode_chunks, encoding_of
from sknlp.io import conll, delimited, exports, headers, opinions, spans
from sknlp.io.description import Description, NumberedRows, Options, Row, Wanted
from sknlp.io.headers import locate
from sknlp.io.records import Record, RecordRow, as_text, iter_parquet, iter_records, peek_json
from sknlp.io.sources import SAMPLE_ROWS, OpenFile, iter_blocks, iter_lines, iter_sheet, open_source

# How a file is read, and its content: the numbered rows below any header, or a column file's blocks of text.
_Examined = tuple[Description, Iterator[Any]]

_XML_START = re.compile(r"\s*<(\?xml|!DOCTYPE|!--|sentences|Reviews)")
_JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")
_TOKEN_KEYS, _TAG_KEYS = ("tokens", "words", "token"), ("ner_tags", "ner", "tags", "labels", "label")
_OUR_LAST_COLUMNS = (["label", "probability"], ["predicted", "probability"])
_UPLOADED_FILE = re.compile(r"(/data/(upload|local-files)/|(s3|gs|azure-blob)://)\S+")
_TABLE_SUFFIXES = (".csv", ".tsv", ".tab")
_NUMBERED_HEADER = re.compile(r"\W{0,2}sent[\w #]{0,20}\W?[\t,;]\W?(token|word)s?\W?[\t,;]", re.IGNORECASE)


@contextmanager
def examined(path: StrPath | BinaryIO, wanted: Wanted, options: Options) -> Iterator[_Examined]:
    is_text_file = isinstance(path, str | os.PathLike) and Path(path).suffix == ".txt"
    if (wanted.spans or wanted.opinions or (wanted.texts and not is_text_file)) and spans.is_brat(path):
        holds = "spans" if wanted.spans else "texts"
        if wanted.opinions and (options.kind or not wanted.spans):
            holds = opinions.settle_kind(str(path), ["terms"], options.kind)
        file = Description(str(path), "brat", holds, columns=["file", "text"], text_columns=[1], unit="file")
        yield file, spans.iter_brat(Path(str(path)), options.encoding)
        return
    with open_source(path) as source:
        file, content = _of_source(source, wanted, options)
        features = [locate(file.columns, column, "feature", file.name) for column in options.features]
        if features and (file.holds not in ("tags", "tokens") or set(features) & set(file.label_columns)):
            raise ValueError(
                f"{file.name}: feature_columns= takes columns beside the tokens, and not that of their tags."
            )
        yield replace(file, feature_columns=features), content


def _of_source(source: OpenFile, wanted: Wanted, options: Options) -> _Examined:
    if source.is_parquet:
        return _of_records(Description(source.name, "parquet", unit="row"), iter_parquet(source), wanted, options)
    if not source.is_workbook:
        return _of_text(source, wanted, options)
    if not wanted.any_texts:
        raise ValueError(
            f"{source.name} is a spreadsheet, and those are read only for texts and labels. Save tokens and tags as "
            "tab-separated text, with a blank line after each sentence."
        )
    sheet, rows = iter_sheet(source, options)
    return _of_table(Description(source.name, "workbook", sheet=sheet, unit="row"), rows, wanted, options)


def _of_text(source: OpenFile, wanted: Wanted, options: Options) -> _Examined:
    # A pipe's encoding is detected as it arrives.
    encoding = options.encoding or (encoding_of(source.stream) if source.stream.seekable() else None)
    description = Description(source.name, "lines", encoding=encoding)
    chunks = decode_chunks(source.stream, source.name, encoding)
    is_table = options.names_cells or source.suffix in _TABLE_SUFFIXES
    # A pipe's first lines cannot be waited for, so it holds plain texts unless the options say otherwise.
    is_pipe = not (source.stream.seekable() or is_table or source.suffix in _JSON_SUFFIXES)
    if wanted.texts and is_pipe and not options.names_tokens:
        return _of_lines(description, chunks)
    is_json, chunks = peek_json(chunks)
    if (is_json or source.suffix in _JSON_SUFFIXES) and options.delimiter is None:
        unit, records = iter_records(chunks, source.name)
        return _of_records(replace(description, format="json", unit=unit), records, wanted, options)

    blocks = iter_blocks(chunks, source.name)
    first = next(blocks, "")
    blocks, head = chain([first], blocks), list(islice(io.StringIO(first, newline=""), SAMPLE_ROWS))
    if _XML_START.match(first) and (wanted.opinions or (wanted.texts and "<sentence" in first)):
        sentences = opinions.read_semeval("".join(blocks), source.name, wanted, options)
        description = replace(description, format="xml", unit="sentence")
        return _of_records(description, enumerate(sentences, 1), wanted, options)
    has_header = bool(head) and headers.is_header_line(head[0])
    if _holds_tokens(head, has_header, wanted, options, source.name):
        description = replace(description, holds="tokens" if wanted.tokens else "tags")
        if not _NUMBERED_HEADER.match(first):
            return conll.describe_columns(description, blocks, options)
    elif wanted.texts and not (wanted.labels or is_table or has_header or delimited.is_fasttext(head)):
        return _of_lines(description, blocks)
    return _of_delimited(description, iter_lines(blocks, source.name), wanted, options)


def _holds_tokens(head: list[str], has_header: bool, wanted: Wanted, options: Options, name: str) -> bool:
    if not wanted.any_texts or (wanted.any_tokens and options.names_tokens):
        return True
    if options.names_cells or ((wanted.labels or wanted.opinions) and options.labels) or wanted == Wanted(texts=True):
        return False
    has_tags = bool(head and _NUMBERED_HEADER.match(head[0])) or conll.has_tag_column(head)
    if has_tags and not wanted.any_tokens:
        advice = "If it is a table, pass label_column=." if wanted.labels else "read_conll reads column files."
        raise ValueError(f"{name} holds tokens and tags, for ner. {advice}")
    # Spans come in a table only under a header.
    return has_tags or (wanted.tags and not wanted.labels and not has_header)


def _of_lines(description: Description, chunks: Iterator[str]) -> _Examined:
    rows = enumerate(([line.rstrip("\r\n")] for line in iter_lines(chunks, description.name)), 1)
    return replace(description, columns=["text"]), rows


def _of_delimited(description: Description, lines: Iterator[str], wanted: Wanted, options: Options) -> _Examined:
    head, name = list(islice(lines, SAMPLE_ROWS)), description.name
    lines, is_open = chain(head, lines), options.delimiter is None
    above_labels = list(takewhile(lambda line: delimited.LABEL_PREFIX not in line, head))
    if is_open and delimited.is_fasttext(head) and not delimited.has_named_header(above_labels, options):
        description = replace(description, format="fasttext", columns=["label", "text"])
        rows = delimited.iter_fasttext(lines, name)
    elif options.delimiter in (None, " ") and delimited.is_number_first(head, name, must_be_sure=is_open):
        description = replace(description, format="label first", columns=["label", "text"])
        rows = delimited.iter_number_first(lines, name)
    else:
        delimiter, rows = delimited.read_delimited(head, lines, name, options)
        description = replace(description, format="delimited", delimiter=delimiter)
    return _of_table(description, rows, wanted, options)


def _of_table(table: Description, rows: NumberedRows, wanted: Wanted, options: Options) -> _Examined:
    head = list(islice(rows, _n_to_sample(wanted)))
    sample, titles = [list(map(str, row)) for _, row in head], []
    if table.holds != "texts":  # A column numbers the sentences.
        tokens = locate(sample[0], 1 if options.token_column is None else options.token_column, "token", table.name)
        tags = locate(sample[0], -1 if options.tag_column is None else options.tag_column, "tag", table.name)
        table = replace(table, columns=sample[0], text_columns=[tokens], label_columns=[tags] * (table.holds == "tags"))
        return table, chain(head[1:], rows)
    header = None if table.columns else headers.find_header(sample[:SAMPLE_ROWS], table.name, options)
    if header is not None:
        names, sample = sample[header], sample[header + 1 :]
        titles, head = head[:header], head[header + 1 :]
        is_ours = table.delimiter and (names[-1] in ("entities", "opinions") or names[-2:] in _OUR_LAST_COLUMNS)
        tool = "Label Studio" if "annotation_id" in names else "sknlp" if is_ours else None
        table = replace(table, columns=names, tool=tool)
    elif not table.columns:
        table = replace(table, columns=list(range(_usual_width(sample))))
    records = (exports.as_record(table.columns, row) for row in sample)
    table = _with_columns(table, sample, records, wanted, options)
    return _with_titles(table, titles, options), chain(head, rows)


def _with_titles(table: Description, titles: list[tuple[int, Row]], options: Options) -> Description:
    """With the rows above the header. If some fill the columns as data does, ask, unless the header was stated."""
    columns = [*table.text_columns[:1], *table.label_columns[:1]]
    rows = {number: row for number, cells in titles if headers.count_filled(row := list(map(as_text, cells))) > 1}
    found = [number for number, row in rows.items() if all("".join(row[i : i + 1]).strip() for i in columns)]
    if found and not options.header:
        raise ValueError(
            f"{table.place(found[0])}: {len(found)} row(s) above the header look like data. Move the header to the "
            "top, or pass header=True to leave them out."
        )
    return replace(table, titles=[row for _, row in titles], left_out=found)


def _n_to_sample(wanted: Wanted) -> int:
    """Tokens are answered as they arrive, and a rare aspect's column may be empty until the last row."""
    return {Wanted(tokens=True): 1, Wanted(opinions=True): sys.maxsize}.get(wanted, SAMPLE_ROWS)


def _usual_width(rows: list[list[str]]) -> int:
    width = headers.usual_width(len(row) for row in rows if any(row)) or 1
    # A delimiter at the end of each line makes no column.
    while width > 1 and not any("".join(row[width - 1 :]).strip() for row in rows):
        width -= 1
    return width


def _of_records(file: Description, records: NumberedRows, wanted: Wanted, options: Options) -> _Examined:
    """The records become rows, with a column for each key, and for each of an annotation tool's controls."""
    head, controls = _sample(records, _n_to_sample(wanted), file.unit == "record")
    filled = [record for _, record in head if record]
    if len(filled) == 1 and (inner := exports.records_under_a_key(filled[0])):
        return _of_records(replace(file, unit="record"), enumerate(inner, 1), wanted, options)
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
    return described, ((number, as_row(record)) for number, record in chain(head, records))


def _sample(records: NumberedRows, enough: int, is_in_memory: bool) -> tuple[list[tuple[int, Record]], list[str]]:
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
    label_columns = [file.columns.index(tags)] if tags else []
    return file if wanted.tokens else replace(file, holds="tags", label_columns=label_columns)


def _with_columns(
    file: Description, sample: list, records: Iterable[Record], wanted: Wanted, options: Options
) -> Description:
    """With the columns of texts, and those of labels or spans."""
    names = file.fields
    if not any(map(any, sample)):
        if wanted.labels or wanted.spans or wanted.opinions:
            raise ValueError(f"{file.name} holds no rows of data, and no records.")
        return replace(file, text_columns=[0] * bool(names))
    records = list(records) if wanted.spans or wanted.opinions else []
    has_spans = wanted.spans and (not wanted.labels or any(map(exports.holds_spans, records)))
    try:
        file = replace(file, text_columns=headers.locate_texts(names, sample, file.name, options))
    except ValueError as error:
        raise ValueError(f"{error} {exports.EXPECTED_SPANS}" if has_spans else error) from None
    if _UPLOADED_FILE.fullmatch(text := "".join(map(str, sample[0][file.text_columns[0] :][:1]))):
        raise ValueError(
            f"{file.name}: the texts are paths of uploaded files, such as {text!r:.60}. Put each file's content in "
            "their place, or import the texts themselves into the annotation tool."
        )
    asks_for_opinions = not wanted.labels or options.kind or options.aspect_column is not None
    if wanted.opinions and (asks_for_opinions or opinions.listed_kind(records)):
        return opinions.with_opinions(file, sample, records, options)
    if has_spans:
        if len(file.text_columns) > 1:
            raise ValueError(f"{file.name}: spans belong to one text, so text_column= must name one key.")
        found = [index for index, key in enumerate(names) if str(key).lower() in exports.SPAN_KEYS]
        return replace(file, holds="spans", label_columns=found)
    labels = _label_columns(file, sample, options, may_lack=wanted.texts) if wanted.labels else []
    return _with_labels(file, labels, sample, options) if labels else file


def _label_columns(file: Description, sample: list, options: Options, may_lack: bool) -> list[int]:
    names, controls = file.fields, file.columns[len(file.fields) :]
    # An annotator's choices come before the fields that were imported with the text, whatever their names.
    if options.label in controls or (options.label is None and len(controls) == 1):
        return [len(names) + controls.index(options.label or controls[0])]
    if options.label is None and controls:
        raise ValueError(f"{file.name}: the annotations answer {controls}. Choose one with label_column=.")
    if options.label is None and not headers.label_candidates(names, sample, file.text_columns, options):
        if file.tool == "sknlp" and "predicted" in names:
            return [names.index("predicted")]
        if may_lack:
            return []
    return headers.locate_labels(names, sample, file.text_columns, file.name, options)


def _with_labels(file: Description, labels: list[int], sample: list, options: Options) -> Description:
    file = replace(file, holds="labels", label_columns=labels, multilabel=options.multilabel)
    if file.tool == "Prodigy" and not file.n_controls:
        return replace(file, is_yes_or_no=len({str(row[labels[0]]) for row in sample}) == 1)
    # Our own CSV joins several labels by a bar, and so their probabilities.
    if file.tool == "sknlp" and options.multilabel is None and labels == [len(file.columns) - 2]:
        answered = (row for row in sample if len(row) == len(file.columns) and row[file.text_columns[0]].strip())
        return replace(file, multilabel="|" if any("|" in row[-1] or not row[-1] for row in answered) else None)
    return file
