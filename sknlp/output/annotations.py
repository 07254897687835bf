"""Column files, and pre-annotations for doccano and Label Studio."""

import json
import os
import re
from collections.abc import Iterable, Iterator, Sequence, Sized
from contextlib import contextmanager
from decimal import Decimal
from functools import lru_cache
from numbers import Integral
from typing import Any, Literal, Self, TextIO

from sknlp.base.files import StrPath, replacing
from sknlp.entities.spelling import UNKNOWN_TAG
from sknlp.io.conll import BOUNDARY, HEADER, METADATA, infer_layout
from sknlp.io.offsets import boundaries
from sknlp.io.records import Record, starts_as_json

# `(start, end, label)`, or an `Entity`, which starts with those three.
SpanLike = Sequence[Any]

# The tools would overwrite the user's own fields of these names, or take them for something else.
_TAKEN = re.compile(
    "text|data|labels?|sentiment|entities|comments|offset_unit|id|annotator|annotation_id|(cre|upd)ated_at|lead_time",
    re.IGNORECASE,
)
_NOT_ASCII = re.compile(r"[^\x00-\x7f]+")
_ENCODER = json.JSONEncoder(ensure_ascii=False)
# A tab or line break would cut the row, and the reader strips the spaces that pad a cell.
_WRITABLE_CELL = re.compile(r"(?! )[^\t\n\r\0\ud800-\udfff]+(?<! )")


def write_conll(destination: StrPath | TextIO, X: Iterable[Sequence[str]], y: Iterable[Sequence[str | None]]) -> None:
    """Write tokens and tags as two tab-separated columns that `read_conll` reads back unchanged.

    Parameters
    ----------
    destination : str, path-like or text stream
        A path is written as UTF-8 and replaced atomically.
    X, y : iterable of sequences of str
        The tokens and the tags of each sentence. An unknown tag, None, is written as ``?``.

    Raises
    ------
    ValueError
        Before anything is written, for what the format cannot hold: an empty sentence or tag, the tag "?", or a
        token or tag that is padded with spaces, holds a tab or line break, or would be read as a comment or boundary.

    Examples
    --------
    >>> write_conll("news.conll", [["Ana", "left"]], [["B-PER", "O"]])
    """
    X, y = list(X), list(y)
    if len(X) != len(y):
        raise ValueError(f"X has {len(X)} sentences but y has {len(y)}.")
    text = "".join(_format_sentence(index, *sentence) for index, sentence in enumerate(zip(X, y, strict=True)))
    if text and infer_layout(text, "X", None, None).token_column != 0:
        raise ValueError("X holds tags and y does not; pass the tokens first.")
    with _opened(destination) as stream:
        stream.write(text)


def _format_sentence(index: int, tokens: Sequence[str], tags: Sequence[str | None]) -> str:
    if isinstance(tokens, str) or isinstance(tags, str):
        raise ValueError(f"Sentence {index} is a string; expected a list of tokens and a list of tags.")
    if len(tokens) != len(tags) or len(tokens) == 0:
        raise ValueError(f"Sentence {index} has {len(tokens)} tokens and {len(tags)} tags; expected equal, above 0.")
    try:
        rows = list(map(_format_row, tokens, tags))
    except TypeError:  # the cache cannot hash some cell
        rows = list(map(_format_row.__wrapped__, tokens, tags))
    if index == 0 and (rows[0].startswith("\ufeff") or HEADER.match(rows[0]) or starts_as_json(rows[0])):
        rows[0] = ""
    if not all(rows):
        token, tag = list(zip(tokens, tags, strict=True))[rows.index("")]
        raise ValueError(f"Sentence {index}: token {token!r} with tag {tag!r} cannot be kept in a column file.")
    return "\n".join(rows) + "\n\n"


@lru_cache(maxsize=1 << 14)
def _format_row(token: str, tag: str | None) -> str:
    """The line for a token, or "" if it would not be read back as it is."""
    row = f"{token}\t{UNKNOWN_TAG if tag is None else tag}"
    is_writable = (
        isinstance(token, str)
        and (token in ("", " ") or _WRITABLE_CELL.fullmatch(token))
        and (tag is None or (isinstance(tag, str) and tag != UNKNOWN_TAG and _WRITABLE_CELL.fullmatch(tag)))
        and not (BOUNDARY.match(row) or METADATA.match(row) or (token.startswith("\ufeff") and len(token) > 1))
    )
    return row if is_writable else ""


def write_spans(
    path: StrPath | TextIO,
    X: Iterable[str],
    y: Iterable[Iterable[SpanLike]],
    format: Literal["doccano", "label-studio"] = "doccano",
) -> None:
    """Write texts and their entities in the form that an annotation tool imports, and `read_spans` reads.

    Parameters
    ----------
    path : str, path-like or text stream
        A path is written as UTF-8 and replaced atomically.
    X : iterable of str
        The texts.
    y : iterable of lists of Entity or of (start, end, label)
        The entities of each text, such that ``text[start:end]`` is the entity.
    format : {"doccano", "label-studio"}, default="doccano"
        JSON Lines with offsets in UTF-16 units, or a JSON array of tasks with offsets in code points.

    Examples
    --------
    >>> write_spans("tasks.jsonl", ["Ana left"], [[(0, 3, "PER")]])
    """
    with _opened(path) as stream, ToolWriter(stream, format) as writer:
        writer.write(X, y)


class ToolWriter:
    """`write_spans`, batch by batch: call `write` inside a ``with`` block, whose end completes the file."""

    def __init__(self, stream: TextIO, format: str) -> None:
        if format not in ("doccano", "label-studio"):
            raise ValueError(f"format must be 'doccano' or 'label-studio', got {format!r}.")
        self._stream, self._is_array, self._n_written = stream, format == "label-studio", 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        if self._is_array and (self._n_written or error_type is None):
            self._stream.write("\n]\n" if self._n_written else "[]\n")

    def write(self, X: Iterable[str], y: Iterable[Iterable[SpanLike]], fields: Iterable[Record] = ()) -> None:
        """Write one batch, each text with its other `fields`; or nothing of it, if a text or a span is faulty."""
        if isinstance(X, str):
            raise ValueError("X is one string; expected a list of texts.")
        X, y = list(X), list(y)
        if len(X) != len(y):
            raise ValueError(f"X has {len(X)} texts but y has {len(y)} lists of entities.")
        rows = enumerate(zip(X, y, strict=True), self._n_written)
        as_record = _as_task if self._is_array else _as_doccano
        self._put([as_record(text, _checked(index, text, entities)) for index, (text, entities) in rows], fields)

    def write_classes(
        self, texts: list[str], labels: list[list[str]], scores: list[float | None], fields: Iterable[Record]
    ) -> None:
        def as_task(text: str, choices: list[str], score: float | None) -> Record:
            # These are the names in Label Studio's own template for text classification.
            result = {"from_name": "sentiment", "to_name": "text", "type": "choices", "value": {"choices": choices}}
            return {
                "data": {"text": text},
                "predictions": [{"model_version": "sknlp", "score": score, "result": [result]}],
            }

        rows = zip(texts, labels, scores, strict=True)
        self._put([as_task(*row) if self._is_array else {"text": row[0], "label": row[1]} for row in rows], fields)

    def _put(self, records: list[Record], fields: Iterable[Record]) -> None:
        for record, own in zip(records, fields, strict=False):
            renamed = {f"source_{key}" if _TAKEN.fullmatch(key) else key: value for key, value in own.items()}
            record.get("data", record).update(renamed)
        for record in records:
            if self._is_array:
                self._stream.write((",\n" if self._n_written else "[\n") + to_json(record))
            else:
                # doccano guesses a file's encoding, and takes a few emoji for cp1252.
                self._stream.write(_NOT_ASCII.sub(lambda run: json.dumps(run[0])[1:-1], to_json(record)) + "\n")
            self._n_written += 1


def _checked(index: int, text: str, entities: Iterable[SpanLike]) -> list[SpanLike]:
    if not isinstance(text, str):
        raise ValueError(f"Text {index} is {text!r:.60}; expected a string. write_conll writes token lists.")
    entities = list(entities) if isinstance(entities, Iterable) else [entities]
    for entity in entities:
        is_span = (
            isinstance(entity, Sized)
            and not isinstance(entity, dict)
            and len(entity) >= 3
            and all(isinstance(n, Integral) for n in entity[:2])
        )
        if not (is_span and 0 <= entity[0] < entity[1] <= len(text) and str(entity[2]).strip()):
            raise ValueError(
                f"Text {index}: expected (start, end, label) within its {len(text)} characters, got {entity!r:.80}."
            )
    # doccano refuses a span that is given twice.
    return list({tuple(entity[:3]): entity for entity in entities}.values())


def _as_doccano(text: str, entities: list[SpanLike]) -> Record:
    offsets = boundaries(text, "utf16")
    offset_of = {index: offset for offset, index in offsets.items()} if isinstance(offsets, dict) else offsets
    spans = [[offset_of[entity[0]], offset_of[entity[1]], str(entity[2])] for entity in entities]
    # doccano keeps a key that it does not know, so its export tells `read_spans` the unit too.
    # It also needs the same keys in every record.
    return {"text": text, "label": spans, "offset_unit": "utf16"}


def _as_task(text: str, entities: list[SpanLike]) -> Record:
    results = []
    for number, entity in enumerate(entities):
        start, end, label = int(entity[0]), int(entity[1]), str(entity[2])
        value = {"start": start, "end": end, "text": text[start:end], "labels": [label]}
        # These are the names in Label Studio's own template for named entities.
        result = {"id": f"e{number}", "from_name": "label", "to_name": "text", "type": "labels", "value": value}
        score = getattr(entity, "score", None)
        results.append(result if score is None else {**result, "score": float(score)})
    return {"data": {"text": text}, "predictions": [{"model_version": "sknlp", "result": results}]}


@contextmanager
def _opened(destination: StrPath | TextIO) -> Iterator[TextIO]:
    """Give a text stream as it is, or one that replaces a file atomically, in UTF-8."""
    if isinstance(destination, str | os.PathLike):
        with replacing(destination) as temporary, temporary.open("w", encoding="utf-8", newline="") as stream:
            yield stream
    else:
        yield destination


def to_json(value: Any) -> str:
    """Write a value as one line of JSON that UTF-8 can hold, with each `Decimal` as it was read."""
    try:
        return _ENCODER.encode(value).encode("utf-8", "backslashreplace").decode()
    except TypeError:
        if isinstance(value, dict):
            return "{" + ", ".join(f"{to_json(str(key))}: {to_json(item)}" for key, item in value.items()) + "}"
        if isinstance(value, list | tuple):
            return "[" + ", ".join(map(to_json, value)) + "]"
        # A workbook's dates become strings.
        return str(value) if isinstance(value, Decimal) else to_json(str(value))
