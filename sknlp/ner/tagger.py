"""The tagging head."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, Self, TypeVar

import numpy as np
from sklearn.utils import Tags

from sknlp.base.parameters import FLAG, private_generator
from sknlp.base.state import check_array, public, whole_fit
from sknlp.base.threads import map_parts
from sknlp.entities.spans import Found, Targets
from sknlp.entities.spelling import Spelling
from sknlp.entities.tags import IOB2, Notation, Tagged, as_tag_lists, check_lengths
from sknlp.features.batch import FeatureBatch, as_batch
from sknlp.features.examples import Examples
from sknlp.features.rewriting import in_scraps, recased_batches
from sknlp.heads.base import Plan, check_sample_weight
from sknlp.heads.noise import Version
from sknlp.heads.windowed import WIDE_VECTORS, WindowHead
from sknlp.metrics import entity_f1_score
from sknlp.ner import calibration
from sknlp.ner.decoding import Decoder
from sknlp.ner.merging import merged_architecture, merged_weights
from sknlp.ner.states import States, check_states, choices_of, label_tokens, make_states
from sknlp.numeric.ragged import even_blocks, split
from sknlp.text.cutting import hold_an_address

if TYPE_CHECKING:
    from torch.nn import Module

    from sknlp.nn.training import Course

T = TypeVar("T")

_FEW_TOKENS, _USUAL_TOKENS, _MANY_TOKENS = 20_000, 200_000, 1_000_000
# Weight decay pays on few tokens, and costs on many.
_DECAY = 0.3
# Behind an encoder, whose time hides theirs, so many networks are trained and averaged.
_NETWORKS_BEHIND_ENCODER = 4
# This share of training is in scraps of sentences, cut at this share of the places between entities and other tokens.
# A larger corpus has such scraps of its own, and gets fewer.
_SCRAP_SHARE, _CUT_RATE = 0.08, 0.3
# A block of sentences holds about this many scores, and so stays in the processor's cache.
_SCORES_PER_BLOCK, _FEWEST_TOKENS_PER_BLOCK = 140_000, 2000


@public
class NERTagger(WindowHead):
    """Tag each token with a window network and a CRF, behind a `WindowFeaturizer`.

    One sample is one sentence. Tags may be IO, IOB1, IOB2, BIOES, BILOU, BMES or bare names, with `"O"`
    outside entities, and `None` where a tag is not known. Predictions come back in the same scheme and spelling,
    and are always legal in it.

    Behind contextual vectors, four networks are trained in turn and merged into one, four times as wide, that gives
    the mean of their scores. Callbacks see each, and `history_` is the last one's.

    Parameters
    ----------
    hidden_sizes : tuple of int, default=(96,)
    embedding_size : int or "auto", default="auto"
        `"auto"` is 32, or 128 for static vectors that are 512 or more wide.
    crf : bool, default=True
        Learn transitions between tags. If False, train a softmax for each token.
    feature_dropout : float, default=0.4
        The share of words that training treats as unknown. Rare features are dropped besides, and some sentences
        are cut into scraps; 0 turns all that off.
    {shared parameters}
    scheme_ : str
        The tag scheme found in `y`.
    temperature_ : float
        What scores are divided by before they become probabilities. It is fitted to `X_val` if that is given, and
        otherwise follows `feature_dropout` and whether there are pretrained vectors.
    """

    _rules: ClassVar = WindowHead._rules | {"crf": FLAG}

    def __init__(
        self,
        hidden_sizes: Sequence[int] = (96,),
        *,
        embedding_size: int | str = "auto",
        crf: bool = True,
        feature_dropout: float = 0.4,
        activation: str = "relu",
        dropout: float = 0.2,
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
        targets, notation, seen_tags = _read_targets(batch, y, "y")
        states, classes = make_states(targets.type_names, notation, seen_tags, bool(self.crf))
        self.states_, self.classes_ = states._asdict(), np.array(classes, object)
        self.scheme_, self.spelling_ = notation.scheme, notation.spelling._asdict()
        self.tags_addresses_ = hold_an_address(batch.words, batch.token_words, *targets.spans[:2])

        train = _examples(batch, label_tokens(states, targets), states, check_sample_weight(sample_weight, len(batch)))
        if not len(train) or (targets.unknown is not None and targets.unknown.all()):
            raise ValueError("X has no tokens to learn from: none has a known tag and a weight.")
        state_weights = self._state_weights(states, train.labels[train.labels < len(states.roles)])
        self._describe_encoder(batch, _n_networks(batch))
        self.architecture_ |= {"legal": states.legal, "crf": bool(self.crf)}
        self.temperature_ = calibration.usual_temperature(self.feature_dropout, batch.word_vectors is not None)

        valid = None
        if X_val is not None:
            held_out = _of_tokens(self._as_batch(X_val, "X_val"))
            held_out_targets = _read_targets(held_out, y_val, "y_val", notation, seen_tags)[0]
            valid = _examples(held_out, label_tokens(states, held_out_targets), states, np.ones(len(held_out)))
        self._train(train, valid, states.names, private_generator(self.random_state))
        if valid is not None:
            scores = np.concatenate(list(self._map_blocks(held_out, lambda scores, *_: scores)))
            self.temperature_ = calibration.fit_temperature(self._decoder, scores, held_out_targets, self.temperature_)
        # The CRF's loss does not split by token. A weighted loss would end by scaling the odds, so do that.
        self.weights_["output.bias"] += self.temperature_ * np.log(np.maximum(state_weights, 1e-30))
        self.net_.load_weights(self.weights_)
        self._derived.clear()
        return self

    @property
    def notation(self) -> Notation:
        """The scheme and the spelling of the tags that it learned."""
        return Notation(self.scheme_, Spelling(**self.spelling_))

    def _versions(self, train: Examples) -> list[Version]:
        versions = [Version(*recased) for recased in recased_batches(train.inputs, train.rows)]
        if self.feature_dropout:
            # Lists, forms and search boxes hold scraps of sentences, whose entities touch the edges.
            states = States(**self.states_)
            may_start = np.append(states.legal[-1, :-1] & (states.marks_boundaries | (states.types < 0)), False)
            is_cut = may_start[np.minimum(train.labels, len(states.roles))]
            is_cut[1:] &= train.labels[:-1] < len(states.roles)
            is_cut &= np.random.default_rng(0).random(len(is_cut)) < _CUT_RATE
            share = _SCRAP_SHARE * min(_FEW_TOKENS / len(is_cut), 1) ** 0.5
            versions.append(Version(in_scraps(train.inputs, np.flatnonzero(is_cut)), share))
        return versions

    def _state_weights(self, states: States, labels: np.ndarray) -> np.ndarray:
        if self.class_weight is None:
            return np.ones(len(states.types))
        if not isinstance(self.class_weight, Mapping):
            counts = np.maximum(np.bincount(states.types[labels] + 1, minlength=len(states.type_names) + 1), 1)
            return (len(labels) / len(counts) / counts)[states.types + 1]
        names, tags = states.names, self.classes_[states.class_of_step[-1]]
        # A fold may lack a type, so only a dict that matches nothing is surely a mistake.
        if self.class_weight and self.class_weight.keys().isdisjoint([*names, *tags]):
            raise ValueError(f"class_weight names {list(self.class_weight)}, but the tags are {list(self.classes_)}.")
        weight = self.class_weight.get
        return np.array([weight(tag, weight(name, 1.0)) for tag, name in zip(tags, names, strict=True)], float)

    def _plan(self, train: Examples) -> Plan:
        size, vector_size = train.size, train.inputs.layout.vector_size
        passes = max(9 * (_USUAL_TOKENS / size) ** 0.3, 8 if size < _MANY_TOKENS else 7)
        passes *= 1.4 if 0 < vector_size < WIDE_VECTORS else 1
        decay = _DECAY * min(_FEW_TOKENS / size, 1)
        return Plan(int(np.clip(size // 100, 200, 1000)), min(round(passes), 50), decay)

    def _fit_network(
        self, plan: Plan, course: "Course", train: Examples, valid: Examples | None, rng: np.random.Generator
    ) -> None:
        members = []
        for _ in range(_n_networks(train.inputs)):
            super()._fit_network(plan, course, train, valid, rng)
            members.append(self.weights_)
        if len(members) > 1:
            self.weights_ = merged_weights(members, train.inputs.layout.window_size)
            self.architecture_ = merged_architecture(self.architecture_, len(members))
            self.net_ = self._net(rng, "cpu")

    def _build(self, random_state: int) -> tuple["Module", "Module"]:
        from sknlp.nn import TaggerLoss, TaggerModule

        module = TaggerModule(**self.architecture_, random_state=random_state)
        return module, TaggerLoss(self.architecture_["crf"], self.temperature_, choices_of(States(**self.states_)))

    def _check_state(self) -> None:
        states = States(**self.states_)
        check_states(states, len(self.classes_))
        self._check_weights(1, len(states.roles))
        check_array("transitions", self.weights_["transitions"], states.legal.shape, np.float32)
        if not 0 < self.temperature_ < np.inf:
            raise ValueError(f"temperature_ is {self.temperature_}.")

    def _decoder(self, temperature: float) -> Decoder:
        return Decoder(States(**self.states_), self.classes_.tolist(), self.weights_["transitions"], temperature)

    def _map_blocks(self, X: Any, answer: Callable[[np.ndarray, np.ndarray, int], T]) -> Iterator[T]:
        """`answer(token scores, sentence bounds, first token)` for each block of sentences."""
        batch, network = _of_tokens(self._as_batch(X)), self._network(pools=False)
        words = network.embed_words(batch)

        def run(block: tuple[int, int]) -> T:
            bounds = batch.bounds[block[0] : block[1] + 1]
            return answer(network.scores(batch, words, *block), bounds - bounds[0] if block[0] else bounds, bounds[0])

        size = max(_SCORES_PER_BLOCK // max(network.n_outputs, 16), _FEWEST_TOKENS_PER_BLOCK)
        return map_parts(run, even_blocks(batch.bounds, size) or [(0, 0)])

    @property
    def _fitted_decoder(self) -> Decoder:
        self._check_fitted()
        return self._derive("decoder", lambda: self._decoder(self.temperature_))

    def predict(self, X: Any) -> np.ndarray:
        """A 1-D object array with a list of tags for each sentence."""
        decoder = self._fitted_decoder
        return _join(self._map_blocks(X, lambda scores, bounds, _: split(decoder.tags(scores, bounds), bounds)))

    def predict_proba(self, X: Any) -> np.ndarray:
        """For each sentence, an `(n_tokens, n_classes)` array of marginals, in the order of `classes_`."""
        decoder = self._fitted_decoder
        return _join(self._map_blocks(X, lambda scores, bounds, _: split(decoder.marginals(scores, bounds), bounds)))

    def find_spans(self, batch: FeatureBatch, near_misses: bool = False) -> Found:
        """The entities as ranges of the batch's tokens. This is what `EntityRecognizer` builds on."""
        decoder = self._fitted_decoder

        def find(scores: np.ndarray, bounds: np.ndarray, first: int) -> Found:
            found = decoder.spans(scores, bounds, near_misses)
            return found.moved(found.spans.starts + first, found.spans.ends + first) if first else found

        return Found.join(list(self._map_blocks(batch, find)))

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


def _n_networks(batch: FeatureBatch) -> int:
    vectors = batch.vocabulary.vectors
    return _NETWORKS_BEHIND_ENCODER if vectors is not None and vectors.is_contextual else 1


def _read_targets(
    batch: FeatureBatch, y: Any, name: str, notation: Notation | None = None, other_tags: Sequence[str] = ()
) -> tuple[Targets, Notation, list[str]]:
    """The targets that `y` gives, how it writes them, and its tags. A dev set is read like the training data."""
    if isinstance(y, Targets):
        return y, IOB2, []
    tagged = Tagged(as_tag_lists(y, name), other_tags)
    check_lengths(np.diff(batch.bounds), np.diff(tagged.bounds), "tokens", f"tags in {name}")
    notation = notation or tagged.notation
    return tagged.targets(notation), notation, tagged.tags


def _examples(batch: FeatureBatch, labels: np.ndarray, states: States, weights: np.ndarray) -> Examples:
    """The sentences that have a weight, and a token of which something is known."""
    known_before = np.append(0, np.cumsum(labels != len(states.roles)))
    rows = np.flatnonzero((weights > 0) & (np.diff(known_before[batch.bounds]) > 0))
    return Examples(batch, rows, labels, weights / weights[rows].mean() if len(rows) else weights, labels_tokens=True)


def _join(parts: Iterator[np.ndarray]) -> np.ndarray:
    first, *others = parts
    return np.concatenate([first, *others]) if others else first
