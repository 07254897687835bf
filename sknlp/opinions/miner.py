"""Who is praised or blamed, and for what."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, replace
from itertools import repeat
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.sparse import csr_array
from scipy.special import softmax
from sklearn.pipeline import Pipeline
from sklearn.utils import Tags

from sknlp.base.inputs import as_rows, as_texts, check_sample_weight
from sknlp.base.kernel import may_run_plain
from sknlp.base.parameters import check_parameters, private_generator
from sknlp.base.state import Array, Estimator, Shapes, public, whole_fit
from sknlp.base.threads import map_parts
from sknlp.classify.base import FEWEST_TO_HOLD_OUT
from sknlp.classify.labels import read_labels
from sknlp.classify.mixing import Spreads
from sknlp.classify.window import WindowClassifier
from sknlp.entities.spans import Entities, Entity
from sknlp.features.batch import FeatureBatch, Questions
from sknlp.features.window import WindowFeaturizer
from sknlp.ner.recognizer import EntityRecognizer
from sknlp.ner.tagger import NERTagger
from sknlp.nn import recipes
from sknlp.nn.designs import AspectDesign, encoder_inputs
from sknlp.nn.examples import Examples, TrainingNoise
from sknlp.nn.training import TRAINING_RULES, Trainer, TrainingParameters
from sknlp.numeric.ragged import bounds_of, even_blocks, lengths, split
from sknlp.opinions.aspects import Aspects, check_terms, checked_opinions, longest
from sknlp.opinions.polarity import N_VIEWS, Judge, questions_in
from sknlp.scoring import Tally
from sknlp.text.documents import Documents
from sknlp.text.plain import STEPS_FOR_CLASSES, PlainTexts
from sknlp.text.scanning import scan_codes

# Characters that are read together. An encoder does better with many, and brings its own threads.
_PART_SIZE, _PART_SIZE_FOR_ENCODERS = 100_000, 300_000
# A term's polarity is read within so many tokens on each side, so that a long text takes linear time.
_REACH = 64
# The share of the texts on which a first fit is calibrated. The model is then fitted on all.
_HELD_OUT = 0.2
# The usual factors on the network's scores and on the linear model's, and how far they and the offsets stray.
# With vectors the network knows far more words than the linear model.
_USUAL_FACTORS, _FACTORS_WITH_VECTORS, _SPREADS = (0.4, 0.8), (0.6, 0.2), Spreads((0.5, 0.3), 0.3)
_ROUNDS_OF_SCALING = 20
# A category that is less likely than this is not worth reading.
_NEGLIGIBLE = 0.005
# The network sees a narrow window, since pooling looks further, and the mean of the text.
_FEATURES, _WINDOW_SIZE, _EMBEDDING_SIZE = ("affixes", "sentence"), 3, 64
_FEATURE_DROPOUT = 0.1


class Mined(NamedTuple):
    """Aspects that some texts may have. A category's range is that of the word where the network finds it."""

    aspects: Aspects
    is_given: np.ndarray  # whether `predict` gives it
    presence: np.ndarray  # the probability that the text has it
    chances: np.ndarray  # of each polarity, if so


class _Read(NamedTuple):
    """Texts less their layout, as tokens."""

    plain: PlainTexts
    documents: Documents

    @classmethod
    def of(cls, texts: list[str]) -> "_Read":
        plain = PlainTexts.of(texts, STEPS_FOR_CLASSES)
        documents = Documents.of_sentences(*scan_codes(plain.codes, plain.offsets, True))
        documents.texts = plain.texts
        return cls(plain, documents)

    def questions(self, aspects: Aspects, are_terms: bool) -> Questions:
        tokens, bounds, rows = self.documents.tokens, self.documents.sentence_bounds, aspects.rows
        sizes, nowhere = bounds[rows + 1] - bounds[rows], np.zeros(len(rows), np.int64)
        if not are_terms:
            return Questions(rows, aspects.categories, nowhere, sizes, nowhere, nowhere)
        offsets = self.plain.given_offsets[rows]
        starts, ends = self.plain.located(aspects.starts + offsets, aspects.ends + offsets)
        # A term of nothing but layout stands for the token beside it.
        firsts = np.minimum(tokens.ends.searchsorted(starts, "right") - bounds[rows], sizes - 1).clip(0)
        ends = np.minimum(np.maximum(tokens.starts.searchsorted(ends) - bounds[rows], firsts + 1), sizes)
        starts = np.maximum(firsts - _REACH, 0)
        return Questions(rows, nowhere, starts, np.minimum(ends + _REACH, sizes), firsts - starts, ends - starts)

    def at_tokens(self, aspects: Aspects, tokens: np.ndarray) -> Aspects:
        """The aspects with the ranges of the given tokens in the user's texts."""
        starts, ends = self.plain.restored(self.documents.tokens.starts[tokens], self.documents.tokens.ends[tokens])
        offsets = self.plain.given_offsets[aspects.rows]
        return aspects._replace(starts=starts - offsets, ends=ends - offsets)


@public
@dataclass(eq=False, repr=False)
class OpinionMiner(Estimator):
    """Find the aspects that a text speaks of, and its polarity on each.

    A row of `y` is a dict from aspect to polarity, for a fixed set of *categories*; or a list of
    `(start, end, polarity)`, for *terms* in the text, of which the longest is learned where they overlap.
    Polarities are any labels, such as names or ratings.

    Parameters
    ----------
    vectors : WordVectors, ContextualVectors, KeyedVectors or path, default=None
    hidden_sizes : tuple of int, default=(128,)
    dropout : float, default=0.3
    n_networks : int or "auto", default="auto"
        `"auto"` is 4 with vectors, and otherwise 1.
    learning_rate : float, default=0.005
    max_epochs : int or "auto", default="auto"
        These five are for the network that reads polarities, and mean what they do in `WindowClassifier`.
    device : str, default="cpu"
    random_state : int, RandomState or None, default=None
    verbose : {0, 1, 2}, default=0

    Attributes
    ----------
    classes_ : ndarray
        The polarities.
    kind_ : "categories" or "terms"
    categories_ : ndarray
        Empty for terms.
    finder_ : WindowClassifier or EntityRecognizer
        What finds the aspects. Its threshold can be set.

    Examples
    --------
    >>> texts = ["great food, slow service", "awful food, kind service"] * 20
    >>> y = [{"food": "good", "service": "bad"}, {"food": "bad", "service": "good"}] * 20
    >>> OpinionMiner(random_state=0).fit(texts, y).predict(["great food, slow service"])[0]
    {'food': 'good', 'service': 'bad'}
    """

    vectors: Any = None
    _: KW_ONLY
    hidden_sizes: Sequence[int] = (128,)
    dropout: float = 0.3
    n_networks: int | str = "auto"
    learning_rate: float = 0.005
    max_epochs: int | str = "auto"
    device: str = "cpu"
    random_state: Any = None
    verbose: int = 0

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.string, tags.input_tags.two_d_array, tags.target_tags.required = True, False, True
        return tags

    @whole_fit
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Train on texts and their opinions."""
        settings = {name: value for name, value in self.get_params(deep=False).items() if name != "vectors"}
        check_parameters(self, {name: rule for name, rule in TRAINING_RULES.items() if name in settings})
        texts, trainer = as_texts(X), Trainer(TrainingParameters(**settings), private_generator(self.random_state))
        self.kind_, opinions = checked_opinions(texts, y)
        weights, self.n_samples_ = check_sample_weight(sample_weight, len(texts)), len(texts)
        opinions = list(map(longest, opinions)) if self.kind_ == "terms" else opinions
        aspects, polarities = self._learn_labels(opinions)

        read = _Read.of(texts)
        for_finder = ("ngrams", "embedding") if self.kind_ == "categories" else ()
        self.featurizer_ = WindowFeaturizer(_WINDOW_SIZE, self.vectors, features=(*_FEATURES, *for_finder))
        batch, asked = self.featurizer_.fit_transform(read.documents), read.questions(aspects, self.kind_ == "terms")
        rows = np.unique(asked.sentences[(asked.starts < asked.ends) & (weights[asked.sentences] > 0)])
        if not len(rows):
            raise ValueError("Training needs a text with words, an opinion and a weight, but there is none.")
        examples = Examples(batch, rows, polarities, weights / weights[rows].mean(), questions=asked)
        self.prior_ = np.log(np.bincount(polarities, weights[asked.sentences]) + 1)
        self._calibrate(trainer, examples)
        self._fit_offsets(self._fit_judge(trainer, examples), examples)
        self._fit_finder(texts, batch, opinions, weights, int(trainer.rng.integers(2**31)))
        return self

    def _learn_labels(self, opinions: list) -> tuple[Aspects, np.ndarray]:
        """Set `classes_` and `categories_`, and return each opinion's aspect and polarity."""
        if self.kind_ == "terms":
            self.categories_, aspects = np.array([], str), Aspects.of_terms(opinions)
            polarities = [[term[2] for term in row] for row in opinions]
        else:
            self.categories_ = _classes_in(list(map(list, opinions)), "the aspects of y")
            aspects, polarities = Aspects.of_categories(opinions, self.categories_), [row.values() for row in opinions]
        self.classes_ = _classes_in([list(row) for row in polarities], "y")
        if len(self.classes_) < 2:
            raise ValueError(f"Training needs at least two polarities, but y has {self.classes_.tolist()}.")
        return aspects, self.classes_.searchsorted([polarity for row in polarities for polarity in row])

    def _calibrate(self, trainer: Trainer, examples: Examples) -> None:
        """Set `mixture_`, from a fit that leaves some texts out."""
        usual = _USUAL_FACTORS if self.vectors is None else _FACTORS_WITH_VECTORS
        self.mixture_ = np.array(usual)
        train, held_out = examples.split(_HELD_OUT, trainer.rng)
        if held_out is None or len(examples) < FEWEST_TO_HOLD_OUT:
            return
        batch, asked, truth = questions_in(held_out, len(self.classes_))
        scores = self._fit_judge(trainer, train).scores(batch, asked)[0]
        self.mixture_ = truth.mixture(scores, usual, _SPREADS).factors.astype(float)

    def _fit_offsets(self, judge: Judge, examples: Examples) -> None:
        """Make each category's probabilities add up to its counts. The held-out texts alone would be too few."""
        batch, asked, truth = questions_in(examples, len(self.classes_))
        logits = np.einsum("p,pqc->qc", self.mixture_, judge.scores(batch, asked)[0])
        cells = asked.categories, np.arange(len(logits))
        totals = csr_array((truth.weights, cells), (len(judge.biases), len(logits)))
        counts = totals @ truth.marks
        self.offsets_ = np.zeros(counts.shape)
        for _ in range(_ROUNDS_OF_SCALING):
            expected = totals @ softmax(logits + self.offsets_[asked.categories], axis=1)
            self.offsets_ += np.log((counts + 1) / (expected + 1))

    def _fit_judge(self, trainer: Trainer, train: Examples) -> Judge:
        from sknlp.nn.losses import AspectLoss

        batch = train.inputs
        design = AspectDesign(
            **trainer.layers(),
            **encoder_inputs(batch),
            embedding_size=_EMBEDDING_SIZE,
            embedding_rate=recipes.aspect_embedding_rate(batch),
            n_categories=len(self.categories_),
            n_polarities=len(self.classes_),
        )
        train = replace(train, noise=TrainingNoise(batch, train.rows, _FEATURE_DROPOUT, []))
        names, recipe = list(map(str, self.classes_)), recipes.judging_aspects(train)
        self.architecture_, self.weights_, self.recipe_, self.history_, _ = trainer.train(
            design, AspectLoss, recipe, train, None, has_dev_set=False, label_names=names
        )
        judge = Judge(AspectDesign(**self.architecture_), self.weights_, {})
        judge.fit_linear(train, int(trainer.rng.integers(2**31)))
        self.linear_path_ = judge.linear
        return judge

    def _fit_finder(self, texts: list[str], batch: FeatureBatch, y: list, weights: np.ndarray, seed: int) -> None:
        settings: dict[str, Any] = {"device": self.device, "random_state": seed, "verbose": self.verbose}
        if self.kind_ == "categories":
            named = read_labels(list(map(list, y)), len(y), as_lists=True)
            self.finder_: Any = WindowClassifier(**settings).fit(batch, named, weights)
            return
        steps = [("features", WindowFeaturizer(vectors=self.featurizer_.vectors_)), ("net", NERTagger(**settings))]
        terms = [[(start, end, "term") for start, end, _ in row] for row in y]
        self.finder_ = EntityRecognizer(Pipeline(steps)).fit(texts, terms, weights)

    def _shapes(self) -> Shapes:
        design, n_polarities = AspectDesign(**self.architecture_), len(self.classes_)
        if (design.layout, design.n_categories) != (self.featurizer_.layout_, len(self.categories_)):
            raise ValueError("its network was not fitted behind its featurizer, or for its categories.")
        if self.kind_ == "categories" and len(self.finder_.classes_) != max(design.n_categories, 1):
            raise ValueError("its finder has other categories.")
        votes = Array((design.layout["n_word_features"], N_VIEWS * n_polarities), np.float32)
        return {
            "weights_": replace(design, n_polarities=n_polarities).shapes(),
            "architecture_": {"n_polarities": Array((), np.integer, n_polarities, n_polarities)},
            "linear_path_": {"votes": votes, "biases": design.shapes()["aspect_biases"]},
            "mixture_": Array((2,)),
            "offsets_": Array((max(design.n_categories, 1), n_polarities)),
            "prior_": Array((n_polarities,)),
        }

    @may_run_plain
    def mine(self, texts: list[str], aspects: Any = None, with_unlikely: bool = False) -> Mined:
        """All that the other methods build on, as flat arrays. `with_unlikely` adds categories that are not given."""
        self._check_fitted()
        named = None if aspects is None else self._named(texts, as_rows(aspects, "aspects"))
        has_encoder = self.featurizer_.vectors_ is not None and self.featurizer_.vectors_.is_contextual
        ranges = even_blocks(bounds_of(lengths(texts) + 1), _PART_SIZE_FOR_ENCODERS if has_encoder else _PART_SIZE)

        def mine_part(rows: tuple[int, int]) -> tuple[np.ndarray, ...]:
            own = None if named is None else named.of_rows(*rows)
            found, *others = self._mine(texts[slice(*rows)], own, with_unlikely)
            return (found.rows + rows[0], *found[1:], *others)

        parts = (map if has_encoder else map_parts)(mine_part, ranges or [(0, 0)])
        *found, is_given, presence, chances = map(np.concatenate, zip(*parts, strict=True))
        return Mined(Aspects(*found), is_given, presence, chances)

    def _new_judge(self) -> Judge:
        return Judge(AspectDesign(**self.architecture_), self.weights_, self.linear_path_)

    def _named(self, texts: list[str], rows: list) -> Aspects:
        if len(rows) != len(texts):
            raise ValueError(f"There are {len(texts)} texts but {len(rows)} rows in aspects.")
        if self.kind_ == "categories":
            return Aspects.of_categories(rows, self.categories_)
        check_terms(texts, rows, "aspects", "start, end")
        return Aspects.of_terms(rows)

    def _mine(self, texts: list[str], named: Aspects | None, with_unlikely: bool) -> Mined:
        read = _Read.of(texts)
        batch = self.featurizer_.transform(read.documents)
        if named:
            aspects, is_given, presence = named, np.ones(len(named.rows), np.bool_), np.ones(len(named.rows))
        elif self.kind_ == "terms":
            terms = self.finder_.predict(texts)
            aspects, presence = Aspects.of_terms(terms), np.array([term.score for row in terms for term in row])
            is_given = np.ones(len(presence), np.bool_)
        else:
            flags, likely = self.finder_.choices_and_chances(batch)
            is_read = (flags | (with_unlikely & (likely > _NEGLIGIBLE))) & (np.diff(batch.bounds) > 0)[:, None]
            rows, categories = map(np.ascontiguousarray, is_read.nonzero())
            aspects, is_given, presence = Aspects(rows, categories, 0 * rows, 0 * rows), flags[is_read], likely[is_read]
        if not len(aspects.rows):
            return Mined(aspects, is_given, presence, np.zeros((0, len(self.classes_))))

        asked = read.questions(aspects, self.kind_ == "terms")
        scores, places = self._derive("judge", self._new_judge).scores(batch, asked)
        logits = np.einsum("p,pqc->qc", self.mixture_, scores) + self.offsets_[asked.categories]
        logits[asked.starts == asked.ends] = self.prior_
        if with_unlikely and not named and self.kind_ == "categories":
            aspects = read.at_tokens(aspects, places)
        return Mined(aspects, is_given, presence, softmax(logits, axis=1))

    @may_run_plain
    def predict(self, X: Any, aspects: Any = None) -> np.ndarray:
        """For each text, a dict from category to polarity, or a list of `Entity` whose labels are polarities.

        With `aspects`, the answer is for exactly those. Each row lists categories or, for a model of terms, items
        that start with `start, end`, such as a recognizer's entities.
        """
        texts = as_texts(X)
        mined = self.mine(texts, aspects)
        polarities = self.classes_[mined.chances.argmax(axis=1)].tolist()
        if self.kind_ == "categories":
            return self._by_aspect(mined.aspects, polarities, len(texts))
        rows, _, starts, ends = (column.tolist() for column in mined.aspects)
        words = map(str.__getitem__, map(texts.__getitem__, rows), map(slice, starts, ends))
        scores = (mined.presence * mined.chances.max(axis=1)).tolist()
        terms = list(map(tuple.__new__, repeat(Entity), zip(starts, ends, polarities, words, scores, strict=True)))
        found = np.fromiter(map(Entities, _by_row(terms, mined.aspects, len(texts))), object, len(texts))
        for entities, text in zip(found, texts, strict=True):
            entities.text = text
        return found

    @may_run_plain
    def predict_proba(self, X: Any, aspects: Any = None) -> np.ndarray:
        """For each text, a dict from each aspect, or its `(start, end)`, to the probabilities of `classes_`."""
        texts = as_texts(X)
        mined = self.mine(texts, aspects)
        return self._by_aspect(mined.aspects, list(mined.chances), len(texts))

    def _by_aspect(self, aspects: Aspects, values: list, n_texts: int) -> np.ndarray:
        ranges = zip(aspects.starts.tolist(), aspects.ends.tolist(), strict=True)
        keys = ranges if self.kind_ == "terms" else self.categories_[aspects.categories].tolist()
        return np.fromiter(map(dict, _by_row(list(zip(keys, values, strict=True)), aspects, n_texts)), object, n_texts)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """F1 on aspect and polarity together."""
        self._check_fitted()
        texts = as_texts(X)
        wanted, found = _marks(checked_opinions(texts, y, self.kind_)[1]), _marks(self.predict(texts))
        rows = (np.array([mark[0] for mark in side], np.int64) for side in (wanted & found, found, wanted))
        tally = Tally(["opinion"], len(texts), *(np.array([own, 0 * own]) for own in rows))
        return tally.f1(weights=check_sample_weight(sample_weight, len(texts)))


def _classes_in(rows: list[list], name: str) -> np.ndarray:
    return read_labels([list(dict.fromkeys(row)) for row in rows], len(rows), name, as_lists=True).classes


def _marks(rows: Any) -> set[tuple]:
    """Each opinion, after the number of its row."""
    lists = (row.items() if isinstance(row, dict) else row for row in rows)
    return {(number, *opinion[:3]) for number, row in enumerate(lists) for opinion in row}


def _by_row(flat: list, aspects: Aspects, n_texts: int) -> np.ndarray:
    return split(flat, aspects.rows.searchsorted(np.arange(n_texts + 1)))
