"""The model format's version, and how the state that earlier formats saved becomes today's."""

from collections.abc import Callable
from typing import Any

import numpy as np

FORMAT_VERSION = 3

State = dict[str, Any]


def check_format(version: int) -> None:
    if version > FORMAT_VERSION:
        raise ValueError(
            f"This model has format version {version}, but this sknlp reads up to {FORMAT_VERSION}: "
            "upgrade sknlp to open it."
        )


def stamped(state: State) -> State:
    """`state` as it is saved."""
    return state | {"_format_version": FORMAT_VERSION}


def migrated(cls: type, saved: State) -> State:
    """The state that `saved` stands for today. Only estimators named their version in format 1."""
    state = dict(saved)
    version = state.pop("_format_version", 1)
    check_format(version)
    for earlier in range(version, FORMAT_VERSION):
        for parent in cls.__mro__:
            for step in _STEPS[earlier].get(parent.__name__, ()):
                step(state)
    return state


def _layout_from_1(layout: tuple[int, ...]) -> dict[str, int]:
    names = "window_size", "sentence_mean", "n_word_features", "n_context_features", "vector_size", "checksum"
    return dict(zip(names, layout, strict=True))


def _featurizer_from_1(state: State) -> None:
    if state["_fitted"]:
        state["layout_"] = _layout_from_1(state["layout_"])
        state.update(segmenter_=None, unnatural_token_=None, takes_longest_words_=False)


def _window_network_from_1(state: State) -> None:
    if state["_fitted"]:
        state["architecture_"] = state["architecture_"] | {"layout": _layout_from_1(state["architecture_"]["layout"])}


def _network_from_1(state: State) -> None:
    if state["_fitted"]:
        state["n_samples_"] = None


def _tagger_from_1(state: State) -> None:
    if state["_fitted"]:
        names = "type_names", "roles", "types", "legal", "class_of_step"
        state["states_"] = dict(zip(names, state["states_"], strict=True))
        state["spelling_"] = {"before": "" if state["scheme_"] == "bare" else "{}-"}
        # It may have learned them, and nothing tells.
        state["tags_addresses_"] = True


def _recognizer_from_1(state: State) -> None:
    state["patterns"] = None
    if not state["_fitted"]:
        return
    # Format 1 listed the breaks that it split at: 1 for lines, 2 for Chinese stops and 3 for periods.
    gaps_of_break = {1: [3, 4, 6], 2: [7], 3: [8]}
    splitting = state.pop("breaks_")
    state["reading_"] = {
        "by_character": state["from_tokens_"] and state["tagger_"].steps[-2][1].unit_ == "character",
        "splits_at_digits": False,
        "joins_initials": state["from_tokens_"],
        "joins_addresses": False,
        "crossed_gaps": [gap for kind, gaps in gaps_of_break.items() if kind not in splitting for gap in gaps],
    }
    state |= {"inner_taggers_": [], "crosses_": False, "weighs_evidence_": False, "n_samples_": None}


def _classifier_from_1(state: State) -> None:
    if state["_fitted"]:
        zeros = np.zeros(state["architecture_"]["n_outputs"], np.float32)
        state.update(multilabel_=False, prior_=zeros, gains_=zeros + 1, offsets_=zeros.copy())


def _sentiment_classifier_from_1(state: State) -> None:
    if state["_fitted"]:
        state.update(blank_logits_=None)


def _window_classifier_from_1(state: State) -> None:
    """Format 1 trusted every text, ignored unknown n-grams, and kept the factor apart from the n-grams' table."""
    if not state["_fitted"]:
        return
    state.update(enough_evidence_=0.0, embedding_path_={})
    if path := state["linear_path_"]:
        factor = state["mixture_"][1]
        state["offsets_"] = (factor * path["intercepts"]).astype(np.float32)
        state["linear_path_"] = {
            "keys": path["keys"],
            "rarity": np.append(0, path["rarity"][1:]).astype(np.float32),
            "coefficients": (factor * path["coefficients"]).astype(np.float32),
        }


def _contextual_vectors_from_1(state: State) -> None:
    state.update(precision="float32", reads_documents=False, pooling=None, fingerprint=None)


def _word_vectors_from_1(state: State) -> None:
    if "replacements" in state:
        state["keeps_whole"] = np.array([False])


def _jieba_tokenizer_from_1(state: State) -> None:
    """Every user word was left to the engine, so there are no phrases and no banned words."""
    if "_entries" in state:
        state["_entries"] = (*state["_entries"], "", "")


def _vectorizer_from_1(state: State) -> None:
    if state["_fitted"]:
        state["needs_a_word_"] = False


def _network_from_2(state: State) -> None:
    """`l2` above 0 turned the decay off. Of the recipe, only the batch size was kept."""
    state.update(weight_decay=0.0 if state["l2"] else "auto", n_networks="auto")
    if state["_fitted"]:
        state["recipe_"] = {"batch_size": state.pop("batch_size_"), "max_epochs": len(state["history_"])}


def _tagger_from_2(state: State) -> None:
    if state["_fitted"]:
        # Its recognizers left out the entities that scored under 0.4.
        state["reliability_"] = 1.0
        types = list(state["states_"]["type_names"])
        state["habits_"] = {"edge_symbols": None, "in_addresses": types if state.pop("tags_addresses_") else []}


def _featurizer_from_2(state: State) -> None:
    if state["_fitted"]:
        state["n_own_features_"] = 0


def _transformer_from_2(state: State) -> None:
    state["column"] = None
    if state["_fitted"]:
        state["cuts_finely_"] = False


def _recognizer_from_2(state: State) -> None:
    state["threshold"] = "auto" if state.get("weighs_evidence_", True) else 0.0
    if state["_fitted"]:
        state["reading_"] = state["reading_"] | {"cuts_finely": state["from_tokens_"]}
        state.update(kept_marks_=[], crossings_={})
        # Where addresses were not kept whole, any type could lie in one.
        for tagger in () if state["reading_"]["joins_addresses"] else (state["tagger_"][-1], *state["inner_taggers_"]):
            tagger.habits_["in_addresses"] = list(tagger.states_["type_names"])


def _contextual_vectors_from_2(state: State) -> None:
    state["prompt"] = ""


# For each earlier format and each class, the steps to the next format.
_STEPS: dict[int, dict[str, list[Callable[[State], None]]]] = {
    1: {
        "WindowFeaturizer": [_featurizer_from_1],
        "NERTagger": [_network_from_1, _window_network_from_1, _tagger_from_1],
        "EntityRecognizer": [_recognizer_from_1],
        "SentimentClassifier": [_network_from_1, _classifier_from_1, _sentiment_classifier_from_1],
        "WindowClassifier": [_network_from_1, _window_network_from_1, _classifier_from_1, _window_classifier_from_1],
        "W2VSentenceVectorizer": [_vectorizer_from_1],
        "ContextualVectors": [_contextual_vectors_from_1],
        "JiebaTokenizer": [_jieba_tokenizer_from_1],
        "WordVectors": [_word_vectors_from_1],
    },
    2: {
        "WindowFeaturizer": [_transformer_from_2, _featurizer_from_2],
        "W2VSentenceVectorizer": [_transformer_from_2],
        "ContextualVectors": [_contextual_vectors_from_2],
        "NERTagger": [_network_from_2, _tagger_from_2],
        "EntityRecognizer": [_recognizer_from_2],
        "SentimentClassifier": [_network_from_2],
        "WindowClassifier": [_network_from_2],
    },
}
