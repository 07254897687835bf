"""JSON records of tokens and tags, as Hugging Face's datasets writes them."""

from collections.abc import Iterator
from typing import Any

from sknlp.io.records import NumberedRecords, Record

_TOKEN_KEYS = ("tokens", "words", "token")
_TAG_KEYS = ("ner_tags", "ner", "tags", "labels", "label")
_EXPECTED = '{"tokens": ["Ana", "sleeps"], "ner_tags": ["B-PER", "O"]}'


def _find_list(record: Record, keys: tuple[str | int, ...], item_types: tuple[type, ...]) -> list[Any] | None:
    lists = (record.get(str(key)) for key in keys)
    return next((found for found in lists if type(found) is list and set(map(type, found)) <= {*item_types}), None)


def find_tokens(record: Record, key: str | int | None = None) -> list[str] | None:
    return _find_list(record, _TOKEN_KEYS if key is None else (key,), (str,))


def _find_tags(record: Record, key: str | int | None = None) -> list[Any] | None:
    return _find_list(record, _TAG_KEYS if key is None else (key,), (str, int, type(None)))


def holds_tags(record: Record) -> bool:
    """Tell whether a record has a tag for each of its tokens."""
    tokens, tags = find_tokens(record), _find_tags(record)
    return bool(tokens and tags and ("ner_tags" in record or len(tokens) == len(tags)))


def iter_token_records(
    records: NumberedRecords, where: str, token_key: str | int | None, tag_key: str | int | None, tagged: bool
) -> Iterator[tuple[int, list[str], list[Any]]]:
    """Yield each record's number, tokens and tags. `where` and the number make its place."""
    for number, record in records:
        if not record:
            continue
        tokens = find_tokens(record, token_key)
        tags = _find_tags(record, tag_key) if tagged else tokens
        if tokens is None or tags is None:
            raise ValueError(
                f"{where} {number}: expected lists as in {_EXPECTED}, but the keys are {list(record)[:20]}. "
                "Name others with token_column= and tag_column=. read_spans reads annotation exports."
            )
        if len(tokens) != len(tags):
            raise ValueError(f"{where} {number}: {len(tokens)} tokens but {len(tags)} tags.")
        yield number, tokens, tags
