"""What all parsers share: what the user says of a file, how it is read, and what was found in it."""

import warnings
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any, NamedTuple, Self

Column = str | int
Row = Sequence[Any]
# Each row, or record, comes with the number of its line or its place.
NumberedRows = Iterator[tuple[int, Any]]

_CHOICES = {
    "kind": ("terms", "categories"),
    "label_case": ("keep", "merge"),
    "unannotated": ("keep", "skip"),
    "missing_labels": ("keep", "skip"),
    "offset_unit": ("codepoint", "utf16", "grapheme"),
}
# A run of samples without labels is taken for unfinished work if it is this long, this share of the file, and this
# unlikely by chance.
_SHORTEST_RUN, _SMALLEST_SHARE, _CHANCE = 20, 0.05, 1e-6


class Wanted(NamedTuple):
    """What a reader can take."""

    labels: bool = False
    spans: bool = False
    tags: bool = False
    texts: bool = False
    tokens: bool = False
    opinions: bool = False

    @property
    def any_texts(self) -> bool:
        return self.labels or self.spans or self.opinions or self.texts

    @property
    def any_tokens(self) -> bool:
        return self.tags or self.tokens


@dataclass
class Options:
    """The readers' parameters."""

    text_column: Column | Sequence[Column] | None = None
    label_column: Column | Sequence[Column] | None = None
    aspect_column: Column | None = None
    kind: str | None = None
    multilabel: str | None = None
    label_case: str | None = None
    missing_labels: str | None = None
    unannotated: str | None = None
    delimiter: str | None = None
    header: bool | None = None
    sheet: str | None = None
    token_column: Column | None = None
    tag_column: Column | None = None
    feature_columns: Sequence[Column] | None = None
    tag_names: Sequence[str] | Mapping[Any, Any] | None = None
    offset_unit: str | None = None
    skip_invalid: bool = False
    encoding: str | None = None

    def __post_init__(self) -> None:
        self.texts, self.labels = _listed(self.text_column), _listed(self.label_column)
        self.features, self.label = _listed(self.feature_columns), next(iter(self.labels), None)
        self.names_cells = bool(self.texts) or self.delimiter is not None
        self.names_tokens = self.token_column is not None or self.tag_column is not None
        for name, choices in _CHOICES.items():
            if (value := getattr(self, name)) not in (None, *choices):
                raise ValueError(f"{name} must be {', '.join(map(repr, choices))} or None, got {value!r}.")
        for column in self.texts + self.labels + self.features + _listed(self.aspect_column):
            if not isinstance(column, str | Integral):
                raise ValueError(f"A column is chosen by its name or position, got {column!r:.60}.")
        if self.multilabel and not isinstance(self.multilabel, str):
            raise ValueError(f"multilabel must be the string between labels, such as ',', got {self.multilabel!r}.")
        delimiter = self.delimiter
        if delimiter is not None and (not isinstance(delimiter, str) or not delimiter or set(delimiter) & set('"\r\n')):
            raise ValueError(f"delimiter={delimiter!r} must be a string of some length, without quotes or line breaks.")


def _listed(columns: Any) -> list:
    return list(columns) if isinstance(columns, list | tuple) else [] if columns is None else [columns]


@dataclass(frozen=True, repr=False)
class Description:
    """How a file is read. It prints as one line."""

    name: str
    # "delimited", "workbook", "parquet", "json", "xml", "fasttext", "label first", "columns", "brat" or "lines".
    format: str
    # Texts with "labels", "spans", or opinions on "terms" or "categories"; tokens with "tags"; "texts" or "tokens".
    holds: str = "texts"
    encoding: str | None = None
    delimiter: str | None = None
    sheet: str | None = None
    # The rows above the header, and the numbers of those among them that look like data.
    titles: Sequence[Row] = ()
    left_out: Sequence[int] = ()
    # The columns' names, or without a header their positions. An annotation tool's controls come last.
    columns: Sequence[Column] = ()
    n_controls: int = 0
    # Positions among those: of the texts or tokens, and of what is said of them.
    text_columns: Sequence[int] = ()
    label_columns: Sequence[int] = ()
    # Of the user's own features of each token.
    feature_columns: Sequence[int] = ()
    # In a table with a row for each opinion: its aspect, and then any start and end.
    aspect_columns: Sequence[int] = ()
    # Whether one cell holds all of a text's opinions.
    lists_opinions: bool = False
    pairs_labels: bool = False  # each label is an aspect and a polarity, as in "food: positive"
    multilabel: str | None = None
    # "Label Studio", "Prodigy", or "sknlp" for our own output.
    tool: str | None = None
    # Whether Prodigy asked about a single label, so that a rejected text is of the other class.
    is_yes_or_no: bool = False
    # Of a column file: whether its first column numbers the words, and the tags of its first lines.
    is_numbered: bool = False
    tags_seen: Collection[str] = ()
    # What a row's number counts.
    unit: str = "line"

    @property
    def fields(self) -> Sequence[Column]:
        return self.columns[: len(self.columns) - self.n_controls]

    def place(self, number: int | str) -> str:
        return f"{self.name}, {self.unit} {number}"

    def summary(self, n_rows: int | None = None) -> str:
        unit, rows = ("tokens", "sentences") if self.holds in ("tags", "tokens") else ("texts", "rows")
        facts = [self.format + (f" from {self.tool}" if self.tool else "")]
        facts += ["" if n_rows is None else f"{n_rows:,} {rows}", self.encoding or ""]
        settings = {"delimiter": self.delimiter, "sheet": self.sheet, "multilabel": self.multilabel}
        facts += [f"{name} {value!r}" for name, value in settings.items() if value]
        roles = [(unit, self.text_columns), ("features", self.feature_columns), (self.holds, self.aspect_columns)]
        roles += [("polarities" if self.aspect_columns else self.holds, self.label_columns)]
        facts += [f"{role} in {' + '.join(repr(self.columns[i]) for i in own)}" for role, own in roles if own]
        return f"{self.name}: {', '.join(filter(None, facts))}"

    def __repr__(self) -> str:
        return self.summary()


class Collector:
    """Gathers a file's samples, so that none can be left out without being counted."""

    def __init__(self, description: Description, noun: str, reasons: Sequence[str] = ()) -> None:
        self.name, self.unit, self.place, self.noun = description.name, description.unit, description.place, noun
        self.X: list = []
        self.y: list = []
        # A line or record number, or a file's name where `unit` is "file".
        self.numbers: list = []
        self._skipped: dict[str, list] = {reason: [] for reason in reasons}
        for number in description.left_out:
            self.skip(number, "above the header")

    def add(self, number: int | str, sample: object, labels: object) -> None:
        self.X.append(sample)
        self.y.append(labels)
        self.numbers.append(number)

    def skip(self, number: int | str, reason: str) -> None:
        """Count a sample that is left out. `reason` reads well after the noun, as in "row(s) without a text"."""
        self._skipped.setdefault(reason, []).append(number)

    def settle_unannotated(self, unannotated: str | None, what: str) -> None:
        """Deal with a long run of empty label lists at either end, which is how tools export unfinished work."""
        filled = [index for index, labels in enumerate(self.y) if labels]
        if unannotated == "keep" or not filled:
            return
        empty_share = 1 - len(filled) / (filled[-1] - filled[0] + 2)
        # The tail goes first, so that the head's indices stay.
        for run in (slice(filled[-1] + 1, None), slice(filled[0])):
            numbers = self.numbers[run]
            is_long = len(numbers) >= max(_SHORTEST_RUN, _SMALLEST_SHARE * len(self.y))
            if not is_long or empty_share ** len(numbers) > _CHANCE:
                continue
            if unannotated is None:
                raise ValueError(
                    f"{self.place(numbers[0])}: the {'last' if run.start else 'first'} {len(numbers):,} texts have no "
                    f"{what}, unlike the others. Pass unannotated='skip' if nobody has annotated them yet, or "
                    "unannotated='keep' if they have none."
                )
            for number in numbers:
                self.skip(number, "that nobody annotated")
            del self.X[run], self.y[run], self.numbers[run]

    def finish(self, if_empty: str) -> Self:
        """Refuse a file without samples, and give one warning for all that was skipped."""
        noun = f"{self.noun}(s) " if self.noun else ""
        counts = [
            f"{len(numbers)} {'' if index else noun}{reason}"
            for index, (reason, numbers) in enumerate(self._skipped.items())
        ]
        skipped = [number for numbers in self._skipped.values() for number in numbers]
        summary = f"{' and '.join(counts)}, the first at {self.unit} {min(skipped)}." if skipped else ""
        if not self.X:
            raise ValueError(f"{self.name}: {if_empty}" + (summary and f" Skipped {summary}"))
        if skipped:
            warnings.warn(f"{self.name}: skipped {summary}", stacklevel=5)
        return self
