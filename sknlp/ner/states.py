"""The tagger's own states: from spans to those, and from their scores to tags, marginals and spans again.

Whatever the user's scheme, a state is a role in an entity of some type: its beginning, its inside, its end or its
single token. State 0 is outside any entity. In tables of steps, one more row and column stand for the sentence's edge.
"""

from collections.abc import Callable, Collection, Sequence
from typing import NamedTuple

import numpy as np

from sknlp.base.kernel import work_on
from sknlp.base.state import Array, Shapes
from sknlp.entities.spans import ANSWERS, MAYBE, NO, NO_TYPE, YES, Found, Targets
from sknlp.entities.tags import BEGIN, END, INSIDE, OUTSIDE, ROLES, SINGLE, Notation, find_spans
from sknlp.numeric import crf
from sknlp.numeric.ragged import expand

_MOST_TYPES = 250

# A token's role follows from whether its entity starts there and whether it ends there.
_STARTS_AND_ENDS = {SINGLE: (YES, YES), BEGIN: (YES, NO), END: (NO, YES), INSIDE: (NO, NO)}

# A token outside the entities is part of a near miss if it has this chance of being in one.
_LEAST_DOUBT = 0.02
# How far, as a logarithm, the right temperature tends to lie from the usual one.
_SPREAD = 0.3


class States(NamedTuple):
    type_names: list[str]
    roles: np.ndarray
    types: np.ndarray
    legal: np.ndarray  # whether the state of a row may be followed by that of a column
    class_of_step: np.ndarray  # the number of the user's tag for the state of a column, after that of a row

    @property
    def names(self) -> list[str]:
        """Each state's entity type, or "O"."""
        return [[*self.type_names, "O"][type_] for type_ in self.types]

    @property
    def marks_boundaries(self) -> bool:
        """False when each type has one state, so that an entity is a run of it."""
        return bool(np.isin(self.roles, (BEGIN, SINGLE)).any())

    def by_type_and_role(self) -> np.ndarray:
        """A table of state numbers, with 0 where a type lacks the role."""
        table = np.zeros((len(self.type_names), len(ROLES)), np.int64)
        roles = self.roles[1:] if self.marks_boundaries else slice(None)
        states = np.arange(1, len(self.roles))
        table[self.types[1:], roles] = states if self.marks_boundaries else states[:, None]
        return table


def make_states(
    type_names: Sequence[str], notation: Notation, seen_tags: Collection[str], crf: bool
) -> tuple[States, list[str]]:
    """The states for these types, and all the tags that they can give.

    Without a `crf`, and with tags that never mark a start, each type has one state.
    """
    if len(type_names) > _MOST_TYPES:
        raise ValueError(
            f"y has {len(type_names)} entity types, such as {list(type_names[:3])}, and the limit is {_MOST_TYPES}. "
            "Are these the tags, and not the tokens?"
        )
    has_starts = not {notation.write(BEGIN, name, True) for name in type_names}.isdisjoint(seen_tags)
    in_runs = not crf and (notation.scheme == "bare" or not (notation.marks_starts or has_starts))
    # In this order, the states that may follow any one state are neighbours, which the CRF's loops rely on for speed.
    groups = [(INSIDE,)] if in_runs else [(BEGIN, SINGLE), (INSIDE, END)]
    numbers = range(len(type_names))
    states = [(OUTSIDE, NO_TYPE), *((role, type_) for roles in groups for type_ in numbers for role in roles)]
    roles, types = np.array(states).T.copy()

    def tags(follows_its_type: bool) -> list[str]:
        return [notation.write(role, [*type_names, ""][type_], follows_its_type) for role, type_ in states]

    usual, after_own_type = tags(False), tags(True)
    classes = sorted({*usual, *seen_tags})
    class_numbers = {tag: number for number, tag in enumerate(classes)}
    is_same_type = np.append(types, NO_TYPE)[:, None] == types
    usual_classes = [class_numbers[tag] for tag in usual]
    after_classes = [class_numbers.get(tag, own) for tag, own in zip(after_own_type, usual_classes, strict=True)]
    class_of_step = np.where(is_same_type, after_classes, usual_classes).astype(np.int32)

    legal = np.ones((len(states) + 1,) * 2, np.bool_) if in_runs else _well_formed_steps(roles, types)
    if not (in_runs or notation.marks_starts):
        # Where the user's tags cannot tell two touching entities from one, they must not touch.
        looks_like_one = np.isin(roles, (BEGIN, SINGLE)) & np.equal(after_classes, usual_classes)
        legal[:, :-1] &= ~(is_same_type & looks_like_one)
    return States(list(type_names), roles, types, legal, class_of_step), classes


def state_shapes(count: int, n_types: int, n_classes: int) -> Shapes:
    return {
        "legal": Array((count + 1, count + 1), np.bool_),
        "roles": Array((count,), np.integer, OUTSIDE, SINGLE),
        "types": Array((count,), np.integer, NO_TYPE, n_types - 1),
        "class_of_step": Array((count + 1, count), np.integer, 0, n_classes - 1),
    }


def _well_formed_steps(roles: np.ndarray, types: np.ndarray) -> np.ndarray:
    """An open entity must go on in its own type, and nothing else may go on."""
    roles, types = np.append(roles, OUTSIDE), np.append(types, NO_TYPE)
    is_open, goes_on = np.isin(roles, (BEGIN, INSIDE)), np.isin(roles, (INSIDE, END))
    return np.where(is_open[:, None], goes_on & (types[:, None] == types), ~goes_on)


def choices_of(states: States) -> np.ndarray:
    """The sets of states that a token of a partly known sentence can be in, as rows of flags.

    The first allows every state. Then comes one for each type and each two answers to "does the entity start here?"
    and "does it end here?".
    """
    choices = np.zeros((len(states.type_names), len(ANSWERS), len(ANSWERS), len(states.roles)), np.bool_)
    for type_, state_of in enumerate(states.by_type_and_role()):
        for role, (starts, ends) in _STARTS_AND_ENDS.items():
            choices[type_][np.ix_([starts, MAYBE], [ends, MAYBE], [state_of[role]])] = True
    return np.vstack([np.ones(len(states.roles), np.bool_), choices.reshape(-1, len(states.roles))])


def label_tokens(states: States, targets: Targets) -> np.ndarray:
    """Each token's state or, where that is not sure, the number of states plus its row in `choices_of`.

    Entities of a type that the states lack, as a dev set may hold, count as unknown tokens.
    """
    numbers = {name: number for number, name in enumerate(states.type_names)}
    own_types = np.array([numbers.get(name, NO_TYPE) for name in targets.type_names], np.int64)
    positions, bounds = expand(targets.spans.starts, targets.spans.ends)
    types = np.repeat(own_types[targets.spans.types], np.diff(bounds))
    starts, ends = np.full((2, len(positions)), NO)
    starts[bounds[:-1]], ends[bounds[1:] - 1] = targets.starts_there, targets.ends_there
    rows = np.where(types == NO_TYPE, 0, 1 + (types * len(ANSWERS) + starts) * len(ANSWERS) + ends)

    choices, anything = choices_of(states), len(states.roles)
    label_of_choice = np.where(choices.sum(axis=1) == 1, choices.argmax(axis=1), anything + np.arange(len(choices)))
    labels = np.zeros(targets.bounds[-1], np.int32)
    labels[positions] = label_of_choice[rows]
    if targets.unknown is not None:
        labels[targets.unknown] = label_of_choice[0]
    return _without_illegal_steps(labels, states, targets.bounds)


def _without_illegal_steps(labels: np.ndarray, states: States, bounds: np.ndarray) -> np.ndarray:
    """A dev set may let entities touch where training never did. Such tokens become unknown."""
    anything = len(states.roles)
    known = np.minimum(labels, anything)
    is_illegal = ~states.legal[known[:-1], known[1:]] & (known[:-1] < anything) & (known[1:] < anything)
    after = np.setdiff1d(np.flatnonzero(is_illegal) + 1, bounds)
    labels[after] = labels[after - 1] = anything
    return labels


class Decoder:
    """From each token's scores to tags, marginals and spans whose scores are true probabilities."""

    def __init__(self, states: States, classes: Sequence[str], transitions: np.ndarray, temperature: float) -> None:
        self.states, self.n_classes = states, len(classes)
        with work_on(transitions):
            self._chain = crf.Chain.of(np.where(states.legal, transitions, -np.inf))
        self._odds = self._chain.tempered(temperature)
        self._tag_of_step = np.array(classes, object)[states.class_of_step].ravel()
        self._spellings = states.by_type_and_role()[:, [BEGIN, INSIDE, END, SINGLE]].copy()

    def tags(self, scores: np.ndarray, bounds: np.ndarray) -> list[str]:
        """The best legal tags, flat."""
        path = crf.viterbi(scores, bounds, *self._chain)
        return self._tag_of_step[crf.step_numbers(path, bounds, len(self.states.roles))].tolist()

    def marginals(self, scores: np.ndarray, bounds: np.ndarray) -> np.ndarray:
        lattice = crf.lattice(scores, bounds, self._odds)[0]
        return crf.class_marginals(lattice, self.states.class_of_step, self.n_classes)

    def spans(self, scores: np.ndarray, bounds: np.ndarray, near_misses: bool = False) -> Found:
        """The entities on the best legal paths, as ranges of tokens."""
        path, lattice = crf.viterbi(scores, bounds, *self._chain), crf.lattice(scores, bounds, self._odds)[0]
        roles, types = self.states.roles[path], self.states.types[path]
        # Doubted tokens pass for a type of their own, so that each run of them becomes a span.
        doubted_type = len(self.states.type_names)
        if near_misses and doubted_type:
            is_doubted = (path == 0) & (lattice.forward[:, 0] * lattice.backward[:, 0] < 1 - _LEAST_DOUBT)
            roles[is_doubted], types[is_doubted] = INSIDE, doubted_type
        spans = find_spans(roles, types, bounds)
        spans.types[spans.types == doubted_type] = NO_TYPE
        return Found(spans, self.states.type_names, crf.span_chances(lattice, *spans[:2], self._spellings))


def fit_temperature(
    decoder: Callable[[float], Decoder], scores: np.ndarray, targets: Targets, rows: np.ndarray, usual: float
) -> float:
    """The temperature whose entity scores best tell right entities from wrong ones in the held-out `rows`.

    A prior keeps it near the `usual` one when there are few entities.
    """
    from scipy.optimize import minimize_scalar

    found = decoder(usual).spans(scores, targets.bounds)
    true = set(zip(*targets.spans[:2], (targets.type_names[type_] for type_ in targets.spans.types), strict=True))
    guesses = zip(*found.spans[:2], (found.type_names[type_] for type_ in found.spans.types), strict=True)
    is_right = np.array([guess in true for guess in guesses], np.bool_)
    unknown = np.zeros(0, np.int64) if targets.unknown is None else np.flatnonzero(targets.unknown)
    counts = ~found.spans.overlap(unknown - 1, unknown + 2)
    counts &= found.spans.overlap(targets.bounds[rows], targets.bounds[rows + 1])

    def loss(shift: float) -> float:
        chances = decoder(usual * np.exp(shift)).spans(scores, targets.bounds).scores
        likelihoods = np.where(is_right, chances, 1 - chances)[counts]
        return (shift / _SPREAD) ** 2 / 2 - np.log(np.maximum(likelihoods, 1e-4), dtype=np.float64).sum()

    return float(usual * np.exp(minimize_scalar(loss, bounds=(-1.5, 1.5), options={"xatol": 0.01}).x))
