"""A fine-tuned hub tagger as a finder of spans."""

import numpy as np

from sknlp.entities.spans import Found
from sknlp.entities.spelling import find_spelling
from sknlp.entities.tags import BEGIN, END, INSIDE, IOB2, SINGLE
from sknlp.ner.decoding import Decoder
from sknlp.ner.finders import located
from sknlp.ner.states import make_states
from sknlp.text.documents import Documents
from sknlp.vectors.finetuned import TokenClassifier

# The roles that each letter speaks for, in a scheme that marks ends and in one that does not.
_WITH_ENDS = {"B": [BEGIN], "I": [INSIDE], "M": [INSIDE], "E": [END], "L": [END], "S": [SINGLE], "U": [SINGLE]}
_WITHOUT_ENDS = {"B": [BEGIN, SINGLE], "I": [INSIDE, END]}
# Many models start entities with `I`, so that letter speaks this much for its type's other roles, and any other a
# little. Since that would cut entities up, two of one type pay this much to touch.
_FROM_I, _FROM_OTHERS, _TOUCHING = 0.3, 0.01, -3.0
_SMALLEST = 1e-9


class HubTagger:
    """A `SpanFinder` that takes the best legal path through the model's tags."""

    def __init__(self, model: TokenClassifier) -> None:
        self._model, spelling = model, find_spelling(model.tags)
        parts = [None if tag == spelling.outside else spelling.read(tag) for tag in model.tags]
        self.type_names = sorted({part[1] for part in parts if part})
        states, classes = make_states(self.type_names, IOB2, (), crf=True)
        roles_of = _WITHOUT_ENDS if all(part[0] in _WITHOUT_ENDS for part in parts if part) else _WITH_ENDS

        self._states_of_tags = np.zeros((len(parts), len(states.roles)), np.float32)
        for row, part in zip(self._states_of_tags, parts, strict=True):
            if part is None:
                row[0] = 1
            else:
                is_own_type = states.types == self.type_names.index(part[1])
                leak = _FROM_I if part[0] == "I" else _FROM_OTHERS
                row[is_own_type] = np.where(np.isin(states.roles[is_own_type], roles_of[part[0]]), 1, leak)
        transitions = np.zeros(states.legal.shape, np.float32)
        is_touching = (states.types[:, None] == states.types) & np.isin(states.roles, (BEGIN, SINGLE))
        transitions[:-1, :-1][is_touching] = _TOUCHING
        self._decoder = Decoder(states, classes, transitions, temperature=1.0)

    def find(self, documents: Documents) -> Found:
        probabilities = np.einsum("nt,ts->ns", self._model.tag_probabilities(documents), self._states_of_tags)
        scores = np.log(np.maximum(probabilities, _SMALLEST), dtype=np.float32)
        return located(self._decoder.spans(scores, documents.sentence_bounds), documents)
