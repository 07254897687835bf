"""From each token's scores to tags, marginals and scored spans."""

from collections.abc import Sequence

import numpy as np

from sknlp.entities.spans import Found
from sknlp.entities.tags import BEGIN, END, INSIDE, SINGLE, find_spans
from sknlp.ner.states import States
from sknlp.numeric import crf


class Decoder:
    def __init__(self, states: States, classes: Sequence[str], transitions: np.ndarray, temperature: float) -> None:
        self.states, self.n_classes = states, len(classes)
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
        return crf.class_marginals(*lattice, self.states.class_of_step, self.n_classes)

    def spans(self, scores: np.ndarray, bounds: np.ndarray) -> Found:
        """The entities on the best legal paths, as ranges of tokens."""
        path = crf.viterbi(scores, bounds, *self._chain)
        spans = find_spans(self.states.roles[path], self.states.types[path], bounds)
        lattice = crf.lattice(scores, bounds, self._odds)[0]
        chances = crf.span_chances(*lattice, spans.starts, spans.ends, self._spellings)
        return Found(spans, self.states.type_names, chances)
