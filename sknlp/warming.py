"""Doing before the first request what would otherwise be done during it."""

from typing import Any

import numpy as np

from sknlp.base.kernel import compiling
from sknlp.base.stored import save_tables
from sknlp.models.adapter import as_model
from sknlp.numeric.hashing import factorize
from sknlp.numeric.ragged import expand

# Between them, these take every path through the reading of a text.
_TEXTS = [
    "Dr. Anna M. Smith didn't fly from New York to Paris. J. Brown met Anna Smith in PARIS: 3.5 hours, A320-200.",
    "王小明在北京大學见到了李华。服务很好，但是菜太咸了！ 王小明 😀",
    "<p>The caf\u00e9 was **great** &amp; cheap\u00ad,\tsee https://example.com/a-b or ann@example.com</p>",
    "> A long line of a letter, which some program has wrapped in the mid-\n> dle of a word, and then in New\nYork.",
    "Anna  Smith\nParis; Rome\n\n1. Oslo | 2",
    "",
]


def warm_up(model: Any, X: Any = None) -> None:
    """Compile all that a model's predictions need, and cache it on disk.

    Afterwards this process answers at full speed, and so does a new one that can read the cache. Without it, small
    calls run as plain Python until compiling pays, and the first large call waits for the compiler.

    Parameters
    ----------
    model : fitted estimator
        A recognizer, a pipeline, or a search over one.
    X : list or DataFrame, default=None
        Some typical rows, for a model that takes neither plain texts nor lists of plain tokens.

    Examples
    --------
    >>> from sknlp import make_sentiment_pipeline
    >>> model = make_sentiment_pipeline(random_state=0).fit(["great", "awful"], ["good", "bad"])
    >>> warm_up(model)
    >>> model.predict(["great soup"]).tolist()
    ['good']
    """
    forms: list[Any] = [_TEXTS, [text.split() for text in _TEXTS]] if X is None else [X]
    refusals = []
    with compiling():
        for rows in forms:
            try:
                as_model(model, rows).rehearse(rows)
            except (ValueError, TypeError, AttributeError) as refusal:
                # Many a model takes only texts, or only token lists.
                refusals.append(refusal)
        # Only a call of several parts reaches these two.
        factorize(expand(np.arange(2), np.arange(2) + 1)[0])
    if len(refusals) == len(forms):
        if X is None:
            refusals[0].add_note("warm_up tried texts and token lists. If the model takes other rows, pass some as X=.")
        raise refusals[0]
    save_tables()
