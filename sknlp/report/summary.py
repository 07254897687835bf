"""What unlabelled texts say, in counts and quotes."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from itertools import batched, repeat
from typing import Any, NamedTuple

import numpy as np

from sknlp.base.inputs import as_rows, holds_texts
from sknlp.base.tables import format_table, one_line
from sknlp.models.adapter import as_model
from sknlp.models.base import Mentions, Model
from sknlp.models.estimators import rows_for
from sknlp.numeric.ragged import lengths
from sknlp.report.page import render
from sknlp.splitting import text_key
from sknlp.text.plain import PlainTexts

_ROWS_PER_BATCH, _N_QUOTES, _SHOWN = 2000, 3, 20
# A quote shows up to so many characters on each side of its subject. A shorter text is a little less welcome.
_CONTEXT, _LIKING_FOR_LENGTH = 80, 0.1
_MOST_GROUPS = 200
# Names of polarities that complain and that praise. Any other is neutral.
_BLAME = re.compile(r"neg|bad|poor|dislik|complain|unhappy|dissatis|^-+$|[负負差]|消[极極]|不[好满滿]", re.IGNORECASE)
_PRAISE = re.compile(r"pos|good|great|lik|prais|happy|satis|^\++$|[正好]|[积積][极極]|[满滿]意", re.IGNORECASE)
_RATING = re.compile(r"[-+]?\d+(\.\d+)?")
_DATE = re.compile(r"(\d{4})[-/.年](\d\d?)[-/.月]\d\d?(?![\d.])")


class Quote(NamedTuple):
    """A stretch of a text around a mention. Quotes sort by how typical they are."""

    merit: float
    before: str
    mention: str
    after: str

    @property
    def text(self) -> str:
        return self.before + self.mention + self.after


class Subject:
    """A class, an entity or an aspect, with a count for each column and the best quotes."""

    __slots__ = ("counts", "name", "quotes")

    def __init__(self, name: str, n_columns: int) -> None:
        self.name, self.counts = name, np.zeros(n_columns)
        self.quotes: dict[int, list[Quote]] = defaultdict(list)

    def offer(self, column: int, candidates: Iterable[tuple[float, int]], quote: Callable[[int], Quote]) -> None:
        """Keep the best distinct quotes. `candidates` are merits and mentions, the best first."""
        kept = self.quotes[column]
        for merit, mention in candidates:
            if merit <= (kept[-1].merit if len(kept) == _N_QUOTES else 0):
                return
            # Copies of a text have one merit, which tells them without making the quote.
            if all(merit != other.merit for other in kept):
                new = quote(mention)._replace(merit=merit)
                if all(text_key(new.text) != text_key(other.text) for other in kept):
                    kept[:] = sorted([*kept, new], reverse=True)[:_N_QUOTES]


class Summary:
    """What `summarize` returns. It prints as text, and `groups` holds a summary for each value of `by`."""

    def __init__(self, subject: str, title: str = "") -> None:
        self.subject, self.title, self.n_texts = subject, title, 0
        self.columns: list = []
        self.groups: dict[str, Summary] = {}
        self._subjects: dict[str, Subject] = {}

    def add(self, texts: list[str], mentions: Mentions, is_own: np.ndarray) -> None:
        """Count the mentions in the texts that `is_own` marks."""
        self.columns, self.n_texts = mentions.columns, self.n_texts + int(is_own.sum())
        merits = mentions.sureness * np.minimum(lengths(texts)[mentions.rows, None] / _CONTEXT, 1) ** _LIKING_FOR_LENGTH
        by_name = defaultdict(list)
        for mention in np.flatnonzero(is_own[mentions.rows]).tolist():
            by_name[mentions.subjects[mention]].append(mention)

        def quote(mention: int) -> Quote:
            made = _quote(texts[mentions.rows[mention]], *mentions.ranges[mention])
            # Where a category was found tells which part of a text to show, but is often a word beside the aspect.
            return made if mentions.are_words else Quote(0, made.text, "", "")

        for name, chosen in by_name.items():
            # Spellings of a name or a term count together, but classes that look alike stay apart.
            key = text_key(name) if mentions.are_words else name
            subject = self._subjects.get(key) or self._subjects.setdefault(key, Subject(name, len(self.columns)))
            subject.counts += mentions.counts[chosen].sum(axis=0)
            for column, own_merits in enumerate(merits[chosen].T.tolist()):
                subject.offer(column, sorted(zip(own_merits, chosen, strict=True), reverse=True), quote)

    @property
    def subjects(self) -> list[Subject]:
        """The most complained-about first; then the commonest."""
        complains = _leanings(self.columns) < 0
        return sorted(self._subjects.values(), key=lambda each: (-each.counts[complains].sum(), -each.counts.sum()))

    def _order(self) -> list[int]:
        """The columns, from blame to praise."""
        return np.argsort(_leanings(self.columns), kind="stable").tolist()

    def __repr__(self) -> str:
        return self.to_text()

    def to_text(self, top: int = _SHOWN) -> str:
        """A table of the first `top` subjects, each with a quote; and one for each group."""
        order, subjects = self._order() if len(self.columns) > 1 else [], self.subjects
        rows = [[self.subject, "count", *(one_line(str(self.columns[column])) for column in order)]]
        quotes = [""]
        for subject in subjects[:top]:
            counts = subject.counts.sum(), *subject.counts[order]
            rows.append([one_line(subject.name), *(f"{count:,.0f}" for count in counts)])
            quotes.append(next((kept[0].text for column in order or [0] if (kept := subject.quotes[column])), ""))
        lines = [
            f"{line}  {one_line(quote, _CONTEXT)}".rstrip()
            for line, quote in zip(format_table(rows).split("\n"), quotes, strict=True)
        ]
        more = [f"and {len(subjects) - top:,} more"] * (len(subjects) > top)
        table = "\n".join([f"{one_line(self.title)}{': ' * bool(self.title)}{self.n_texts:,} texts", *lines, *more])
        return "\n\n".join([table, *(group.to_text(top) for group in self.groups.values())])

    def to_dict(self) -> dict[str, Any]:
        """All counts and quotes, ready for JSON. Those of an aspect are split by polarity."""

        def record(subject: Subject) -> dict[str, Any]:
            quotes = {str(name): [quote.text for quote in subject.quotes[i]] for i, name in enumerate(self.columns)}
            whole = {"name": subject.name, "count": float(subject.counts.sum())}
            if len(self.columns) == 1:
                return whole | {"quotes": quotes[""]}
            return whole | {"counts": dict(zip(quotes, subject.counts.tolist(), strict=True)), "quotes": quotes}

        groups = {"groups": {name: group.to_dict() for name, group in self.groups.items()}} if self.groups else {}
        return {"texts": self.n_texts, "subjects": list(map(record, self.subjects))} | groups

    def to_html(self, top: int = _SHOWN) -> str:
        """One page that works offline, with bars and quotes for the first `top` subjects."""
        leanings = _leanings(self.columns).tolist()
        columns = [(number, self.columns[number], leanings[number]) for number in self._order()]
        return render("summary.html", whole=self, columns=columns, top=top)


def _leanings(polarities: list) -> np.ndarray:
    """From -1 for the worst blame to 1 for the highest praise. Ratings go by their place on the scale."""
    names = list(map(str, polarities))
    ratings = [float(found[0]) for name in names if (found := _RATING.match(name))]
    if len(ratings) == len(names) and len(set(ratings)) > 1:
        return np.interp(ratings, [min(ratings), max(ratings)], [-1, 1])
    return np.array([-1 if _BLAME.search(name) else 1 if _PRAISE.search(name) else 0 for name in names], float)


def _quote(text: str, start: int, end: int) -> Quote:
    """The words around a range, less their markup and without a broken word at either end."""
    reach = _CONTEXT if end else 2 * _CONTEXT
    plain = PlainTexts.of([text])
    (start,), (end,) = plain.located(np.array([start]), np.array([end])) if end else ([0], [0])
    before, after = plain.texts[0][:start], plain.texts[0][end:]
    before = before if len(before) <= reach else "…" + re.sub(r"^[A-Za-z]*\s*", "", before[-reach:])
    after = after if len(after) <= reach else re.sub(r"\s*[A-Za-z]*$", "", after[:reach]) + "…"
    return Quote(0, before, plain.texts[0][start:end], after)


def _group_name(value: Any) -> str:
    name = "" if value is None or str(value) in ("nan", "NaT", "<NA>") else str(value).strip()
    return f"{date[1]}-{date[2]:0>2}" if (date := _DATE.match(name)) else name or "(blank)"


def summarize(model: Any, X: Any, *, by: Any = None) -> Summary:
    """How often each class, entity, or aspect and polarity occurs in unlabelled texts, with typical quotes.

    Classes and polarities are counted by their probabilities, which is nearer the truth than counting answers.

    Parameters
    ----------
    model : fitted OpinionMiner, classifier, NER pipeline or EntityRecognizer
    X : iterable of texts, or DataFrame for a model with `column=`
        An iterator is read a batch at a time. Empty texts are left out.
    by : iterable, optional
        A group for each text, such as its shop or month. Dates are grouped by month. There may be up to 200 groups.

    Returns
    -------
    Summary
        `print` it, or call `to_dict()` or `to_html()`.

    Examples
    --------
    >>> from sknlp import make_sentiment_pipeline
    >>> model = make_sentiment_pipeline(random_state=0).fit(["great", "awful"], ["good", "bad"])
    >>> summarize(model, ["great soup", "great rice"]).to_dict()["subjects"][0]["name"]
    'good'
    """
    rows = X if isinstance(X, Iterator) else as_rows(rows_for(X, model))
    if by is None:
        return summary_of(model, zip(rows, repeat(None)), has_groups=False)
    groups = by if isinstance(by, Iterator) else as_rows(by, "by")
    if isinstance(rows, list) and isinstance(groups, list) and len(rows) != len(groups):
        raise ValueError(f"X has {len(rows)} rows, but by has {len(groups)}.")
    return summary_of(model, zip(rows, groups, strict=True), has_groups=True)


def summary_of(model: Any, pairs: Iterable[tuple[Any, Any]], has_groups: bool) -> Summary:
    """`summarize` for pairs of a row and its group."""
    adapted, whole = None, Summary("")
    for given in batched(pairs, _ROWS_PER_BATCH, strict=False):
        holds_texts([row for row, _ in given])
        if not (batch := [pair for pair in given if any(map(str.strip, Model.texts([pair[0]])))]):
            continue
        rows, groups = map(list, zip(*batch, strict=True))
        adapted = adapted or as_model(model, rows)
        texts, mentions, whole.subject = adapted.texts(rows), adapted.mentions(rows), adapted.subject
        whole.add(texts, mentions, np.ones(len(rows), np.bool_))
        names = np.array(list(map(_group_name, groups)) if has_groups else [], object)
        for name in set(names):
            group = whole.groups.setdefault(name, Summary(adapted.subject, name))
            if len(whole.groups) > _MOST_GROUPS:
                raise ValueError(
                    f"There are more than {_MOST_GROUPS} groups, such as {name!r:.40}. Is that the right column?"
                )
            group.add(texts, mentions, names == name)
    if not whole.n_texts:
        raise ValueError("There is no text to summarize.")
    whole.groups = dict(sorted(whole.groups.items()))
    with suppress(ValueError):
        whole.groups = dict(sorted(whole.groups.items(), key=lambda item: float(item[0])))
    return whole
