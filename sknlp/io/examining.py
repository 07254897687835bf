"""Working out a file's format from its first rows. `contents` goes on from there, and the parsers guess nothing."""

import io
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import chain, islice, takewhile
from pathlib import Path
from typing import BinaryIO

from sknlp.base.files import StrPath
from sknlp.io import brat, delimited, layout, semeval
from sknlp.io.aspects import settle_kind
from sknlp.io.contents import examine_records, examine_table
from sknlp.io.description import Description, Examined, Options, Wanted
from sknlp.io.headers import ColumnChoice, is_header_line, locate
from sknlp.io.records import JSON_SUFFIXES, iter_parquet, iter_records, peek_json
from sknlp.io.sources import SAMPLE_ROWS, OpenFile, iter_blocks, iter_lines, open_source
from sknlp.io.workbook import iter_sheet

_TABLE_SUFFIXES = (".csv", ".tsv", ".tab")
_NUMBERED_HEADER = re.compile(r"\W{0,2}sent[\w #]{0,20}\W?[\t,;]\W?(token|word)s?\W?[\t,;]", re.IGNORECASE)


@contextmanager
def examined(path: StrPath | BinaryIO, wanted: Wanted, options: Options) -> Iterator[Examined]:
    is_text_file = isinstance(path, str | os.PathLike) and Path(path).suffix == ".txt"
    if (wanted.spans or wanted.opinions or (wanted.texts and not is_text_file)) and brat.is_brat(path):
        description = Description(str(path), "brat", columns=["file", "text"], text_columns=[1], unit="file")
        documents = ((each.name, each) for each in brat.iter_documents(str(path), options.encoding))
        holds = "spans" if wanted.spans else "texts"
        if wanted.opinions and (options.kind or not wanted.spans):
            holds = settle_kind(str(path), ["terms"], options.kind)
        yield Examined(replace(description, holds=holds), documents)
        return
    with open_source(path) as source:
        if source.is_parquet:
            description = Description(source.name, "parquet", unit="row")
            file = examine_records(description, iter_parquet(source), wanted, options)
        elif source.is_workbook and wanted.any_texts:
            sheet, rows = iter_sheet(source, options.sheet, ColumnChoice(options))
            file = examine_table(Description(source.name, "workbook", sheet=sheet, unit="row"), rows, wanted, options)
        else:
            file = _of_text(source, wanted, options)
        yield file._replace(description=_with_features(file.description, options)) if options.features else file


def _with_features(file: Description, options: Options) -> Description:
    features = [locate(file.columns, column, "feature", file.name) for column in options.features]
    if file.holds not in ("tags", "tokens") or set(features) & set(file.label_columns):
        raise ValueError(f"{file.name}: feature_columns= takes columns beside the tokens, and not that of their tags.")
    return replace(file, feature_columns=features)


def _of_text(source: OpenFile, wanted: Wanted, options: Options) -> Examined:
    description = Description(source.name, "lines", encoding=options.encoding or source.find_encoding())
    is_table = options.names_cells or source.suffix in _TABLE_SUFFIXES
    # A pipe's first lines cannot be waited for, so it holds plain texts unless the options say otherwise.
    is_pipe = not (source.stream.seekable() or is_table or source.suffix in JSON_SUFFIXES)
    if wanted.texts and is_pipe and not options.names_tokens:
        return _of_lines(description, source.chunks(description.encoding))
    is_json, chunks = peek_json(source, description.encoding)
    if is_json and options.delimiter is None:
        unit, records = iter_records(chunks, source.name)
        return examine_records(replace(description, format="json", unit=unit), records, wanted, options)

    blocks = iter_blocks(chunks, source.name)
    first = next(blocks, "")
    blocks, head = chain([first], blocks), list(islice(io.StringIO(first, newline=""), SAMPLE_ROWS))
    if semeval.XML_START.match(first) and (wanted.opinions or (wanted.texts and "<sentence" in first)):
        sentences = semeval.read_sentences("".join(blocks), source.name, wanted, options)
        description = replace(description, format="xml", unit="sentence")
        return examine_records(description, enumerate(sentences, 1), wanted, options)
    has_header = bool(head) and is_header_line(head[0])
    if _holds_tokens(head, has_header, wanted, options, source.name):
        description = replace(description, holds="tokens" if wanted.tokens else "tags")
        if not _NUMBERED_HEADER.match(first):
            return _of_columns(description, blocks, options)
    elif wanted.texts and not (wanted.labels or is_table or has_header or delimited.is_fasttext(head)):
        return _of_lines(description, blocks)
    return _of_delimited(description, iter_lines(blocks, source.name), wanted, options)


def _holds_tokens(head: list[str], has_header: bool, wanted: Wanted, options: Options, name: str) -> bool:
    if not wanted.any_texts or (wanted.any_tokens and options.names_tokens):
        return True
    if options.names_cells or ((wanted.labels or wanted.opinions) and options.labels) or wanted == Wanted(texts=True):
        return False
    has_tags = bool(head and _NUMBERED_HEADER.match(head[0])) or layout.has_tag_column(head)
    if has_tags and not wanted.any_tokens:
        advice = "If it is a table, pass label_column=." if wanted.labels else "read_conll reads column files."
        raise ValueError(f"{name} holds tokens and tags, for ner. {advice}")
    # Spans come in a table only under a header.
    return has_tags or (wanted.tags and not wanted.labels and not has_header)


def _of_lines(description: Description, chunks: Iterator[str]) -> Examined:
    rows = enumerate(([line.rstrip("\r\n")] for line in iter_lines(chunks, description.name)), 1)
    return Examined(replace(description, columns=["text"]), rows)


def _of_columns(description: Description, blocks: Iterator[str], options: Options) -> Examined:
    tidy, head, is_tagged = layout.tidy_blocks(blocks), "", description.holds == "tags"
    for block in tidy:
        head += block
        # A pipe may have no more to give until a sentence is answered.
        if head.count("\n") > layout.SAMPLE_LINES or (not is_tagged and "\n\n" in head.lstrip("\n")):
            break
    if not is_tagged and all(map(layout.BOUNDARY.match, head.split("\n"))):
        return Examined(description, iter(()))
    found = layout.infer_layout(head, description.name, options.token_column, options.tag_column, is_tagged)
    description = replace(description, format="columns", delimiter=found.separator, columns=range(found.width))
    description = replace(description, text_columns=[found.token_column], label_columns=[found.tag_column] * is_tagged)
    return Examined(description, chain([head], tidy), found)


def _of_delimited(description: Description, lines: Iterator[str], wanted: Wanted, options: Options) -> Examined:
    head, choice, name = list(islice(lines, SAMPLE_ROWS)), ColumnChoice(options), description.name
    lines, is_open = chain(head, lines), options.delimiter is None
    above_labels = list(takewhile(lambda line: delimited.LABEL_PREFIX not in line, head))
    if is_open and delimited.is_fasttext(head) and not delimited.has_named_header(above_labels, choice):
        description = replace(description, format="fasttext", columns=["label", "text"])
        rows = delimited.iter_fasttext(lines, name)
    elif is_open and delimited.is_number_first(head, name):
        description = replace(description, format="label first", columns=["label", "text"])
        rows = delimited.iter_number_first(lines, name)
    else:
        dialect = delimited.find_dialect(head, name, options.delimiter, choice)
        description = replace(description, format="delimited", delimiter=dialect.delimiter)
        rows = delimited.iter_delimited(lines, name, dialect)
    return examine_table(description, rows, wanted, options)
