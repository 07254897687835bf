"""The tagger's own states, and how they map to the user's tags."""

from typing import NamedTuple

import numpy as np

from sknlp.entities.tags import BEGIN, END, INSIDE, OUTSIDE, SINGLE, Tagged, write_tag

MAX_TYPES = 250
_N_ROLES = 5


class States(NamedTuple):
    """Each state is a role in an entity of some type. State 0 is "outside"; one past the last is the edge."""

    type_names: list[str]
    roles: np.ndarray
    types: np.ndarray
    legal: np.ndarray  # (n_states + 1, n_states + 1), from row to column
    class_of_step: np.ndarray  # (n_states + 1, n_states): the user's tag for a state, given the one before

    @property
    def names(self) -> list[str]:
        """Each state's entity type, or "O"."""
        return [[*self.type_names, "O"][type_] for type_ in self.types]

    @property
    def marks_boundaries(self) -> bool:
        """False when the states are plain types, so that an entity is a run of one state."""
        return bool(np.isin(self.roles, (BEGIN, SINGLE)).any())


def _codes(roles: np.ndarray, types: np.ndarray) -> np.ndarray:
    return (types + 1) * _N_ROLES + roles


def _previous(states: np.ndarray, bounds: np.ndarray, edge: int) -> np.ndarray:
    previous = np.append(edge, states)
    previous[bounds] = edge
    return previous[:-1]


def learn_states(tagged: Tagged, crf: bool) -> tuple[States, list[str], np.ndarray]:
    """The states that the corpus uses, the user's tags, and the state of each token."""
    names, scheme = tagged.tag_set.types, tagged.scheme
    if len(names) > MAX_TYPES:
        raise ValueError(
            f"y has {len(names)} entity types, such as {names[:3]}, and the limit is {MAX_TYPES}. "
            "Are these the tags, and not the tokens?"
        )
    token_roles, token_types = tagged.roles()
    in_runs = not crf and (scheme == "bare" or tagged.tag_set.prefixes == {"I-"})
    if in_runs:
        token_roles = np.where(token_types < 0, OUTSIDE, INSIDE)
    codes = _codes(token_roles, token_types)
    used = np.union1d(np.flatnonzero(np.bincount(codes)), [0])
    roles, types, edge = used % _N_ROLES, used // _N_ROLES - 1, len(used)
    token_states = used.searchsorted(codes)

    all_roles, all_types = np.append(roles, OUTSIDE), np.append(types, -1)
    same_type = all_types[:, None] == all_types
    is_open, continues = np.isin(all_roles, (BEGIN, INSIDE)), np.isin(all_roles, (INSIDE, END))
    legal = np.where(is_open[:, None], continues & same_type, ~continues) | in_runs

    written = [
        [write_tag(scheme, role, names[type_] if role else "", after) for role, type_ in zip(roles, types, strict=True)]
        for after in (False, True)
    ]
    tags = np.where(same_type[:, :edge], written[1], written[0]).astype(object)
    steps_taken = np.zeros(tags.shape, np.bool_)
    steps_taken[_previous(token_states, tagged.bounds, edge), token_states] = True
    classes = sorted({"O", *tagged.tag_set.tags, *written[0], *tags[steps_taken]})
    numbers = {tag: number for number, tag in enumerate(classes)}
    class_of_step = np.array([[numbers.get(tag, -1) for tag in row] for row in tags], np.int32)

    # Where the user's tags cannot tell two touching entities from one, they must not touch.
    touching = same_type[:, :edge] & ~is_open[:, None] & (roles != OUTSIDE)
    legal[:, :edge] &= (class_of_step >= 0) & ~(touching & (scheme == "bare"))
    return States(list(names), roles, types, legal, np.maximum(class_of_step, 0)), classes, token_states


def encode_held_out(states: States, tagged: Tagged) -> np.ndarray:
    """The state of each token. An entity that the states cannot express counts as outside."""
    roles, types = tagged.roles()
    if not states.marks_boundaries:
        roles = np.where(types < 0, OUTSIDE, INSIDE)
    numbers = {name: number for number, name in enumerate(states.type_names)}
    types = np.array([*(numbers.get(name, len(numbers)) for name in tagged.tag_set.types), -1])[types]
    state_of = np.zeros((len(numbers) + 2) * _N_ROLES, np.int64)
    state_of[_codes(states.roles, states.types)] = np.arange(len(states.roles))
    found = state_of[_codes(roles, types)]
    is_bad = (found == 0) | ~states.legal[_previous(found, tagged.bounds, len(states.roles)), found]
    bad_before = np.append(0, np.cumsum(is_bad))
    for start, end in zip(tagged.spans.starts, tagged.spans.ends, strict=True):
        if bad_before[end] > bad_before[start]:
            found[start:end] = 0
    return found
