"""Entities in raw text."""

from collections.abc import Sequence
from copy import copy
from dataclasses import asdict
from typing import Any, Self

import numpy as np
from sklearn.base import clone
from sklearn.pipeline import Pipeline
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from sknlp.base.inputs import as_rows, as_texts, check_sample_weight, holds_texts, refuse
from sknlp.base.parameters import SHARE, Rule, check_parameters
from sknlp.base.state import Estimator, Shapes, public, unwrapped, whole_fit
from sknlp.base.threads import map_parts
from sknlp.entities.nesting import has_crossings, split_layers
from sknlp.entities.spans import Found, Targets
from sknlp.features.window import WindowFeaturizer
from sknlp.metrics import entity_f1_score
from sknlp.ner.alignment import SpannedTexts, align, learn_rules
from sknlp.ner.answers import as_entities, as_token_entities
from sknlp.ner.finders import Taggers, featurize, find_across_gaps
from sknlp.ner.patterns import Patterns, PatternsByLabel, check_patterns, overrule, pack_patterns, unpack_patterns
from sknlp.ner.sharing import share_evidence
from sknlp.ner.tagger import NERTagger
from sknlp.numeric.ragged import bounds_of, even_blocks, lengths, row_numbers, split
from sknlp.text.documents import Documents
from sknlp.text.reading import Reading, Rules

# Characters that are read together. An encoder does better with many, and brings its own threads.
_PART_SIZE, _PART_SIZE_FOR_ENCODERS = 60_000, 300_000


_RULES = {"threshold": Rule("a number from 0 to 1", lambda v: SHARE.accepts(v) or v == 1).or_else("auto")}


@public
class EntityRecognizer(Estimator):
    """Learn entities from texts with character spans, and find them with offsets into the original text.

    Chinese is read by character and other text by word. If training spans nest or overlap, predictions may too.
    A span that starts or ends between two letters, or two digits, is widened to the whole word with a warning.

    Parameters
    ----------
    tagger : Pipeline, default=None
        A `WindowFeaturizer` and a `NERTagger`. By default, `make_ner_pipeline()`.
    patterns : dict, default=None
        For each label, a list of names and `re.Pattern` objects that always match, with score 1. They need no
        fitting: `set_params` changes them on a fitted recognizer.
    threshold : float or "auto", default="auto"
        The least score of an entity that is returned. `"auto"` is lower for a weaker model, since an entity raises F1
        if its chance is above half of that. Like `patterns`, it needs no fitting.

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
        if "patterns" in params and self.__sklearn_is_fitted__():
            self._derived.pop("patterns", None)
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
        recognizer.reading_ = asdict(Rules(by_character=fitted[-2].unit_ == "character", splits_at_digits=False))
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
        labelled = SpannedTexts.of(X, y)
        rules = learn_rules(labelled)
        documents, spans = align(labelled, rules)
        if not len(documents.tokens.starts):
            raise ValueError("X has no text to learn from.")
        self.from_tokens_, self.reading_, self.n_samples_ = False, asdict(rules), len(documents)
        self.crosses_, self.weighs_evidence_ = has_crossings(spans), True
        weights = check_sample_weight(sample_weight, len(documents))[row_numbers(documents.document_bounds)]

        batch = featurize(self._transformers, documents, fit=True)
        layers = [Targets(layer, labelled.type_names, documents.sentence_bounds) for layer in split_layers(spans)]
        held_out_layers: list[Targets | None] = [None] * len(layers)
        if X_val is not None:
            held_out = SpannedTexts.of(X_val, y_val, "_val")
            held_out_documents, held_out_spans = align(held_out, rules)
            X_val, bounds = featurize(self._transformers, held_out_documents), held_out_documents.sentence_bounds
            held_out_layers = [
                Targets(layer, held_out.type_names, bounds) for layer in split_layers(held_out_spans, len(layers))
            ]
        self.inner_taggers_ = [clone(self.tagger_[-1]) for _ in layers[1:]]
        for tagger, targets, held_out_targets in zip(self._taggers, layers, held_out_layers, strict=False):
            tagger.fit(batch, targets, weights, X_val=X_val, y_val=held_out_targets)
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
            return self.tagger_.steps[-1][1].reliability_ / 2
        check_parameters(self, _RULES)
        return float(self.threshold)

    @property
    def _finder(self) -> Taggers:
        return Taggers(self._transformers, self._taggers, self.crosses_, self.threshold_)

    @property
    def _transformers(self) -> list[Any]:
        return [step for _, step in self.tagger_.steps[:-1] if step not in (None, "passthrough")]

    @property
    def _taggers(self) -> list[NERTagger]:
        return [self.tagger_.steps[-1][1], *self.inner_taggers_]

    def _patterns(self) -> Patterns | None:
        if self.patterns is None:
            return None
        given, sizes, compiled = self._derived.get("patterns", (None, None, None))
        if given is not self.patterns or sizes != list(map(len, given.values())):
            compiled = Patterns(self.patterns)
            self._derived["patterns"] = self.patterns, list(map(len, self.patterns.values())), compiled
        return compiled

    def _check_reads_text(self) -> None:
        self._check_fitted()
        if self.from_tokens_ and (example := self._transformers[-1].unnatural_token_):
            raise ValueError(
                f"Most training tokens are like {example!r}, and no text can be cut into such tokens. "
                "Train on the bare words or characters to read raw text."
            )

    def _read(self, texts: Sequence[str]) -> Reading:
        joins = self._transformers[-1].corpus_joins if self.from_tokens_ else None
        return Reading.of(texts, self._derive("rules", lambda: Rules(**self.reading_)), joins)

    def _finished(self, found: Found, documents: Documents) -> Found:
        """The entities that are likely enough, and the patterns' matches."""
        found, patterns = found.take((found.scores >= self.threshold_) & (found.scores > 0)), self._patterns()
        return overrule(found, patterns.find(documents), bool(self.inner_taggers_)) if patterns else found

    def _find_in_texts(self, texts: list[str]) -> np.ndarray:
        reading = self._read(texts)
        documents, source = reading.documents(), reading.source
        found = find_across_gaps(self._finder, reading, documents)
        marks_addresses = not self.reading_["joins_addresses"] or any(each.tags_addresses_ for each in self._taggers)
        if source.addresses.size and not marks_addresses:
            found = found.take(~found.spans.overlap(*source.addresses))
        if self.weighs_evidence_:
            found = share_evidence(found, source)
        return as_entities(self._finished(found, documents), texts, source.offsets)

    def predict(self, X: Any) -> np.ndarray:
        """A 1-D object array with a list of `Entity` for each text, in the order of their starts."""
        self._check_reads_text()
        texts, vectors = as_texts(X), self._transformers[-1].vectors_
        if len(texts) < 2:
            return self._find_in_texts(texts)
        self._patterns()
        has_encoder = vectors is not None and vectors.is_contextual
        ranges = even_blocks(bounds_of(lengths(texts) + 1), _PART_SIZE_FOR_ENCODERS if has_encoder else _PART_SIZE)
        parts = [texts[first:last] for first, last in ranges]
        return np.concatenate(list((map if has_encoder else map_parts)(self._find_in_texts, parts)))

    def predict_tokens(self, X: Any) -> np.ndarray:
        """Like `predict`, for token lists. `start` and `end` count tokens, and `text` is those tokens written out."""
        self._check_fitted()
        sentences = as_rows(X)
        if sentences and holds_texts(sentences):
            raise ValueError("predict_tokens needs a list of tokens for each sentence. For raw text, use predict.")
        try:
            documents = Documents.of_token_lists(sentences)
        except TypeError:
            refuse(sentences)
        found = self._finder.find(documents)
        return as_token_entities(self._finished(found, documents), sentences, documents.sentence_bounds)

    def tokenize(self, X: Any) -> list[list[tuple[str, int, int]]]:
        """For each text, the tokens that the recognizer reads, as `(token, start, end)`."""
        self._check_reads_text()
        reading = self._read(as_texts(X))
        tokens, offsets = reading.tokens, reading.source.offsets[row_numbers(reading.bounds)]
        flat = zip(tokens.tolist(), (tokens.starts - offsets).tolist(), (tokens.ends - offsets).tolist(), strict=True)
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
