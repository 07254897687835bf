"""From spans of tokens to spans of characters, read across doubtful gaps, and then to lists of `Entity`."""

from collections.abc import Callable, Iterable, Sequence
from itertools import repeat

import numpy as np

from sknlp.entities.spans import Entities, Entity, Found, Spans, conflicts_with
from sknlp.numeric.ragged import expand, split
from sknlp.text.documents import Documents
from sknlp.text.folding import KIND_SHIFT, UPPER, character_table
from sknlp.text.gaps import FULL_LINE, LINE, TAB, WIDE
from sknlp.text.reading import Reading
from sknlp.text.strings import write_out

# Gives the entities of documents, as spans of their source's characters.
Finder = Callable[[Documents], Found]

# Where no entity touches a doubtful gap from one side, that side counts as if one of this score did.
_NOTHING_THERE = 0.3
_LIKELIER_THAN_NOT = 0.5
# An entity across a doubtful gap stands if its chance of being wrong is below this many times that of the two which
# it would replace: if it is single tokens with gaps between, as a padded name is; if another such gap lies beside it,
# as in a list; and otherwise.
_IF_PADDED, _IF_LISTED, _OTHERWISE = 2.0, 0.003, 0.15


def located(found: Found, documents: Documents) -> Found:
    """Spans of the documents' tokens as spans of their source's characters, if they have a source."""
    if documents.starts is None or documents.ends is None or documents.source is None:
        return found
    starts, ends, codes = documents.starts, documents.ends, documents.source.codes
    firsts, lasts = found.spans.starts, found.spans.ends - 1
    # An entity neither starts nor ends with the comma that stands in for a gap.
    firsts, lasts = firsts + (starts[firsts] == ends[firsts]), lasts - (starts[lasts] == ends[lasts])
    # A final initial with a capital after it ends a sentence, as in `Plan B. Then`, and the period belongs to that.
    following = starts[np.minimum(lasts + 1, len(starts) - 1)]
    is_initial = (ends[lasts] - starts[lasts] == 2) & (codes[ends[lasts] - 1] == ord("."))
    is_before_capital = (following > starts[lasts]) & (character_table()[codes[following]] >> KIND_SHIFT == UPPER)
    found = found.moved(starts[firsts], ends[lasts] - (is_initial & is_before_capital))
    return found if (firsts <= lasts).all() else found.take(firsts <= lasts)


def find_across_gaps(find: Finder, reading: Reading, threshold: float) -> Found:
    """The entities of the texts. Each doubtful gap is read both as a boundary and as nothing."""
    apart, doubtful = find(reading.documents()), reading.doubtful_gaps
    if not len(doubtful):
        return apart
    together, tokens = find(reading.without_doubtful_gaps()), reading.tokens
    before, after = tokens.ends[doubtful - 1], tokens.starts[doubtful]
    left = _scores_at(before, apart.spans.ends, apart.scores)
    right = _scores_at(after, apart.spans.starts, apart.scores)
    # An initial that ends an entity may end a sentence too, whatever follows, and has then lost its period.
    at_period = _scores_at(before - 1, apart.spans.ends, apart.scores)
    as_boundary = np.where(np.isin(doubtful, reading.middle_initials + 1), at_period, left * right)
    # The first reading may have crossed the gap by itself, with an entity that is likely enough to be given.
    claimed, given = apart.spans.take(apart.scores > 0), apart.spans.take(apart.scores > threshold)
    as_boundary[Spans(before, after, doubtful).overlap(given.starts, given.ends)] = 1

    starts, ends, _ = together.spans
    first_gaps, end_gaps = before.searchsorted(starts, "right"), after.searchsorted(ends, "left")
    crossing = np.flatnonzero(first_gaps < end_gaps)
    if not len(crossing):
        return apart
    gaps, gap_bounds = expand(first_gaps[crossing], end_gaps[crossing])
    priors = _priors(reading, starts[crossing], ends[crossing], np.diff(gap_bounds))
    # One that would take only a part of another entity is no rejoined name.
    for edges in starts[crossing], ends[crossing]:
        priors[Spans(edges, edges, edges).overlap(claimed.starts, claimed.ends)] = _IF_LISTED
    rivals, scores = np.maximum.reduceat(as_boundary[gaps], gap_bounds[:-1]), together.scores[crossing]
    wins = (1 - scores < priors * (1 - rivals)) & (scores > 0)
    winners = together.take(crossing[wins])
    return Found.join([apart.take(~apart.spans.overlap(*winners.spans[:2])), winners])


def _priors(reading: Reading, starts: np.ndarray, ends: np.ndarray, n_gaps: np.ndarray) -> np.ndarray:
    firsts, lasts = reading.tokens.starts.searchsorted(starts), reading.tokens.starts.searchsorted(ends)
    is_padded = lasts - firsts == n_gaps + 1
    initials = reading.middle_initials
    has_initial = initials.searchsorted(firsts) < initials.searchsorted(lasts)
    is_one_character = reading.tokens.ends[firsts] - starts == 1
    is_field_edge = np.append(np.isin(reading.gaps, (WIDE, FULL_LINE, LINE, TAB)), False)
    is_listed = is_field_edge[firsts] | is_field_edge[lasts]
    cases = [has_initial, is_padded & is_one_character, is_listed, is_padded]
    return np.select(cases, [1.0, _IF_PADDED, _IF_LISTED, _IF_PADDED], _OTHERWISE)


def _scores_at(places: np.ndarray, edges: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """For each of the sorted `places`, the best score of the entities that have an edge there."""
    best = np.full(len(places), _NOTHING_THERE)
    nearest = np.minimum(places.searchsorted(edges), len(places) - 1)
    is_there = places[nearest] == edges
    np.maximum.at(best, nearest[is_there], scores[is_there])
    return best


def with_crossing_types(
    found: Found, find: Finder, reading: Reading, crossings: dict[str, list[int]], threshold: float, may_nest: bool
) -> Found:
    """`found`, with the entities of those types that may cross boundaries. For them, the texts are read again."""
    places = np.flatnonzero(np.isin(reading.gaps, crossed_gaps(crossings)))
    if not len(places):
        return found
    longer = find(reading.documents(unbroken=places))
    before, after = reading.tokens.ends[places - 1], reading.tokens.starts[places]
    wins = np.zeros(len(longer), np.bool_)
    for name, kinds in crossings.items():
        is_own = np.isin(reading.gaps[places], kinds)
        crosses_own, crosses_other = (longer.spans.overlap(before[some], after[some]) for some in (is_own, ~is_own))
        wins |= (longer.spans.types == list(longer.type_names).index(name)) & crosses_own & ~crosses_other
    winners = longer.take(wins & (longer.scores > max(threshold, _LIKELIER_THAN_NOT)))
    return Found.join([found.take(~conflicts_with(found.spans, winners.spans, may_nest)), winners])


def crossed_gaps(crossings: dict[str, list[int]]) -> list[int]:
    return sorted({kind for kinds in crossings.values() for kind in kinds})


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
