"""A classifier from a few words about each class, and texts without labels."""

from collections.abc import Mapping, Sequence
from numbers import Integral
from typing import Any, Self

import numpy as np
from scipy.special import softmax
from sklearn.base import ClassifierMixin
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import normalize
from sklearn.utils import Tags

from sknlp.base.inputs import as_texts, take
from sknlp.base.labelled import Labelled
from sknlp.base.parameters import Rule, check_parameters
from sknlp.base.progress import progress
from sknlp.base.state import Array, Estimator, Shapes, public, whole_fit
from sknlp.classify.window import WindowClassifier
from sknlp.features.window import WindowFeaturizer
from sknlp.text.documents import Documents
from sknlp.text.strings import chunks
from sknlp.vectors import ContextualVectors

Descriptions = Mapping[Any, str | Sequence[str]]

# The class means have settled long before so many texts, and finding neighbours takes time that grows as the square.
_MOST_TEXTS = 20_000
# Cosines become scores with this spread, so that an encoder whose cosines all lie near 0.8 works like any other.
_SPREAD = 7.0
# More rounds drift from the descriptions to whatever clusters the texts have.
_ROUNDS = 4
# A text's scores are averaged over so many nearest texts, itself among them, which evens out chance wording.
_NEIGHBOURS = 4
# With so many texts a class, what they teach is half trusted. A handful leaves the cosines as they are.
_TEXTS_FOR_HALF_TRUST = 10
# However many texts there are, the cosines keep this weight, which ties each class to its description.
_ANCHOR = 0.1
# Each direction gets this many times the mean variance added, since the faint ones are mostly noise.
_SHRINKAGE = 2.0
# Guessed labels for so many texts steady a first hundred true ones, and are outweighed by a thousand.
_USUAL_TEXTS = 200
# Keeps a division finite where texts or descriptions do not differ at all.
_LEAST = 1e-6

_RULES = {"vectors": Rule("a ContextualVectors", lambda v: isinstance(v, ContextualVectors))}


@public
class DescriptionClassifier(ClassifierMixin, Estimator):
    """Classify texts without labels, from a description of each class.

    Each text starts with the class whose description is nearest. A linear discriminant then learns from those guesses
    what each class's texts are like, and how common they are. It runs an encoder, so `distill` it for speed.

    Parameters
    ----------
    descriptions : dict
        For each class, a text or a list of texts: a few words about it, or examples.
    vectors : ContextualVectors
        An encoder that was trained to embed sentences, in the language of the texts.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
    coef_ : ndarray of shape (n_classes, vector_size)
    intercept_ : ndarray of shape (n_classes,)
        The linear model of a text's embedding.
    vectors_ : ContextualVectors

    Examples
    --------
    >>> from sknlp import ContextualVectors
    >>> encoder = ContextualVectors("sentence-transformers/all-MiniLM-L6-v2")
    >>> texts = ["The soup was cold", "My parcel is a week late", "Lovely noodles"]
    >>> model = DescriptionClassifier({"food": "food and its taste", "delivery": "delivery and shipping"}, encoder)
    >>> model.fit(texts).predict(texts).tolist()
    ['food', 'delivery', 'food']
    >>> model.refined(texts, ["Too dear"], ["price"]).classes_.tolist()
    ['delivery', 'food', 'price']
    """

    def __init__(self, descriptions: Descriptions, vectors: ContextualVectors) -> None:
        self.descriptions = descriptions
        self.vectors = vectors

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.string, tags.input_tags.two_d_array, tags.target_tags.required = True, False, False
        return tags

    @whole_fit
    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn from texts like those to come, or from 20,000 of them if there are more. `y` is ignored."""
        check_parameters(self, _RULES)
        described = described_classes(self.descriptions)
        if not (texts := _sample(as_texts(X), _MOST_TEXTS)):
            raise ValueError("X has no text to learn from.")
        self.classes_, self.vectors_, self.n_samples_ = np.array(list(described)), self.vectors.pinned(), len(texts)
        anchors = normalize([self._embed(own).mean(axis=0) for own in described.values()])
        self.coef_, self.intercept_ = _self_taught(self._embed(texts), anchors)
        return self

    def refined(self, unlabelled: Any, X: Any, y: Any, *, random_state: Any = None) -> Pipeline:
        """A better teacher, once there are labels: a pipeline on the same encoder, fitted on `X, y`.

        It also learns the descriptions, and this model's answers for a few of the `unlabelled` texts. So it knows
        classes that have no labels yet, and what usual texts are like when only the hardest were labelled.
        """
        self._check_fitted()
        known, described = Labelled.of(X, y), described_classes(self.descriptions)
        kind = str if self.classes_.dtype.kind == "U" else Integral
        for row, label in enumerate(known.y):
            if not isinstance(label, kind):
                raise ValueError(f"Row {row} of y is {label!r:.60}, but one class like {min(described)!r} is expected.")
        labelled = set(as_texts(known.X))
        usual = _sample([text for text in as_texts(unlabelled, "unlabelled") if text not in labelled], _USUAL_TEXTS)
        texts = known.X + usual + [text for own in described.values() for text in own]
        labels = known.y + self.predict(usual).tolist() + [name for name, own in described.items() for _ in own]
        features, net = WindowFeaturizer(vectors=self.vectors_), WindowClassifier(random_state=random_state)
        return Pipeline([("features", features), ("net", net)]).fit(texts, labels)

    def _shapes(self) -> Shapes:
        return {
            "coef_": Array((len(self.classes_), self.vectors_.vector_size)),
            "intercept_": Array((len(self.classes_),)),
        }

    def _embed(self, texts: list[str]) -> np.ndarray:
        """A part at a time, since the encoder also gives a vector for every token."""
        parts: list[Any] = [np.empty((0, self.vectors_.vector_size), np.float32)]
        with progress("Encoding", len(texts)) as advance:
            for part in filter(None, chunks(texts)):
                parts.append(self.vectors_.embed(Documents.of_texts(part, finely=True), sentences=True).sentences)
                advance(len(part))
        return np.vstack(parts)

    def predict_proba(self, X: Any) -> np.ndarray:
        """Each class's probability, in the order of `classes_`. No labels have checked them, and they run high."""
        self._check_fitted()
        return softmax(self._embed(as_texts(X)) @ self.coef_.T + self.intercept_, axis=1)

    def predict(self, X: Any) -> np.ndarray:
        """The likeliest class of each text."""
        best = self.predict_proba(X).argmax(axis=1)
        return self.classes_[best]

    def choices_and_chances(self, X: Any) -> tuple[np.ndarray, np.ndarray]:
        """A flag for each row's class, and `predict_proba`, from one run of the encoder."""
        chances = self.predict_proba(X)
        return chances.argmax(axis=1)[:, None] == np.arange(len(self.classes_)), chances


def described_classes(descriptions: Descriptions) -> dict[Any, list[str]]:
    """Each class, in order, with its list of texts."""
    if not isinstance(descriptions, Mapping) or len(descriptions) < 2:
        raise ValueError(f"descriptions must be a dict of two or more classes, got {descriptions!r:.80}.")
    if not any(all(isinstance(name, kind) for name in descriptions) for kind in (str, Integral)):
        raise ValueError(f"The classes must all be strings or all be integers, got {list(descriptions)!r:.80}.")
    described: dict[Any, list[str]] = {}
    for name, given in sorted(descriptions.items()):
        texts: list = list(given) if isinstance(given, list | tuple) else [given]
        if not texts or not all(isinstance(text, str) and text.strip() for text in texts):
            raise ValueError(f"The description of {name!r} must be a text or a list of texts, got {given!r:.60}.")
        if twins := [other for other, theirs in described.items() if theirs == texts]:
            raise ValueError(f"{twins[0]!r} and {name!r} have the same description, so nothing tells them apart.")
        described[name] = texts
    return described


def _sample(texts: list[str], size: int) -> list[str]:
    """At most so many distinct texts that are not empty, and always the same ones."""
    distinct = [text for text in dict.fromkeys(texts) if text.strip()]
    return take(distinct, np.sort(np.random.default_rng(0).permutation(len(distinct))[:size]))


def _self_taught(embeddings: np.ndarray, anchors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Coefficients and intercepts, by fitting a discriminant to its own answers, starting from the cosines."""
    from sklearn.neighbors import kneighbors_graph

    anchors = anchors - anchors.mean(axis=0)
    anchors *= _SPREAD / max((embeddings @ anchors.T).std(ddof=1), _LEAST)
    n_neighbours = min(_NEIGHBOURS, len(embeddings))
    mean_of_neighbours = kneighbors_graph(embeddings, n_neighbours, include_self=True) / n_neighbours
    trust = len(embeddings) / (len(embeddings) + _TEXTS_FOR_HALF_TRUST * len(anchors))
    embeddings, coefficients, intercepts = embeddings.astype(np.float64), anchors, np.zeros(len(anchors))
    for _ in range(_ROUNDS):
        scores = embeddings @ coefficients.T + intercepts
        chances = softmax((1 - trust) * scores + trust * (mean_of_neighbours @ scores), axis=1)
        directions, offsets = _discriminant(embeddings, chances)
        coefficients = (1 - trust) * anchors + trust * (_ANCHOR * anchors + directions)
        intercepts = trust * offsets
    return coefficients, intercepts


def _discriminant(embeddings: np.ndarray, chances: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Linear discriminant analysis with class shares. scikit-learn's takes no soft labels."""
    center, sizes = embeddings.mean(axis=0), chances.sum(axis=0) + _LEAST
    centered = embeddings - center
    means, scatter = chances.T @ centered / sizes[:, None], centered.T @ centered
    within = scatter - (means.T * sizes) @ means
    within += (_SHRINKAGE * scatter.diagonal().mean() + _LEAST) * np.eye(len(within))
    directions = np.linalg.solve(within / len(embeddings), means.T).T
    # Each class counts one text more, so that none dies out.
    return directions, np.log(sizes + 1) - (directions * (center + means / 2)).sum(axis=1)
