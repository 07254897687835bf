"""The model format's version, and how the state that earlier formats saved becomes today's."""

from collections.abc import Callable
from typing import Any

from sknlp.base import migration_classify, migration_vectors

FORMAT_VERSION = 2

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
    if version == 1:
        for parent in cls.__mro__:
            if parent.__name__ in _FROM_FORMAT_1:
                _FROM_FORMAT_1[parent.__name__](state)
    return state


def _layout_from_1(layout: tuple[int, ...]) -> dict[str, int]:
    names = "window_size", "sentence_mean", "n_word_features", "n_context_features", "vector_size", "checksum"
    return dict(zip(names, layout, strict=True))


def _featurizer_from_1(state: State) -> None:
    if state["_fitted"]:
        state |= {"layout_": _layout_from_1(state["layout_"]), "segmenter_": None, "unnatural_token_": None}


def _window_head_from_1(state: State) -> None:
    if state["_fitted"]:
        state["architecture_"] = state["architecture_"] | {"layout": _layout_from_1(state["architecture_"]["layout"])}


def _head_from_1(state: State) -> None:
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
    state |= {"inner_taggers_": [], "crosses_": False, "n_samples_": None}


_FROM_FORMAT_1: dict[str, Callable[[State], None]] = {
    "WindowFeaturizer": _featurizer_from_1,
    "Head": _head_from_1,
    "WindowHead": _window_head_from_1,
    "NERTagger": _tagger_from_1,
    "EntityRecognizer": _recognizer_from_1,
    **migration_classify.FROM_FORMAT_1,
    **migration_vectors.FROM_FORMAT_1,
}
