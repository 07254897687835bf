"""Found spans as the lists of `Entity` that users get."""

from collections.abc import Iterable, Sequence
from itertools import repeat

import numpy as np

from sknlp.entities.spans import Entities, Entity, Found
from sknlp.numeric.ragged import split
from sknlp.text.strings import write_out


def as_entities(found: Found, texts: Sequence[str], offsets: np.ndarray) -> np.ndarray:
    """For each text, its entities. `found` counts along the texts joined by line breaks."""
    ranges = map(slice, found.spans.starts.tolist(), found.spans.ends.tolist())
    rows = _rows(found, offsets, map("\n".join(texts).__getitem__, ranges))
    results = np.fromiter(map(Entities, rows), object, len(texts))
    for entities, text in zip(results, texts, strict=True):
        entities.text = text
    return results


def as_token_entities(found: Found, sentences: Sequence[Sequence[str]], bounds: np.ndarray) -> np.ndarray:
    """For each sentence, its entities. `found` counts along the tokens of all sentences."""
    tokens = [token for sentence in sentences for token in sentence]
    ranges = map(slice, found.spans.starts.tolist(), found.spans.ends.tolist())
    return _rows(found, bounds, (write_out(tokens[range_]) for range_ in ranges))


def _rows(found: Found, offsets: np.ndarray, names: Iterable[str]) -> np.ndarray:
    starts, ends, types = found.spans
    own_offsets = offsets[offsets.searchsorted(starts, "right") - 1]
    labels = map(found.type_names.__getitem__, types.tolist())
    fields = (starts - own_offsets).tolist(), (ends - own_offsets).tolist(), labels, names, found.scores.tolist()
    # This skips `Entity.__new__`, which is Python code and would take as long as finding the entity did.
    return split(list(map(tuple.__new__, repeat(Entity), zip(*fields, strict=True))), starts.searchsorted(offsets))
