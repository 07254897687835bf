"""Entities in raw text."""

from collections.abc import Iterator
from typing import Any, Self

import numpy as np
from sklearn.base import clone
from sklearn.pipeline import Pipeline
from sklearn.utils import Tags

from sknlp.base.inputs import as_rows, as_texts
from sknlp.base.state import Estimator, best_of, public, whole_fit
from sknlp.entities.spans import Entities, Entity, as_spans
from sknlp.features.window import WindowFeaturizer
from sknlp.heads.base import check_sample_weight
from sknlp.metrics import entity_f1_score
from sknlp.ner.documents import BREAKS, Documents, read_documents, spans_to_tags
from sknlp.ner.tagger import NERTagger
from sknlp.numeric.ragged import split
from sknlp.text.strings import chunks, scan


@public
class EntityRecognizer(Estimator):
    """Learn entities from texts with character spans, and find them with offsets into the original text.

    Chinese is read by character and other text by word. A span that starts or ends inside a word is
    widened to the whole word, and of overlapping spans the longest is kept; both raise a warning.

    Parameters
    ----------
    tagger : Pipeline, default=None
        A `WindowFeaturizer` and a `NERTagger`. By default, `make_ner_pipeline()`.

    Attributes
    ----------
    tagger_ : Pipeline
        The fitted copy.
    """

    def __init__(self, tagger: Pipeline | None = None) -> None:
        self.tagger = tagger

    def set_params(self, **params: Any) -> Self:
        if params.get("tagger", self.tagger) is None and any(name.startswith("tagger__") for name in params):
            raise ValueError("To set the tagger's parameters, give it: EntityRecognizer(make_ner_pipeline()).")
        return super().set_params(**params)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.string, tags.input_tags.two_d_array, tags.target_tags.required = True, False, True
        return tags

    @classmethod
    def from_fitted(cls, pipeline: Any) -> Self:
        """Wrap a pipeline that was trained on tokens, or a search over one. Text is cut as those tokens were."""
        pipeline = _checked(best_of(pipeline))
        pipeline[-1]._check_fitted()
        recognizer = cls(pipeline)
        recognizer.tagger_, recognizer.from_tokens_, recognizer.breaks_ = pipeline, True, BREAKS
        recognizer._derived = {}
        return recognizer

    @whole_fit
    def fit(self, X: Any, y: Any, sample_weight: Any = None, *, X_val: Any = None, y_val: Any = None) -> Self:
        """Train on texts and, for each, a list of `(start, end, label)`. `X_val` is raw text too."""
        default = Pipeline([("features", WindowFeaturizer()), ("net", NERTagger())])
        self.tagger_ = clone(_checked(default if self.tagger is None else self.tagger))
        self.from_tokens_ = False
        documents, tags, crossed = self._read(X, y)
        # A break that occurs inside an entity would make that entity impossible to predict.
        self.breaks_ = tuple(kind for kind in BREAKS if kind not in crossed)
        bounds = documents.sentence_bounds(self.breaks_)
        if len(bounds) < 2:
            raise ValueError("X has no text to learn from.")
        weights = check_sample_weight(sample_weight, len(documents.bounds) - 1)
        weights = weights[documents.bounds.searchsorted(bounds[:-1], "right") - 1]

        features = Pipeline(self.tagger_.steps[:-1])
        batch = features.fit_transform(documents.tokens.to_rows(bounds))
        if X_val is not None and y_val is not None:
            held_out, held_out_tags, _ = self._read(X_val, y_val, "_val")
            held_out_bounds = held_out.sentence_bounds(self.breaks_)
            X_val = features.transform(held_out.tokens.to_rows(held_out_bounds))
            y_val = split(held_out_tags, held_out_bounds)
        self.tagger_[-1].fit(batch, split(tags, bounds), weights, X_val=X_val, y_val=y_val)
        return self

    def _read(self, X: Any, y: Any, suffix: str = "") -> tuple[Documents, list[str], set[int]]:
        texts, rows = as_texts(X, "X" + suffix), as_rows(y, "y" + suffix)
        if len(texts) != len(rows):
            raise ValueError(f"There are {len(texts)} texts but {len(rows)} lists of spans in y{suffix}.")
        spans = [as_spans(row, number, "y" + suffix) for number, row in enumerate(rows)]
        documents = read_documents(texts)
        return documents, *spans_to_tags(documents, texts, spans)

    def _documents(self, texts: list[str]) -> Documents:
        return read_documents(texts, self.tagger_[-2]._cut if self.from_tokens_ else scan)

    def _token_spans(self, sentences: Any) -> Iterator[tuple[np.ndarray, np.ndarray, list[str], np.ndarray]]:
        for _, step in self.tagger_.steps[:-1]:
            sentences = step.transform(sentences)
        return self.tagger_[-1]._predict_spans(sentences)

    def predict(self, X: Any) -> np.ndarray:
        """A 1-D object array with a list of `Entity` for each text."""
        self._check_fitted()
        texts = as_texts(X)
        results = np.fromiter((Entities() for _ in texts), object, len(texts))
        for entities, text in zip(results, texts, strict=True):
            entities.text = text
        done = 0
        for chunk in chunks(texts):
            documents = self._documents(chunk)
            sentences = documents.tokens.to_rows(documents.sentence_bounds(self.breaks_))
            for firsts, lasts, labels, scores in self._token_spans(sentences):
                rows = documents.bounds.searchsorted(firsts, "right") - 1
                starts = documents.tokens.starts[firsts] - documents.offsets[rows]
                ends = documents.tokens.ends[lasts - 1] - documents.offsets[rows]
                columns = results[rows + done], starts.tolist(), ends.tolist(), labels, scores.tolist()
                for entities, start, end, label, score in zip(*columns, strict=True):
                    entities.append(Entity(start, end, label, entities.text[start:end], score))
            done += len(chunk)
        return results

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Entity F1 on exact character spans, micro-averaged."""
        return entity_f1_score(y, self.predict(X), sample_weight=sample_weight)


def _checked(tagger: Any) -> Pipeline:
    if not (
        isinstance(tagger, Pipeline)
        and len(tagger) > 1
        and isinstance(tagger[-2], WindowFeaturizer)
        and isinstance(tagger[-1], NERTagger)
    ):
        raise ValueError(
            "EntityRecognizer needs a Pipeline that ends in a WindowFeaturizer and a NERTagger, such as "
            f"make_ner_pipeline(); got {tagger!r:.80}."
        )
    return tagger
