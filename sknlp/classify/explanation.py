"""Which stretches of a text moved a prediction."""

from collections.abc import Callable, Iterator
from functools import partial
from html import escape
from typing import Any, NamedTuple

import numpy as np

from sknlp.base.markup import effects_html
from sknlp.base.state import best_of
from sknlp.text.plain import PlainTexts
from sknlp.text.scanning import scan
from sknlp.text.tokenizer import JiebaTokenizer

# Leaving a word out costs one more copy of its text. Where the copies would hold more characters than this, a word
# is left out of its passage only.
_CHARACTERS_IN_COPIES = 100_000
_WORDS_PER_PASSAGE, _WORDS_BESIDE_PASSAGE = 24, 3
_FEWEST_MEASURED = 8
_PASSAGES_PER_CALL = 500

# The ranges of some words, and a function from texts to their scores.
_Words = list[tuple[int, int]]
_Score = Callable[[list[str]], np.ndarray]


class Stretch(NamedTuple):
    """`text` is the original's `[start:end]`; `effect` is how far the score falls without it."""

    start: int
    end: int
    text: str
    effect: float


class Explanation(list):
    """A list of `Stretch` in the order of `text`, which explain the class `label`. It renders in a notebook."""

    text: str
    label: Any

    def _repr_html_(self) -> str:
        return f"<b>{escape(str(self.label))}</b>{effects_html(self.text, self)}"


def explain(pipeline: Any, text: str, *, label: Any = None) -> Explanation:
    """Leave each word out of `text` and predict again.

    Parameters
    ----------
    pipeline : fitted classifier of raw texts
        It needs `predict_proba` or `decision_function`.
    text : str
        In a text of more than some hundred words, the strongest words are measured so, and the others' effects
        are estimated from the passages around them.
    label : default=None
        The class to explain; by default the predicted one, or with several labels a row the likeliest.

    Returns
    -------
    list of `(start, end, text, effect)`, with the attribute `label`
        An effect is the fall in the class's log-odds, or in its decision value if there are no
        probabilities. A positive one means that the stretch speaks for the class.

    Examples
    --------
    >>> from sknlp import make_sentiment_pipeline
    >>> model = make_sentiment_pipeline(random_state=0).fit(["great", "awful"], ["good", "bad"])
    >>> max(explain(model, "a great soup"), key=lambda stretch: stretch.effect).text
    'great'
    """
    if not isinstance(text, str):
        raise ValueError(f"explain takes one text, got {text!r:.60}.")
    if not hasattr(pipeline, "decision_function") and not hasattr(pipeline, "predict_proba"):
        raise ValueError("explain needs a classifier of texts, with predict_proba or decision_function.")
    classes, predicted = np.asarray(pipeline.classes_).tolist(), np.asarray(pipeline.predict([text])).tolist()[0]
    is_multilabel = not np.isscalar(predicted)
    if label is None and is_multilabel:
        scoring = pipeline.predict_proba if hasattr(pipeline, "predict_proba") else pipeline.decision_function
        label = classes[np.argmax(scoring([text]))]
    label = predicted if label is None else label
    if label not in classes:
        raise ValueError(f"label must be one of {classes}, got {label!r}.")

    plain = PlainTexts.of([text])
    cut = _tokenizer_of(pipeline).cut_words(*scan(plain.texts, finely=False))[0]
    words = list(zip(*(edges.tolist() for edges in plain.restored(cut.starts, cut.ends)), strict=True))
    effects = _effects(partial(_scores, pipeline, is_multilabel, classes.index(label)), text, words).tolist()
    explanation = Explanation(
        Stretch(start, end, text[start:end], effect) for (start, end), effect in zip(words, effects, strict=True)
    )
    explanation.text, explanation.label = text, label
    return explanation


def _effects(score: _Score, text: str, words: _Words) -> np.ndarray:
    n_measured = max(_CHARACTERS_IN_COPIES // (len(text) + 1), _FEWEST_MEASURED)
    # Passages cost about as much as measuring that many more words.
    if len(words) <= n_measured + 2 * _WORDS_PER_PASSAGE:
        return _falls(score, [_copies(text, 0, len(text), words)])
    passages = list(_passages(text, words))
    groups = (passages[first : first + _PASSAGES_PER_CALL] for first in range(0, len(passages), _PASSAGES_PER_CALL))
    local = np.concatenate([_falls(score, [_copies(text, *passage) for passage in group]) for group in groups])
    strongest = np.argsort(-np.abs(local), kind="stable")[:n_measured]
    measured = _falls(score, [_copies(text, 0, len(text), [words[word] for word in strongest])])
    # A word counts for less in the whole than in a passage. The measured ones tell how much less.
    effects = local * np.abs(measured).sum() / (np.abs(local[strongest]).sum() or 1)
    effects[strongest] = measured
    return effects


def _passages(text: str, words: _Words) -> Iterator[tuple[int, int, _Words]]:
    """Runs of words, each with a range of the text that holds their neighbours too."""
    for first in range(0, len(words), _WORDS_PER_PASSAGE):
        last = first + _WORDS_PER_PASSAGE
        around = words[max(first - _WORDS_BESIDE_PASSAGE, 0) : last + _WORDS_BESIDE_PASSAGE]
        yield around[0][0], around[-1][1], words[first:last]


def _copies(text: str, first: int, last: int, words: _Words) -> list[str]:
    """`text[first:last]`, and then the same without each of `words`."""
    return [text[first:last], *(f"{text[first:start]} {text[end:last]}" for start, end in words)]


def _falls(score: _Score, groups: list[list[str]]) -> np.ndarray:
    """For each group of copies, how far the others score below the first."""
    scores = score([copy for group in groups for copy in group])
    parts = np.split(scores, np.cumsum([len(group) for group in groups[:-1]], dtype=int))
    return np.concatenate([part[0] - part[1:] for part in parts])


def _scores(pipeline: Any, is_multilabel: bool, column: int, texts: list[str]) -> np.ndarray:
    """The log-odds of one class, or its decision value."""
    if not hasattr(pipeline, "predict_proba"):
        values = np.reshape(pipeline.decision_function(texts), (len(texts), -1))
        if values.shape[1] == 1 and not is_multilabel:
            return values[:, 0] if column else -values[:, 0]
        return values[:, column]
    chances = np.asarray(pipeline.predict_proba(texts), np.float64)
    # Summing the others keeps the odds exact where a probability rounds to 1.
    against = 1 - chances[:, column] if is_multilabel else np.delete(chances, column, axis=1).sum(axis=1)
    return np.log(np.maximum(chances[:, column], 1e-30) / np.maximum(against, 1e-30))


def _tokenizer_of(pipeline: Any) -> JiebaTokenizer:
    for _, step in getattr(best_of(pipeline), "steps", []):
        if isinstance(getattr(step, "tokenizer_", None), JiebaTokenizer):
            return step.tokenizer_
    return JiebaTokenizer()
