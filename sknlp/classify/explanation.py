"""Which stretches of a text moved a prediction."""

from html import escape
from typing import Any, NamedTuple

import numpy as np

from sknlp.base.markup import effects_html
from sknlp.base.state import best_of
from sknlp.classify.base import per_class
from sknlp.text.tokenizer import JiebaTokenizer

# Every stretch costs one more copy of the text.
_CHARACTERS_IN_ALL = 10_000_000
_FEWEST_STRETCHES = 8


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
    """Leave each word out of `text` and predict again, in one batch.

    Parameters
    ----------
    pipeline : fitted classifier of raw texts
        It needs `predict_proba` or `decision_function`.
    text : str
        In a text of more than a few thousand characters, neighbouring words are left out together.
    label : default=None
        The class to explain; by default the predicted one.

    Returns
    -------
    list of `(start, end, text, effect)`, with the attribute `label`
        An effect is the fall in the class's log-odds, or in its decision value if there are no
        probabilities. A positive one means that the stretch speaks for the class.
    """
    if not isinstance(text, str):
        raise ValueError(f"explain takes one text, got {text!r:.60}.")
    if not hasattr(pipeline, "decision_function") and not hasattr(pipeline, "predict_proba"):
        raise ValueError("explain needs a classifier of texts, with predict_proba or decision_function.")
    words = _tokenizer_of(pipeline).tokenize(text)
    step = -(-len(words) // max(_CHARACTERS_IN_ALL // (len(text) + 1), _FEWEST_STRETCHES)) or 1
    ranges = [(words[i][1], words[min(i + step, len(words)) - 1][2]) for i in range(0, len(words), step)]
    scores = _scores(pipeline, [text, *(f"{text[:start]} {text[end:]}" for start, end in ranges)])

    classes = np.asarray(pipeline.classes_).tolist()
    label = np.asarray(pipeline.predict([text])).tolist()[0] if label is None else label
    if label not in classes:
        raise ValueError(f"label must be one of {classes}, got {label!r}.")
    whole, *without = scores[:, classes.index(label)].tolist()
    explanation = Explanation(
        Stretch(start, end, text[start:end], whole - score) for (start, end), score in zip(ranges, without, strict=True)
    )
    explanation.text, explanation.label = text, label
    return explanation


def _scores(pipeline: Any, texts: list[str]) -> np.ndarray:
    if not hasattr(pipeline, "predict_proba"):
        values = per_class(np.reshape(pipeline.decision_function(texts), (len(texts), -1)))
        return values - values[:, ::-1] if values.shape[1] == 2 else values
    probabilities = np.maximum(pipeline.predict_proba(texts), 1e-30, dtype=np.float64)
    # Summing the others keeps the odds exact where a probability rounds to 1.
    return np.log(probabilities / (probabilities @ (1 - np.eye(probabilities.shape[1]))))


def _tokenizer_of(pipeline: Any) -> JiebaTokenizer:
    for _, step in getattr(best_of(pipeline), "steps", []):
        if isinstance(getattr(step, "tokenizer_", None), JiebaTokenizer):
            return step.tokenizer_
    return JiebaTokenizer()
