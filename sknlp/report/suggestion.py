"""Which rows to label next."""

import re
from collections.abc import Callable, Iterable
from itertools import batched, pairwise
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.feature_extraction import FeatureHasher
from sklearn.preprocessing import normalize

from sknlp.base.inputs import as_rows, holds_texts, take
from sknlp.base.parameters import COUNT
from sknlp.models.adapter import as_model
from sknlp.models.base import Model
from sknlp.models.estimators import rows_for
from sknlp.text.documents import Documents
from sknlp.text.folding import fold
from sknlp.text.plain import respelled

# Rows are read, and compared with each other, so many at a time.
_BATCH = 1000
# Texts that share this much of their words and pairs of words are near-repeats: ten words with one changed are.
_ALIKE = 0.8
_NUMBER = re.compile(r"\d+")


def suggest(model: Any, X: Any, n: int) -> list[int]:
    """The positions of the `n` rows most worth labelling next, best first.

    For classes, those are the closest calls. For entities, they have the most tokens that are likely to be wrong for
    their length, which finds missed entities too. A little noise, always the same, varies those.

    Parameters
    ----------
    model : fitted classifier with probabilities, NER pipeline or EntityRecognizer
    X : list of texts or of token lists, or DataFrame
        Rows that have no labels yet. A DataFrame is for a model with `column=`.
    n : int

    Returns
    -------
    list of int
        Of rows that are nearly the same, only the best is given, and empty ones never, so there may be fewer than `n`.

    Examples
    --------
    >>> from sknlp import make_sentiment_pipeline
    >>> model = make_sentiment_pipeline(random_state=0).fit(["great", "awful"], ["good", "bad"])
    >>> suggest(model, ["great", "great or awful", "awful"], 1)
    [1]
    """
    if not COUNT.accepts(n):
        raise ValueError(f"n must be {COUNT.expected}, got {n!r:.60}.")
    rows = as_rows(rows_for(X, model))
    holds_texts(rows)  # so that an error counts rows from the start, and not within a batch
    return shortlist(as_model(model, rows), range(len(rows)), rows.__getitem__, n)[0]


def shortlist[T](model: Model, items: Iterable[T], row_of: Callable[[T], Any], n: int) -> tuple[list[T], int]:
    """The best `n` of a stream, and how many items it had. Only those and one batch are held at a time."""
    n_read = 0
    kept: list[T] = []
    worths, wordings = np.zeros(0), _wordings([""])[:0]
    for batch in batched(items, _BATCH, strict=False):
        n_read += len(batch)
        rows = list(map(row_of, batch))
        new = model.uncertainties(rows)
        hopeful = np.flatnonzero(new > (worths[-1] if len(kept) == n else -np.inf))
        if len(hopeful):
            worths = np.append(worths, new[hopeful])
            wordings = sparse.vstack([wordings, _wordings(model.texts(take(rows, hopeful)))])
            best = _best_distinct(worths, wordings, len(kept))[:n]
            kept, worths, wordings = take(kept + take(batch, hopeful), best), worths[best], wordings[best]
    return kept, n_read


def _wordings(texts: list[str]) -> sparse.csr_matrix:
    """Each text's words and pairs of words, as a row of length 1. Case, markup, numbers and punctuation are ignored."""
    documents = Documents.of_texts([_NUMBER.sub("0", fold(respelled(text))) for text in texts], finely=True)
    rows = documents.tokens.to_rows(documents.sentence_bounds)
    words = ([token for token in row if token[0].isalnum()] or row for row in rows)
    phrases = ({*row, *map(" ".join, pairwise(row))} for row in words)
    return normalize(FeatureHasher(input_type="string", alternate_sign=False).transform(phrases))


def _best_distinct(worths: np.ndarray, wordings: sparse.csr_matrix, n_settled: int) -> list[int]:
    """The rows, best first, that have words and repeat no better one. The first `n_settled` are known to differ."""
    alike = (wordings @ wordings[n_settled:].T >= _ALIKE).toarray()
    is_free, best = wordings.getnnz(axis=1) > 0, []
    for row in np.argsort(-worths, kind="stable").tolist():
        if is_free[row]:
            best.append(row)
            is_free[n_settled:] &= ~alike[row]
            if row >= n_settled:
                is_free &= ~alike[:, row - n_settled]
    return best
