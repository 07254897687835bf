"""Reading a file: it is examined, and its description goes to the parser for what it holds."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import fields
from pathlib import Path
from typing import Any, BinaryIO

from sknlp.base.files import StrPath
from sknlp.base.inputs import holds_texts
from sknlp.base.labelled import Labelled
from sknlp.io.conll import iter_sentences, parse_tags
from sknlp.io.description import Description, Options, Wanted
from sknlp.io.examining import examined
from sknlp.io.opinions import parse_opinions
from sknlp.io.spans import parse_spans
from sknlp.io.table import UserRow, UserTable, merge_spellings, parse_classes, parse_texts

_PARSERS: dict[str, Callable] = {"labels": parse_classes, "spans": parse_spans, "tags": parse_tags}
_PARSERS |= {"terms": parse_opinions, "categories": parse_opinions}

_OF_TOKENS = {"token_column", "tag_column", "feature_columns", "tag_names"}
_OF_CLASSES = {"text_column", "label_column", "multilabel", "label_case", "missing_labels", "unannotated"}
_OF_SPANS, _OF_OPINIONS = {"offset_unit", "skip_invalid"}, {"kind", "aspect_column"}


def describe(path: StrPath, **options: Any) -> Description:
    """Work out how a file will be read. Where it can be read in two ways, an error names the option that decides.

    The readers take the same options.

    Parameters
    ----------
    path : str or path-like
        The file, which may be zipped, or brat's folder. Its form is told from its contents.
    text_column, label_column : str, int or list of these, optional
        A name, or a position from 0. By default, a column with a usual name, such as "review" or "标签". Several
        texts are joined by line breaks; several label columns hold 0 or 1, each for the label that names it.
    aspect_column : str or int, optional
        In a table with a row for each opinion, the column of the aspects.
    kind : {"terms", "categories"}, optional
        Read opinions, of this kind.
    token_column, tag_column : int or str, optional
        Positions from 0, or from the end if negative; in records, keys.
    feature_columns : list of int or str, optional
        Likewise, further columns. Each token then comes as a tuple of the word and these.
    tag_names : list of str or dict, optional
        The tags that numbers stand for: a list in their order, or a dict such as ``id2label`` or ``label2id``.
    multilabel : str, optional
        The string between several labels in one cell, or "" if each cell is one class whatever it holds.
    label_case : {"keep", "merge"}, optional
        Whether labels that differ only by case are one.
    missing_labels : {"skip", "keep"}, default="skip"
        Whether labels such as "null" and "#N/A" mean no label, or are classes.
    unannotated : {"keep", "skip"}, optional
        What to do with a long run of texts without labels or entities at the start or the end.
    offset_unit : {"codepoint", "utf16", "grapheme"}, optional
        What the offsets of spans count. These differ after an emoji or a rare Chinese character.
    skip_invalid : bool, default=False
        Skip and count the texts with a span that does not fit, which are otherwise an error.
    delimiter, sheet, encoding : str, optional
    header : bool, optional
        By default these four are detected.

    Returns
    -------
    Description
        It prints as one line, and has `format`, `holds`, `encoding`, `delimiter`, `columns`, and the positions
        `text_columns` and `label_columns`.

    Examples
    --------
    >>> from pathlib import Path
    >>> _ = Path("reviews.csv").write_text("id;review;stars\\n7;great;5\\n")
    >>> describe("reviews.csv")
    reviews.csv: delimited, utf-8, delimiter ';', texts in 'review', labels in 'stars'
    """
    anything = Wanted(labels=True, spans=True, tags=True, texts=True, opinions=True)
    try:
        return _describe(path, anything, Options(**options))
    except ValueError:
        # Running text fails as a table, whatever its commas suggest.
        if not options and (plain := _describe(path, Wanted(texts=True), Options())).format == "lines":
            return plain
        raise


def _describe(path: StrPath, wanted: Wanted, options: Options) -> Description:
    with examined(path, wanted, options) as (file, _):
        return file


def read_table(path: StrPath, **options: Any) -> tuple[list[str], list]:
    """Read texts and their labels from a table, fastText's lines or a tool's export. See `describe` for the options.

    Labels are integers if all are whole numbers, else strings. If some row has several, each row has a list. Rows
    without a text or a label are skipped, with one warning that counts them.

    Examples
    --------
    >>> from pathlib import Path
    >>> _ = Path("reviews.csv").write_text("text,label\\ngreat,1\\nawful,0\\n")
    >>> read_table("reviews.csv")
    (['great', 'awful'], [1, 0])
    """
    return _read(path, Wanted(labels=True), _options(options, lacks=_OF_TOKENS | _OF_SPANS | _OF_OPINIONS))[:2]


def read_conll(path: StrPath, **options: Any) -> tuple[list[list[Any]], list[list[Any]]]:
    """Read token lists and their tags from a column file or from records. See `describe` for the options.

    Tags come as written. An unknown one, ``?`` or null, is None.

    Examples
    --------
    >>> from pathlib import Path
    >>> _ = Path("news.conll").write_text("Ana B-PER\\nleft O\\n")
    >>> read_conll("news.conll")
    ([['Ana', 'left']], [['B-PER', 'O']])
    >>> _ = Path("news.conll").write_text("Ana NNP B-PER\\nleft VBD O\\n")
    >>> read_conll("news.conll", feature_columns=[1])[0]
    [[('Ana', 'NNP'), ('left', 'VBD')]]
    """
    return _read(path, Wanted(tags=True), _options(options, lacks=_OF_CLASSES | _OF_SPANS | _OF_OPINIONS))[:2]


def read_spans(path: StrPath, **options: Any) -> tuple[list[str], list[list[tuple[int, int, str]]]]:
    """Read texts and their entities from an annotation tool's export. See `describe` for the options.

    Each entity is ``(start, end, label)`` such that ``text[start:end]`` is the entity. They may nest or overlap.
    Records without a text or a finished annotation are skipped, with one warning that counts them.

    Examples
    --------
    >>> from pathlib import Path
    >>> _ = Path("all.jsonl").write_text('{"text": "Ana left", "label": [[0, 3, "PER"]]}')
    >>> read_spans("all.jsonl")
    (['Ana left'], [[(0, 3, 'PER')]])
    """
    return _read(path, Wanted(spans=True), _options(options, lacks=_OF_TOKENS | _OF_OPINIONS | {"multilabel"}))[:2]


def read_opinions(path: StrPath, kind: str | None = None, **options: Any) -> tuple[list[str], list]:
    """Read texts and their opinions from SemEval's XML, a table, JSON Lines or a span file. See `describe` for options.

    For categories, a row of `y` is a dict from aspect to polarity; for terms, a list of ``(start, end, polarity)``.
    `kind` chooses "terms" or "categories" if a file has both. A table has a row for each text and aspect, or a column
    for each aspect, in which an empty cell means no opinion. Polarities are integers if all are whole numbers. Texts
    that give one aspect two polarities are skipped, with one warning that counts them.

    Examples
    --------
    >>> from pathlib import Path
    >>> _ = Path("reviews.csv").write_text("text,food,service\\nTasty but slow,positive,negative\\nRude,,negative\\n")
    >>> read_opinions("reviews.csv")
    (['Tasty but slow', 'Rude'], [{'food': 'positive', 'service': 'negative'}, {'service': 'negative'}])
    """
    return _read(path, Wanted(opinions=True), _options(options | {"kind": kind}, lacks=_OF_TOKENS | {"multilabel"}))[:2]


def _options(given: dict[str, Any], lacks: set[str]) -> Options:
    """A reader's options. One that belongs to another reader would be ignored, so it is refused."""
    own = [field.name for field in fields(Options) if field.name not in lacks]
    if strays := given.keys() - own:
        raise TypeError(f"This reader has no option {min(strays)!r}. It has {', '.join(own)}.")
    return Options(**given)


def _read(path: StrPath, wanted: Wanted, options: Options) -> tuple[list, list, list, Description]:
    """The samples, their labels, the line or record of each, and how the file was read."""
    with examined(path, wanted, options) as (file, content):
        found = _PARSERS[file.holds](file, content, options)
    return found.X, found.y, found.numbers, file


def read_corpus(
    paths: Sequence[Path], wanted: Wanted, options: Options, say: Callable[[str], object]
) -> list[Labelled]:
    """The samples of each file, with their places, and with labels of one form. `say` is told how each was read."""
    parts = []
    for path in paths:
        X, y, numbers, description = _read(path, wanted, options)
        say(description.summary(len(X)))
        parts.append(Labelled(X, y, list(map(description.place, numbers))))
        if holds_texts(X) != holds_texts(parts[0].X):
            raise ValueError(f"{paths[0]} and {path} must be of one kind: both tokens with tags, or both span exports.")
        if wanted.opinions and type(y[0]) is not type(parts[0].y[0]):
            raise ValueError(f"{paths[0]} and {path} must hold one kind of opinions: both terms, or both categories.")
    is_joined = len(parts) > 1 and (wanted.labels or wanted.opinions)
    return _with_alike_labels(parts, options.label_case, ", ".join(map(str, paths))) if is_joined else parts


def _with_alike_labels(parts: list[Labelled], label_case: str | None, name: str) -> list[Labelled]:
    """Each file was read alone: they may differ in a label's spelling, or in giving numbers, strings or lists."""
    ys = [part.y for part in parts]
    labels: list = []
    _map_labels(labels.append, ys)
    if any(isinstance(label, str) for label in labels):
        spelled = merge_spellings(Counter(map(str, labels)), label_case, name)
        ys = _map_labels(lambda label: spelled[str(label)], ys)
    if any(isinstance(y[0], list) for y in ys):
        ys = [[row if isinstance(row, list) else [row] for row in y] for y in ys]
    return [part._replace(y=y) for part, y in zip(parts, ys, strict=True)]


def _map_labels(function: Callable, value: Any) -> Any:
    """Apply a function to a label, or to each label or polarity in any rows of them."""
    match value:
        case list():
            return [_map_labels(function, item) for item in value]
        case dict():
            return {aspect: function(polarity) for aspect, polarity in value.items()}
        case start, end, polarity:
            return start, end, function(polarity)
    return function(value)


@contextmanager
def open_rows(source: StrPath | BinaryIO, wanted: Wanted, options: Options) -> Iterator[tuple[Description, UserTable]]:
    """The rows to predict on, as they arrive, each with a text or with tokens."""
    with examined(source, wanted, options) as (file, content):
        if file.holds == "tokens":
            rows = (UserRow([tokens], tokens) for _, tokens, _ in iter_sentences(file, content))
            yield file, UserTable([], ["tokens"], rows)
        else:
            yield file, parse_texts(file, content)


def read_unlabelled(path: Path, wanted: Wanted, options: Options, say: Callable[[str], object]) -> list:
    """The rows that have text. The options for tables need not fit a plain file beside the labelled data."""
    plain = Options(token_column=options.token_column, encoding=options.encoding)
    with suppress(ValueError):
        options = plain if _describe(path, wanted, plain).format in ("lines", "columns") else options
    with open_rows(path, wanted, options) as (description, table):
        rows = [row.text for row in table.rows if "".join(row.text).strip()]
    if not rows:
        raise ValueError(f"{path} holds no text.")
    say(description.summary(len(rows)))
    return rows
