"""From each token's scores to tags, marginals and spans whose scores are true probabilities."""

from collections.abc import Callable, Sequence

import numpy as np

from sknlp.base.kernel import work_on
from sknlp.entities.spans import NO_TYPE, Found, Targets
from sknlp.entities.tags import BEGIN, END, INSIDE, SINGLE, find_spans
from sknlp.ner.states import States
from sknlp.numeric import crf

# A token outside the entities is part of a near miss if it has this chance of being in one.
_LEAST_DOUBT = 0.02
# How far, as a logarithm, the right temperature tends to lie from the usual one.
_SPREAD = 0.3


class Decoder:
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
