"""Write column files."""

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import TextIO

from sknlp.base.files import StrPath
from sknlp.entities.spelling import UNKNOWN_TAG
from sknlp.io.layout import BOUNDARY, HEADER, METADATA, infer_layout
from sknlp.io.records import starts_as_json
from sknlp.io.sources import open_destination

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
    with open_destination(destination) as stream:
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
