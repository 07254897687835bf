"""Entities in raw text."""

from collections.abc import Sequence
from copy import copy
from dataclasses import asdict, replace
from itertools import starmap
from typing import Any, Self

import numpy as np
from sklearn.base import clone
from sklearn.pipeline import Pipeline
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from sknlp.base.inputs import as_rows, as_texts, check_sample_weight, holds_texts, refuse, words_of
from sknlp.base.kernel import may_run_plain
from sknlp.base.parameters import SHARE, Rule, check_parameters
from sknlp.base.state import Estimator, Shapes, public, unwrapped, whole_fit
from sknlp.base.threads import map_parts
from sknlp.entities.spans import Found, Targets, has_crossings, join_layers, split_layers
from sknlp.features.batch import FeatureBatch
from sknlp.features.window import WindowFeaturizer
from sknlp.metrics import entity_f1_score
from sknlp.ner.alignment import Aligned, SpannedTexts
from sknlp.ner.finders import (
    as_entities,
    as_token_entities,
    crossed_gaps,
    find_across_gaps,
    located,
    with_crossing_types,
)
from sknlp.ner.habits import trimmed
from sknlp.ner.patterns import Patterns, PatternsByLabel, check_patterns, pack_patterns, unpack_patterns
from sknlp.ner.sharing import share_evidence
from sknlp.ner.tagger import NERTagger
from sknlp.numeric.ragged import bounds_of, even_blocks, lengths, row_numbers, split
from sknlp.text.documents import Documents
from sknlp.text.plain import PlainTexts
from sknlp.text.reading import Reading, Rules, stand_in_table

# Characters that are read together. An encoder does better with many, and brings its own threads.
_PART_SIZE, _PART_SIZE_FOR_ENCODERS = 60_000, 300_000
# For a good model, an entity that is less likely than this lowers F1 more often than it raises it.
_USUAL_THRESHOLD = 0.4
_RULES = {"threshold": Rule("a number from 0 to 1", lambda v: SHARE.accepts(v) or v == 1).or_else("auto")}


@public
class EntityRecognizer(Estimator):
    """Learn entities from texts with character spans, and find them with offsets into the original text.

    Text is read less its markup: by word, or by character in Chinese and other scripts without spaces. If training
    spans nest or overlap, predictions may too.
    A span that starts or ends between two letters, or two digits, is widened to the whole word with a warning.

    Parameters
    ----------
    tagger : Pipeline, default=None
        A `WindowFeaturizer` and a `NERTagger`. By default, `make_ner_pipeline()`.
    patterns : dict, default=None
        For each label, a list of names and `re.Pattern` objects, whose matches score 1. They need no
        fitting: `set_params` changes them on a fitted recognizer.
    threshold : float or "auto", default="auto"
        The least score of an entity that is returned. `"auto"` is 0.4, or less for a model so weak that its
        usual entity scores less. Like `patterns`, it needs no fitting.

    Attributes
    ----------
    tagger_ : Pipeline
        The fitted copy. Of nested entities, it finds the outermost.
    inner_taggers_ : list of NERTagger
        One for each further layer of entities, behind the same featurizer.
    threshold_ : float
        The threshold in use.

    Examples
    --------
    >>> recognizer = EntityRecognizer().fit(["Ana left Oslo"] * 50, [[(0, 3, "PER"), (9, 13, "LOC")]] * 50)
    >>> [(entity.text, entity.label) for entity in recognizer.predict(["Ana left Oslo"])[0]]
    [('Ana', 'PER'), ('Oslo', 'LOC')]
    """

    def __init__(
        self, tagger: Pipeline | None = None, patterns: PatternsByLabel | None = None, threshold: float | str = "auto"
    ) -> None:
        self.tagger = tagger
        self.patterns = patterns
        self.threshold = threshold

    def set_params(self, **params: Any) -> Self:
        if params.get("tagger", self.tagger) is None and any(name.startswith("tagger__") for name in params):
            raise ValueError("To set the tagger's parameters, give it: EntityRecognizer(make_ner_pipeline()).")
        return super().set_params(**params)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.string, tags.input_tags.two_d_array, tags.target_tags.required = True, False, True
        return tags

    def __getstate__(self) -> dict[str, Any]:
        state = super().__getstate__()
        if self.patterns is not None:
            check_patterns(self.patterns)
            state["patterns"] = pack_patterns(self.patterns)
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state | {"patterns": state.get("patterns") and unpack_patterns(state["patterns"])})

    def _shapes(self) -> Shapes:
        Rules(**self.reading_)
        if any(tagger.architecture_["layout"] != _checked(self.tagger_)[-2].layout_ for tagger in self._taggers):
            raise ValueError("its tagger was not fitted behind its featurizer.")
        return {}

    @classmethod
    def from_fitted(cls, pipeline: Any, patterns: PatternsByLabel | None = None) -> Self:
        """Wrap a copy of a pipeline that was trained on tokens, or of a search's best. Text is cut as those were."""
        recognizer = cls.around(pipeline, patterns)
        recognizer._check_reads_text()
        return recognizer

    @classmethod
    def around(cls, pipeline: Any, patterns: PatternsByLabel | None = None) -> Self:
        """Like `from_fitted`, but also for a pipeline that can only read tokens, through `predict_tokens`."""
        pipeline = _checked(unwrapped(pipeline))
        check_is_fitted(pipeline[-1])
        # Fitting replaces a step's arrays and never writes to them, so the copy can share them.
        fitted = copy(pipeline)
        fitted.steps = [(name, copy(step)) for name, step in pipeline.steps]
        recognizer = cls(fitted, patterns)
        recognizer.tagger_, recognizer.from_tokens_, recognizer.weighs_evidence_ = fitted, True, True
        recognizer.inner_taggers_, recognizer.crosses_, recognizer.n_samples_ = [], False, fitted[-1].n_samples_
        recognizer.reading_ = asdict(Rules.like_tokens(by_character=fitted[-2].unit_ == "character"))
        recognizer.kept_marks_, recognizer.crossings_ = [], {}
        recognizer._derived = {}
        recognizer._patterns()
        return recognizer

    @whole_fit
    def fit(self, X: Any, y: Any, sample_weight: Any = None, *, X_val: Any = None, y_val: Any = None) -> Self:
        """Train on texts and, for each, a list of `(start, end, label)`. `X_val` is raw text too."""
        default = Pipeline([("features", WindowFeaturizer()), ("net", NERTagger())])
        self.tagger_ = clone(_checked(default if self.tagger is None else self.tagger))
        check_parameters(self, _RULES)
        self._patterns()
        if (X_val is None) != (y_val is None):
            raise ValueError("X_val and y_val must be given together.")
        given = SpannedTexts.of(X, y)
        weights, self.n_samples_ = check_sample_weight(sample_weight, len(given.texts)), len(given.texts)
        self.from_tokens_, self.weighs_evidence_, self.reading_ = False, True, asdict(Rules())
        self.kept_marks_ = sorted(PlainTexts.of(given.texts).marks_at_edges(*given.spans[:2]))
        aligned = Aligned(given, self.kept_marks_)
        self.crossings_ = aligned.crossings()
        if self.crossings_:
            texts, rows = aligned.among_neighbours(self.crossings_)
            aligned = Aligned(SpannedTexts.of(given.texts + texts, given.rows() + rows), self.kept_marks_)
            weights = np.append(weights, np.full(len(texts), weights.mean()))
        documents, spans = aligned.in_tokens(len(given.texts), crossed_gaps(self.crossings_))
        if not len(documents.tokens.starts):
            raise ValueError("X has no text to learn from.")
        self.crosses_, weights = has_crossings(spans), weights[row_numbers(documents.document_bounds)]

        batch = self._featurize(documents, fit=True)
        layers = [Targets(layer, given.type_names, documents.sentence_bounds) for layer in split_layers(spans)]
        if X_val is not None:
            held_out = SpannedTexts.of(X_val, y_val, "_val")
            documents, spans = Aligned(held_out, self.kept_marks_).in_tokens(len(held_out.texts))
            X_val, bounds = self._featurize(documents), documents.sentence_bounds
            y_val = [Targets(layer, held_out.type_names, bounds) for layer in split_layers(spans, len(layers))]
        self.inner_taggers_ = [clone(self.tagger_[-1]) for _ in layers[1:]]
        for layer, tagger in enumerate(self._taggers):
            tagger.fit(batch, layers[layer], weights, X_val=X_val, y_val=None if y_val is None else y_val[layer])
            tagger.habits_["in_addresses"] = aligned.types_in_addresses()
        return self

    @property
    def labels(self) -> list[str]:
        """The entity types that it can give, those of `patterns` included."""
        self._check_fitted()
        return sorted({*self.tagger_[-1].states_["type_names"], *(self.patterns or ())})

    @property
    def threshold_(self) -> float:
        self._check_fitted()
        if self.threshold == "auto":
            return min(self.tagger_.steps[-1][1].reliability_, _USUAL_THRESHOLD)
        check_parameters(self, _RULES)
        return float(self.threshold)

    @property
    def _transformers(self) -> list[Any]:
        return [step for _, step in self.tagger_.steps[:-1] if step not in (None, "passthrough")]

    @property
    def _taggers(self) -> list[NERTagger]:
        return [self.tagger_.steps[-1][1], *self.inner_taggers_]

    def _patterns(self) -> Patterns | None:
        if self.patterns is None:
            return None
        if not ("patterns" in self._derived and self._derived["patterns"].stands_for(self.patterns)):
            self._derived["patterns"] = Patterns(self.patterns)
        return self._derived["patterns"]

    def _check_reads_text(self) -> None:
        self._check_fitted()
        if self._transformers[-1].n_own_features_:
            raise ValueError(
                "This model learned from tokens with features of your own, which raw text does not have. "
                "Give it such tokens, or train on the bare words to read raw text."
            )
        if self.from_tokens_ and (example := self._transformers[-1].unnatural_token_):
            raise ValueError(
                f"Most training tokens are like {example!r}, and no text can be cut into such tokens. "
                "Train on the bare words or characters to read raw text."
            )

    def _read(self, texts: Sequence[str]) -> tuple[PlainTexts, Reading]:
        featurizer, rules = self._transformers[-1], self._derive("rules", lambda: Rules(**self.reading_))
        plain = PlainTexts.of(texts, kept_marks=self._derive("kept marks", self._marks_in_entities))
        stand_ins = self._derive("stand-ins", lambda: stand_in_table(featurizer.knows))
        return plain, Reading.of(plain, rules, featurizer.corpus_joins if self.from_tokens_ else None, stand_ins)

    def _marks_in_entities(self) -> set[str]:
        edges = [pair for tagger in self._taggers for pair in (tagger.habits_["edge_symbols"] or {}).values()]
        # Beside spans, the tags that they hold are known by name.
        symbols = {symbol for pair in edges for symbol in "".join(pair) if self.from_tokens_ or symbol not in "<>"}
        return symbols | set(self.kept_marks_)

    def _featurize(self, documents: Documents, fit: bool = False) -> FeatureBatch:
        """Pass documents through the transformers. Any before the featurizer take and give token lists."""
        *earlier, featurizer = (step.fit_transform if fit else step.transform for step in self._transformers)
        if not earlier:
            return featurizer(documents)
        sentences = documents.tokens.to_rows(documents.sentence_bounds)
        for transform in earlier:
            sentences = transform(sentences)
        changed = Documents.of_token_lists(list(sentences))
        if not np.array_equal(changed.sentence_bounds, documents.sentence_bounds):
            raise ValueError("The steps before the WindowFeaturizer must keep the number of tokens in each sentence.")
        own_features = (changed if changed.n_own_features else documents).own_features
        return featurizer(replace(documents, tokens=changed.tokens, own_features=own_features))

    def _find(self, documents: Documents) -> Found:
        """What the taggers of all layers find: spans of characters, or of tokens if the documents have no source."""
        batch, near_misses = self._featurize(documents), documents.source is not None and not self.inner_taggers_
        layers = [
            trimmed(tagger.find_spans(batch, near_misses), documents.tokens, tagger.habits_["edge_symbols"])
            for tagger in self._taggers
        ]
        return located(join_layers(layers, self.crosses_, self.threshold_), documents)

    def _likely(self, found: Found) -> Found:
        scores = found.scores
        return found.take((scores >= self.threshold_) & (scores > 0))

    def _find_in_texts(self, texts: list[str]) -> tuple[Found, list[str], PlainTexts]:
        """The network's entities, along the user's texts."""
        (plain, reading), threshold = self._read(texts), self.threshold_
        found, source = find_across_gaps(self._find, reading, threshold), reading.source
        if self.crossings_:
            may_nest = bool(self.inner_taggers_)
            found = with_crossing_types(found, self._find, reading, self.crossings_, threshold, may_nest)
        if source.addresses.size:
            allowed = [name for tagger in self._taggers for name in tagger.habits_["in_addresses"]]
            may_be = np.append(np.isin(found.type_names, allowed), False)[found.spans.types]
            found = found.take(may_be | ~found.spans.overlap(*source.addresses))
        found = self._likely(share_evidence(found, source) if self.weighs_evidence_ else found)
        return found.moved(*plain.restored(*found.spans[:2])), texts, plain

    @may_run_plain
    def predict(self, X: Any) -> np.ndarray:
        """A 1-D object array with a list of `Entity` for each text, in the order of their starts."""
        self._check_reads_text()
        all_texts, vectors, patterns = as_texts(X), self._transformers[-1].vectors_, self._patterns()

        def finish(found: Found, texts: list[str], plain: PlainTexts) -> np.ndarray:
            found = patterns.in_texts(found, texts, plain, bool(self.inner_taggers_)) if patterns else found
            return as_entities(found, texts, plain.given_offsets)

        if len(all_texts) < 2:
            return finish(*self._find_in_texts(all_texts))
        has_encoder = vectors is not None and vectors.is_contextual
        ranges = even_blocks(bounds_of(lengths(all_texts) + 1), _PART_SIZE_FOR_ENCODERS if has_encoder else _PART_SIZE)
        parts, each = [all_texts[first:last] for first, last in ranges], map if has_encoder else map_parts
        if patterns and patterns.has_expressions:
            # Only in the calling thread can Ctrl-C stop an expression that backtracks without end.
            return np.concatenate(list(starmap(finish, each(self._find_in_texts, parts))))
        return np.concatenate(list(each(lambda part: finish(*self._find_in_texts(part)), parts)))

    @may_run_plain
    def predict_tokens(self, X: Any) -> np.ndarray:
        """Like `predict`, for token lists. `start` and `end` count tokens, and `text` is those tokens written out."""
        self._check_fitted()
        sentences = as_rows(X)
        if sentences and holds_texts(sentences):
            raise ValueError("predict_tokens needs a list of tokens for each sentence. For raw text, use predict.")
        try:
            documents = Documents.of_token_lists(sentences)
        except TypeError:
            refuse(words_of(sentences))
        found, patterns = self._likely(self._find(documents)), self._patterns()
        found = patterns.in_tokens(found, documents, bool(self.inner_taggers_)) if patterns else found
        return as_token_entities(found, words_of(sentences), documents.sentence_bounds)

    @may_run_plain
    def tokenize(self, X: Any) -> list[list[tuple[str, int, int]]]:
        """For each text, the tokens that the recognizer reads, as `(token, start, end)`."""
        self._check_reads_text()
        plain, reading = self._read(as_texts(X))
        tokens, offsets = reading.tokens, plain.given_offsets[row_numbers(reading.bounds)]
        starts, ends = plain.restored(tokens.starts, tokens.ends)
        flat = zip(tokens.tolist(), (starts - offsets).tolist(), (ends - offsets).tolist(), strict=True)
        return split(list(flat), reading.bounds).tolist()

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
