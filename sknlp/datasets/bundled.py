"""Small samples for demos and tests. They are fictional and model-labelled, and are no benchmark."""

import re
from pathlib import Path

import numpy as np

from sknlp.entities.spans import Span, span_arrays
from sknlp.entities.tags import tags_of
from sknlp.io import read_table
from sknlp.numeric.ragged import bounds_of, lengths, split
from sknlp.text.scanning import scan

_TYPES = ("LOC", "ORG", "PER")
_POLARITIES = {"+": "positive", "-": "negative", "=": "neutral"}
_MARK = re.compile(r"\[([^]]*)\]\(([^)]+)\)")


def _path(pattern: str, language: str) -> Path:
    if language not in ("zh", "en"):
        raise ValueError(f"language must be 'zh' or 'en', got {language!r}.")
    return Path(__file__).parent / "samples" / pattern.format(language)


def load_reviews(language: str = "en") -> tuple[list[str], list]:
    """300 short reviews in `"en"` or `"zh"`, each `"positive"` or `"negative"`. Model-labelled; no benchmark.

    Examples
    --------
    >>> X, y = load_reviews("zh")
    >>> sorted(set(y))
    ['negative', 'positive']
    """
    return read_table(_path("reviews_{}.tsv", language), encoding="utf-8")


def load_spans(language: str = "en") -> tuple[list[str], list[list[Span]]]:
    """300 sentences in `"en"` or `"zh"` with PER, LOC and ORG spans. Model-labelled; no benchmark.

    Examples
    --------
    >>> X, y = load_spans("zh")
    >>> len(X), len(y)
    (300, 300)
    """
    return _read_marked(_path("entities_{}.txt", language))


def _read_marked(path: Path) -> tuple[list[str], list[list[Span]]]:
    """Read lines in which spans are marked as ``[words](label)``."""
    texts, spans = [], []
    for line in path.read_text(encoding="utf-8").splitlines():
        starts = {match: len(_MARK.sub(r"\1", line[: match.start()])) for match in _MARK.finditer(line)}
        texts.append(_MARK.sub(r"\1", line))
        spans.append([(start, start + len(match[1]), match[2]) for match, start in starts.items()])
    return texts, spans


def load_opinions(language: str = "en", kind: str = "categories") -> tuple[list[str], list]:
    """200 restaurant sentences in `"en"` or `"zh"` with their opinions. Model-labelled; no benchmark.

    For `kind="categories"`, each has a dict from "food", "service", "price" or "place" to "positive", "negative" or
    "neutral". For `kind="terms"`, it has a list of ``(start, end, polarity)``.

    Examples
    --------
    >>> X, y = load_opinions("en")
    >>> X[0], y[0]
    ('The food was great but the service was terrible.', {'food': 'positive', 'service': 'negative'})
    >>> load_opinions("en", kind="terms")[1][0]
    [(4, 8, 'positive'), (27, 34, 'negative')]
    """
    if kind not in ("categories", "terms"):
        raise ValueError(f"kind must be 'categories' or 'terms', got {kind!r}.")
    texts, rows = _read_marked(_path("opinions_{}.txt", language))
    if kind == "categories":
        return texts, [{label[:-1]: _POLARITIES[label[-1]] for _, _, label in row} for row in rows]
    return texts, [[(start, end, _POLARITIES[label[-1]]) for start, end, label in row if start < end] for row in rows]


def load_entities(language: str = "en") -> tuple[list[list[str]], list[list[str]]]:
    """The sentences of `load_spans` as tokens and IOB2 tags, Chinese by character. Model-labelled; no benchmark.

    Examples
    --------
    >>> X, y = load_entities("zh")
    >>> len(X[0]) == len(y[0])
    True
    """
    texts, spans = load_spans(language)
    tokens, bounds = scan(texts)
    starts, ends, types = span_arrays(spans, bounds_of(lengths(texts) + 1), _TYPES)
    firsts, lasts = tokens.starts.searchsorted(starts), tokens.starts.searchsorted(ends)
    tags = tags_of(zip(firsts, lasts, np.take(_TYPES, types).tolist(), strict=True), len(tokens.starts))
    return tokens.to_rows(bounds), split(tags, bounds).tolist()
