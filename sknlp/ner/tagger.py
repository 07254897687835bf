"""The tagging head."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
from sklearn.utils import Tags

from sknlp.base.inputs import check_sample_weight
from sknlp.base.kernel import may_run_plain
from sknlp.base.parameters import FLAG, private_generator
from sknlp.base.state import TINY, Array, Estimator, Shapes, public, whole_fit
from sknlp.base.threads import map_parts
from sknlp.entities.spans import Found, Targets
from sknlp.entities.spelling import Spelling
from sknlp.entities.tags import END, INSIDE, IOB2, Notation, Tagged, as_tag_lists, check_lengths
from sknlp.features.batch import FeatureBatch, as_batch
from sknlp.features.rewriting import in_scraps, recased_batches
from sknlp.features.templates import own_keys
from sknlp.metrics import entity_f1_score
from sknlp.ner.habits import habits_of
from sknlp.ner.states import Decoder, States, choices_of, fit_temperature, label_tokens, make_states, state_shapes
from sknlp.nn import recipes
from sknlp.nn.designs import TaggerDesign, encoder_inputs
from sknlp.nn.examples import Examples, TrainingNoise, Version
from sknlp.nn.forward import WindowNetwork
from sknlp.nn.training import WINDOW_RULES, Trainer, TrainingParameters, with_shared_parameters
from sknlp.numeric.hashing import look_up
from sknlp.numeric.ragged import even_blocks, split
from sknlp.text.documents import feature_keys

if TYPE_CHECKING:
    from torch.nn import Module

    from sknlp.nn.net import Net


# Scraps of sentences are cut at this share of the places between entities and other tokens.
_CUT_RATE = 0.3
# A block of sentences holds about this many scores, and so stays in the processor's cache.
_SCORES_PER_BLOCK, _FEWEST_TOKENS_PER_BLOCK = 140_000, 2000


@public
@with_shared_parameters
@dataclass(eq=False, repr=False, kw_only=True)
class NERTagger(TrainingParameters, Estimator):
    """Tag each token with a window network and a CRF, behind a `WindowFeaturizer`.

    One sample is one sentence. Tags may be IO, IOB1, IOB2, BIOES, BILOU, BMES or bare names, with `"O"`
    outside entities, and `None` where a tag is not known. Predictions come back in the same scheme and spelling,
    and are always legal in it.

    Parameters
    ----------
    hidden_sizes : tuple of int, default=(96,)
    embedding_size : int or "auto", default="auto"
        `"auto"` is 32, or 128 for static vectors that are 512 or more wide.
    crf : bool, default=True
        Learn transitions between tags. If False, train a softmax for each token.
    feature_dropout : float, default=0.4
        The share of words that training treats as unknown. Above 0, rare features are dropped besides.
    {shared parameters}
    scheme_ : str
        The tag scheme found in `y`.
    temperature_ : float
        What scores are divided by before they become probabilities. It is fitted to held-out data, if there is any.

    Examples
    --------
    >>> from sknlp import WindowFeaturizer
    >>> X = WindowFeaturizer().fit_transform([["Ana", "left", "Oslo"]] * 50)
    >>> NERTagger(random_state=0).fit(X, [["B-PER", "O", "B-LOC"]] * 50).predict(X)[0]
    ['B-PER', 'O', 'B-LOC']
    """

    __metadata_request__fit: ClassVar = {"X_val": True, "y_val": True}

    hidden_sizes: Sequence[int] = field(default=(96,), kw_only=False)
    embedding_size: int | str = "auto"
    crf: bool = True
    feature_dropout: float = 0.4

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
        trainer = Trainer(self, private_generator(self.random_state))
        trainer.check(WINDOW_RULES | {"crf": FLAG}, X_val, y_val)
        batch = _of_tokens(as_batch(X))
        targets, notation, seen_tags = _read_targets(batch, y, "y")
        states, classes = make_states(targets.type_names, notation, seen_tags, bool(self.crf))
        self.states_, self.classes_ = states._asdict(), np.array(classes, object)
        self.scheme_, self.spelling_ = notation.scheme, notation.spelling._asdict()
        self.habits_ = habits_of(batch.words, batch.token_words, targets)
        self.n_samples_ = len(batch)
        examples = _examples(batch, targets, states, check_sample_weight(sample_weight, len(batch)))
        _check_known_tags(examples, targets)
        state_weights = self._state_weights(states, examples.labels[examples.labels < len(states.roles)])
        size = trainer.chosen("embedding_size", recipes.tagger_embedding_size(batch))
        design = TaggerDesign(
            **trainer.layers(), **encoder_inputs(batch), embedding_size=size, legal=states.legal, crf=bool(self.crf)
        )

        dev = None
        if X_val is not None:
            batch = _of_tokens(design.checked(X_val, "X_val"))
            targets = _read_targets(batch, y_val, "y_val", notation, seen_tags)[0]
            dev = _examples(batch, targets, states, np.ones(len(batch)))
        train, held_out = trainer.split(examples, dev)
        train.noise = TrainingNoise(train.inputs, train.rows, self.feature_dropout, _versions(train, states))
        self.temperature_ = recipes.tagger_temperature(train.inputs, train.noise.word_counts)
        self.architecture_, self.weights_, self.recipe_, self.history_, self.net_ = trainer.train(
            design,
            self._criterion,
            recipes.tagging(train),
            train,
            held_out,
            has_dev_set=dev is not None,
            label_names=states.names,
        )

        self.reliability_ = _reliability(self.history_[-1]["train_loss"], train, states)
        if held_out is not None:
            scores = np.concatenate(self._map_blocks(batch, lambda scores, *_: scores))
            self.temperature_ = fit_temperature(self._decoder, scores, targets, held_out.rows, self.temperature_)
        # The CRF's loss does not split by token. A weighted loss would end by scaling the odds, so do that.
        self.weights_["output.bias"] += self.temperature_ * np.log(np.maximum(state_weights, 1e-30))
        self.net_.load_weights(self.weights_)
        self._derived.clear()
        return self

    @property
    def notation(self) -> Notation:
        """The scheme and the spelling of the tags that it learned."""
        return Notation(self.scheme_, Spelling(**self.spelling_))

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

    def _criterion(self) -> "Module":
        from sknlp.nn.losses import TaggerLoss

        return TaggerLoss(bool(self.crf), self.temperature_, choices_of(States(**self.states_)))

    def to_skorch(self) -> "Net":
        """A new skorch net on the processor, with a copy of the fitted weights in `module_`."""
        self._check_fitted()
        design, recipe = TaggerDesign(**self.architecture_), recipes.Recipe(**self.recipe_)
        return Trainer(self, private_generator(0)).rebuild(design, self._criterion(), recipe, self.weights_)

    def _shapes(self) -> Shapes:
        design = TaggerDesign(**self.architecture_)
        return {
            "states_": state_shapes(len(design.legal) - 1, len(self.states_["type_names"]), len(self.classes_)),
            "weights_": design.shapes(),
            "temperature_": Array((), lowest=TINY),
            "reliability_": Array((), lowest=0, highest=1),
        }

    def _decoder(self, temperature: float) -> Decoder:
        return Decoder(States(**self.states_), self.classes_.tolist(), self.weights_["transitions"], temperature)

    def _map_blocks[T](self, X: Any, answer: Callable[[np.ndarray, np.ndarray, int], T]) -> list[T]:
        """`answer(token scores, sentence bounds, first token)` for each block of sentences."""
        network = self._derive("network", lambda: WindowNetwork(TaggerDesign(**self.architecture_), self.weights_))
        batch = _of_tokens(network.design.checked(X))
        words = network.embed_words(batch)

        def run(block: tuple[int, int]) -> T:
            bounds = batch.bounds[block[0] : block[1] + 1]
            return answer(network.scores(batch, words, *block), bounds - bounds[0] if block[0] else bounds, bounds[0])

        size = max(_SCORES_PER_BLOCK // max(network.n_outputs, 16), _FEWEST_TOKENS_PER_BLOCK)
        return list(map_parts(run, even_blocks(batch.bounds, size) or [(0, 0)]))

    def _by_sentence(self, X: Any, decode: Callable[[np.ndarray, np.ndarray], Any]) -> np.ndarray:
        return np.concatenate(self._map_blocks(X, lambda scores, bounds, _: split(decode(scores, bounds), bounds)))

    @property
    def _fitted_decoder(self) -> Decoder:
        self._check_fitted()
        return self._derive("decoder", lambda: self._decoder(self.temperature_))

    @may_run_plain
    def predict(self, X: Any) -> np.ndarray:
        """A 1-D object array with a list of tags for each sentence."""
        return self._by_sentence(X, self._fitted_decoder.tags)

    @may_run_plain
    def predict_proba(self, X: Any) -> np.ndarray:
        """For each sentence, an `(n_tokens, n_classes)` array of marginals, in the order of `classes_`."""
        return self._by_sentence(X, self._fitted_decoder.marginals)

    def find_spans(self, batch: FeatureBatch, near_misses: bool = False) -> Found:
        """The entities as ranges of the batch's tokens. This is what `EntityRecognizer` builds on."""
        decoder = self._fitted_decoder

        def find(scores: np.ndarray, bounds: np.ndarray, first: int) -> Found:
            found = decoder.spans(scores, bounds, near_misses)
            return found.moved(found.spans.starts + first, found.spans.ends + first) if first else found

        return Found.join(self._map_blocks(batch, find))

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Entity F1, micro-averaged."""
        return entity_f1_score(y, self.predict(X), sample_weight=sample_weight)


def _of_tokens(batch: FeatureBatch) -> FeatureBatch:
    if batch.form == "texts":
        raise ValueError(
            "NERTagger needs a list of tokens for each sentence, but X holds strings. For raw text use "
            "EntityRecognizer, or EntityRecognizer.from_fitted(pipeline); for one sentence pass [tokens]."
        )
    return batch


def _read_targets(
    batch: FeatureBatch, y: Any, name: str, notation: Notation | None = None, other_tags: Sequence[str] = ()
) -> tuple[Targets, Notation, list[str]]:
    """The targets that `y` gives, how it writes them, and its tags. A dev set is read like the training data."""
    if isinstance(y, Targets):
        return y, IOB2, []
    tagged = Tagged(as_tag_lists(y, name), other_tags)
    check_lengths(np.diff(batch.bounds), np.diff(tagged.bounds), "tokens", f"tags in {name}")
    if batch.vocabulary.n_own_features:
        _refuse_given_answers(batch, list(chain.from_iterable(as_tag_lists(y, name))), name)
    notation = notation or tagged.notation
    return tagged.targets(notation), notation, tagged.tags


def _refuse_given_answers(batch: FeatureBatch, tags: list[str | None], name: str) -> None:
    """Tokens such as NLTK's triples end in their tag, and a tagger would only learn to copy it."""
    vocabulary, is_known = batch.vocabulary, np.array([tag is not None for tag in tags], np.bool_)
    as_features = own_keys(np.repeat(feature_keys(tags)[:, None], vocabulary.n_own_features, axis=1))
    expected = look_up(vocabulary.context_index, as_features)[is_known]
    given = batch.context_features[is_known, -vocabulary.n_own_features :]
    for column in np.flatnonzero((given == expected).all(axis=0) & given.any(axis=0)):
        raise ValueError(f"Item {column + 1} of each token is its tag in {name}. Leave it out of the tokens.")


def _examples(batch: FeatureBatch, targets: Targets, states: States, weights: np.ndarray) -> Examples:
    """The sentences that have a weight, and a token of which something is known."""
    labels = label_tokens(states, targets)
    known_before = np.append(0, np.cumsum(labels != len(states.roles)))
    rows = np.flatnonzero((weights > 0) & (np.diff(known_before[batch.bounds]) > 0))
    return Examples(batch, rows, labels, weights / weights[rows].mean() if len(rows) else weights, labels_tokens=True)


def _check_known_tags(examples: Examples, targets: Targets) -> None:
    if not len(examples) or (targets.unknown is not None and targets.unknown.all()):
        raise ValueError("X has no tokens to learn from: none has a known tag and a weight.")
    if targets.unknown is not None and not (examples.labels == 0).any():
        raise ValueError(
            "y has entity tags and None, but no known 'O', so the tagger would take every word for an entity. "
            "Tag some of the words outside entities 'O'."
        )


def _versions(train: Examples, states: States) -> list[Version]:
    """Other ways to show the training text, where its features would make the tagger count on one."""
    versions = [Version(*recased) for recased in recased_batches(train.inputs, train.rows)]
    if train.inputs.layout.sentence_mean:
        # Lists, forms and search boxes hold scraps of sentences, whose entities touch the edges.
        may_start = np.append(states.legal[-1, :-1] & (states.marks_boundaries | (states.types < 0)), False)
        is_cut = may_start[np.minimum(train.labels, len(states.roles))]
        is_cut[1:] &= train.labels[:-1] < len(states.roles)
        is_cut &= np.random.default_rng(0).random(len(is_cut)) < _CUT_RATE
        versions.append(Version(in_scraps(train.inputs, np.flatnonzero(is_cut)), recipes.scrap_share(len(is_cut))))
    return versions


def _reliability(loss_per_token: float, train: Examples, states: States) -> float:
    """The typical chance of getting an entity right under training's noise, which stands in for new text."""
    labels = train.labels[train.labels < len(states.roles)]
    goes_on = (states.roles[labels] == INSIDE) | (states.roles[labels] == END)
    n_entities = int(np.count_nonzero((labels > 0) & ~(goes_on & (np.roll(labels, 1) > 0))))
    return float(np.exp(-max(loss_per_token, 0) * len(labels) / max(n_entities, 1)))
