"""The tagging head."""

from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
from sklearn.utils import Tags

from sknlp.base.parameters import FLAG, private_generator
from sknlp.base.state import public, whole_fit
from sknlp.entities.tags import Tagged, TagSet, as_tag_lists, check_lengths, distinct_tags, find_spans
from sknlp.features.batch import FeatureBatch, Layout, as_batch
from sknlp.heads.base import check_sample_weight
from sknlp.heads.examples import Examples
from sknlp.heads.inference import token_scores
from sknlp.heads.windowed import WIDE_VECTORS, WindowHead
from sknlp.metrics import entity_f1_score
from sknlp.ner.states import States, encode_held_out, learn_states
from sknlp.numeric import crf
from sknlp.numeric.ragged import blocks, lengths, split

if TYPE_CHECKING:
    from torch.nn import Module

_USUAL_TOKENS = 200_000
_SCORES_PER_BLOCK = 500_000


@public
class NERTagger(WindowHead):
    """Tag each token with a window network and a CRF, behind a `WindowFeaturizer`.

    One sample is one sentence. Tags may be IO, IOB1, IOB2, BIOES, BILOU, BMES or bare names, with `"O"`
    outside entities; predictions come back in the same scheme, and are always legal in it.

    Parameters
    ----------
    hidden_sizes : tuple of int, default=(96,)
    embedding_size : int or "auto", default="auto"
        `"auto"` is 32, or 128 for pretrained vectors that are 512 or more wide.
    crf : bool, default=True
        Learn transitions between tags. If False, train a softmax for each token.
    feature_dropout : float, default=0.3
        The share of words that training treats as unknown. Rare features are dropped besides; 0 turns both off.
    {shared parameters}
    scheme_ : str
        The tag scheme found in `y`.
    temperature_ : float
        What scores are divided by before they become probabilities. It grows with `feature_dropout`, and
        is higher for small corpora.
    """

    _rules: ClassVar = WindowHead._rules | {"crf": FLAG}

    def __init__(
        self,
        hidden_sizes: Sequence[int] = (96,),
        *,
        embedding_size: int | str = "auto",
        crf: bool = True,
        feature_dropout: float = 0.3,
        activation: str = "relu",
        dropout: float = 0.25,
        l2: float = 0.0,
        learning_rate: float = 0.005,
        schedule: str | dict[str, float] = "linear",
        max_epochs: int | str = "auto",
        batch_size: int | str = "auto",
        early_stopping: bool | str = "auto",
        validation_fraction: float = 0.1,
        patience: int = 5,
        class_weight: dict[str, float] | str | None = None,
        callbacks: list | None = None,
        device: str = "cpu",
        random_state: Any = None,
        verbose: int = 0,
    ) -> None:
        self.hidden_sizes = hidden_sizes
        self.embedding_size = embedding_size
        self.crf = crf
        self.feature_dropout = feature_dropout
        self.activation = activation
        self.dropout = dropout
        self.l2 = l2
        self.learning_rate = learning_rate
        self.schedule = schedule
        self.max_epochs = max_epochs
        self.batch_size = batch_size
        self.early_stopping = early_stopping
        self.validation_fraction = validation_fraction
        self.patience = patience
        self.class_weight = class_weight
        self.callbacks = callbacks
        self.device = device
        self.random_state = random_state
        self.verbose = verbose

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags

    @whole_fit
    def fit(self, X: Any, y: Any, sample_weight: Any = None, *, X_val: Any = None, y_val: Any = None) -> Self:
        """Train on featurized token lists and their tag lists.

        `sample_weight` has one weight a sentence, and `class_weight`, keyed by tag or by entity type,
        multiplies that tag's odds at each token.
        """
        self._check_fit_arguments(X_val, y_val)
        batch = _of_tokens(as_batch(X))
        tagged = _read_tags(batch, y, "y")
        weights = check_sample_weight(sample_weight, len(batch))
        rows = np.flatnonzero((weights > 0) & (np.diff(batch.bounds) > 0))
        if not len(rows):
            raise ValueError("X has no tokens to learn from.")
        states, classes, labels = learn_states(tagged, self.crf)
        self.states_: tuple = tuple(states)
        self.classes_, self.scheme_ = np.array(classes, object), tagged.scheme
        state_weights = self._state_weights(states, labels)
        self._describe_encoder(batch)
        self.architecture_ |= {"legal": states.legal, "crf": bool(self.crf)}
        # Training widens the margins to survive missing features, which leaves them too wide on whole text.
        scarcity = np.clip(_USUAL_TOKENS / len(labels), 1, 100)
        self.temperature_ = float(1 + 2.7 * self.feature_dropout * scarcity**0.15)

        valid = None
        if X_val is not None:
            held_out = _of_tokens(self._as_batch(X_val, "X_val"))
            targets = encode_held_out(states, _read_tags(held_out, y_val, "y_val"))
            filled = np.flatnonzero(np.diff(held_out.bounds))
            valid = Examples(held_out, filled, targets, np.ones(len(held_out)), labels_tokens=True)
        train = Examples(batch, rows, labels, weights / weights[rows].mean(), labels_tokens=True)
        self._train(train, valid, states.names, private_generator(self.random_state))
        # The CRF's loss does not split by token. A weighted loss would end by scaling the odds, so do that.
        self.weights_["output.bias"] += self.temperature_ * np.log(np.maximum(state_weights, 1e-30))
        self.net_.load_weights(self.weights_)
        return self

    def _state_weights(self, states: States, labels: np.ndarray) -> np.ndarray:
        if self.class_weight is None:
            return np.ones(len(states.types))
        if not isinstance(self.class_weight, Mapping):
            counts = np.maximum(np.bincount(states.types[labels] + 1), 1)
            return (len(labels) / len(counts) / counts)[states.types + 1]
        names, tags = states.names, self.classes_[states.class_of_step[-1]]
        # A fold may lack a type, so only a dict that matches nothing is surely a mistake.
        if self.class_weight and self.class_weight.keys().isdisjoint([*names, *tags]):
            raise ValueError(f"class_weight names {list(self.class_weight)}, but the tags are {list(self.classes_)}.")
        weight = self.class_weight.get
        return np.array([weight(tag, weight(name, 1.0)) for tag, name in zip(tags, names, strict=True)], float)

    def _plan(self, size: int) -> tuple[int, int]:
        batch_size = int(np.clip(size // 100, 200, 1000))
        passes = 7 * max(_USUAL_TOKENS / size, 1) ** 0.3
        has_static_vectors = 0 < Layout(*self.architecture_["layout"]).vector_size < WIDE_VECTORS
        return batch_size, min(round(passes * (1.75 if has_static_vectors else 1)), 40)

    def _build(self, random_state: int) -> tuple["Module", "Module"]:
        from sknlp.nn import TaggerLoss, TaggerModule

        module = TaggerModule(**self.architecture_, random_state=random_state)
        return module, TaggerLoss(self.architecture_["crf"], self.temperature_)

    def _scores(self, X: Any) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
        """Token scores, transitions and sentence bounds, a block of sentences at a time."""
        self._check_fitted()
        batch, weights = _of_tokens(self._as_batch(X)), self.weights_
        transitions = self._derive("transitions", lambda: weights["transitions"] + weights["mask"])
        for first, last in blocks(batch.bounds, _SCORES_PER_BLOCK // len(transitions)):
            scores = token_scores(weights, self.architecture_["activation"], batch, first, last)
            bounds = batch.bounds[first : last + 1]
            yield scores, transitions, bounds - bounds[0] if first else bounds

    def _messages(self, scores: np.ndarray, transitions: np.ndarray, bounds: np.ndarray) -> tuple[np.ndarray, ...]:
        return crf.lattice(scores / self.temperature_, transitions / self.temperature_, bounds)[:4]

    def predict(self, X: Any) -> np.ndarray:
        """A 1-D object array with a list of tags for each sentence."""
        self._check_fitted()
        tag_of_step = self._derive("tags", lambda: self.classes_[States(*self.states_).class_of_step])
        parts = []
        for scores, transitions, bounds in self._scores(X):
            steps = crf.viterbi(scores, transitions, bounds)
            parts.append(split(tag_of_step[steps[0], steps[1]].tolist(), bounds))
        return _join(parts)

    def predict_proba(self, X: Any) -> np.ndarray:
        """For each sentence, an `(n_tokens, n_classes)` array of marginals, in the order of `classes_`."""
        parts = []
        for scores, transitions, bounds in self._scores(X):
            messages = self._messages(scores, transitions, bounds)
            marginals = crf.step_marginals(*messages, bounds, States(*self.states_).class_of_step, len(self.classes_))
            parts.append(split(marginals, bounds))
        return _join(parts)

    def _predict_spans(self, X: Any) -> Iterator[tuple[np.ndarray, np.ndarray, list[str], np.ndarray]]:
        """The entities in each block: token ranges in the whole batch, types and probabilities."""
        done = 0
        for scores, transitions, bounds in self._scores(X):
            states = States(*self.states_)
            path = crf.viterbi(scores, transitions, bounds)[1]
            starts, ends, types = find_spans(states.roles[path], states.types[path], bounds)[0]
            is_edge = np.full(len(path) + 1, states.marks_boundaries)
            is_edge[bounds] = True
            messages = self._messages(scores, transitions, bounds)
            probabilities = crf.span_probabilities(*messages, path, starts, ends, is_edge)
            yield starts + done, ends + done, [states.type_names[type_] for type_ in types.tolist()], probabilities
            done += len(path)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Entity F1, micro-averaged."""
        return entity_f1_score(y, self.predict(X), sample_weight=sample_weight)


def _of_tokens(batch: FeatureBatch) -> FeatureBatch:
    if batch.from_text:
        raise ValueError(
            "NERTagger needs a list of tokens for each sentence, but X holds strings. For raw text use "
            "EntityRecognizer, or EntityRecognizer.from_fitted(pipeline); for one sentence pass [tokens]."
        )
    return batch


def _read_tags(batch: FeatureBatch, y: Any, name: str) -> Tagged:
    sentences = as_tag_lists(y, name)
    check_lengths(np.diff(batch.bounds), lengths(sentences), "tokens", f"tags in {name}")
    return Tagged(sentences, TagSet(distinct_tags(sentences)))


def _join(parts: list[np.ndarray]) -> np.ndarray:
    return parts[0] if len(parts) == 1 else np.concatenate([np.empty(0, object), *parts])
