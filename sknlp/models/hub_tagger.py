"""A fine-tuned hub tagger as a finder of spans."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from sknlp.base.inputs import holds_texts, take, words_of
from sknlp.encoder.finetuned import TokenClassifier
from sknlp.entities.spans import Found
from sknlp.entities.spelling import find_spelling
from sknlp.entities.tags import BEGIN, END, INSIDE, IOB2, SINGLE
from sknlp.ner.finders import as_entities, as_token_entities, located
from sknlp.ner.states import Decoder, make_states
from sknlp.text.documents import Documents
from sknlp.text.plain import PlainTexts
from sknlp.text.reading import Reading, Rules

# The roles that each letter speaks for, in a scheme that marks ends and in one that does not.
_WITH_ENDS = {"B": [BEGIN], "I": [INSIDE], "M": [INSIDE], "E": [END], "L": [END], "S": [SINGLE], "U": [SINGLE]}
_WITHOUT_ENDS = {"B": [BEGIN, SINGLE], "I": [INSIDE, END]}
# Many models start entities with `I`, so that letter speaks this much for its type's other roles, and any other a
# little. Since that would cut entities up, two of one type pay this much to touch.
_FROM_I, _FROM_OTHERS, _TOUCHING = 0.3, 0.01, -3.0
_SMALLEST = 1e-9
_UNNAMED_TAG = re.compile(r"(?:LABEL_)?\d+")
_SPECIAL_TAG = re.compile(r"X|PAD|\[\w+\]|</?\w+>")


class HubTagger:
    """Takes the best legal path through the model's tags. `labels` may name those tags, as well as map types."""

    def __init__(self, model: TokenClassifier, labels: Mapping[Any, Any]) -> None:
        tags = [labels.get(tag, tag) or "O" for tag in model.tags]
        if unnamed := [tag for tag in tags if _UNNAMED_TAG.fullmatch(tag)]:
            raise ValueError(
                f"The teacher's tags {unnamed[:5]} have no names. Its model card should list them: name each with "
                "labels=, as 'O', 'B-PER' and so on."
            )
        # Such tags mark padding and the later pieces of words, and say nothing of a word.
        self._model, self._columns = model, [i for i, tag in enumerate(tags) if not _SPECIAL_TAG.fullmatch(tag)]
        spelling = find_spelling(tags := take(tags, self._columns))
        parts = [None if tag == spelling.outside else spelling.read(tag) for tag in tags]
        self.type_names = sorted({part[1] for part in parts if part})
        # A type that the user has named is meant, whether or not `y` has it.
        pairs = zip(parts, take(model.tags, self._columns), strict=True)
        named = {part[1]: part[1] for part, own_tag in pairs if part and own_tag in labels}
        self.type_map = named | {old: new for old, new in labels.items() if old not in model.tags}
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
        of_tags = self._model.tag_probabilities(documents)[:, self._columns]
        of_states = np.einsum("nt,ts->ns", of_tags, self._states_of_tags)
        scores = np.log(np.maximum(of_states, _SMALLEST), dtype=np.float32)
        return located(self._decoder.spans(scores, documents.sentence_bounds), documents)

    def entities(self, rows: list) -> np.ndarray:
        if holds_texts(rows):
            plain = PlainTexts.of(rows)
            found = self.find(Reading.of(plain, Rules.like_tokens()).documents())
            return as_entities(found.moved(*plain.restored(*found.spans[:2])), rows, plain.given_offsets)
        words = words_of(rows)
        documents = Documents.of_token_lists(words)
        return as_token_entities(self.find(documents), words, documents.sentence_bounds)
