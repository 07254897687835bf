"""Evidence shared between the mentions of a name in one text."""

import numpy as np

from sknlp.base.kernel import kernel
from sknlp.entities.spans import Found, Spans
from sknlp.numeric.hashing import EMPTY_STRING, factorize, mix
from sknlp.text.documents import Source
from sknlp.text.folding import CODE_MASK, KIND_SHIFT, SPACE, character_table

# How much another mention's vote counts beside a mention's own: of the same name, and between a name and its last word.
_SAME_NAME, _LAST_WORD = 1.0, 1.0
# The more of its votes a type has, the more it gains. Above 1, agreeing mentions grow surer than any one of them.
_SHARPNESS = 1.0


def share_types(found: Found, source: Source) -> Found:
    """Type each entity by a vote of the mentions in its text. `Silva` and `Ana Silva` vote for each other."""
    if len(found) < 2 or len(found.type_names) < 2:
        return found
    starts, ends, types = found.spans
    texts = source.offsets.searchsorted(starts, "right")
    names, last_words = factorize(_mention_keys(source.codes, starts, ends, texts, character_table()))[0].reshape(2, -1)
    chances = _vote(found.chances, names, last_words, _SAME_NAME, _LAST_WORD, _SHARPNESS)
    # One range may hold entities of two types, which must not become one.
    is_twin = (starts[1:] == starts[:-1]) & (ends[1:] == ends[:-1])
    is_twin = np.append(is_twin, False) | np.append(False, is_twin)
    chances[is_twin] = found.chances[is_twin]
    has_changed = (chances != found.chances).any(axis=1)
    return Found(Spans(starts, ends, np.where(has_changed, chances.argmax(axis=1), types)), found.type_names, chances)


@kernel
def _mention_keys(
    codes: np.ndarray, starts: np.ndarray, ends: np.ndarray, texts: np.ndarray, table: np.ndarray
) -> np.ndarray:
    """A key for each mention's text and folded name, and then one for each mention's text and last word."""
    keys = np.empty(2 * len(starts), np.int64)
    for mention in range(len(starts)):
        name = last_word = empty = mix(np.int64(EMPTY_STRING), texts[mention] << 32)
        for position in range(starts[mention], ends[mention]):
            entry = np.int64(table[codes[position]])
            if entry >> KIND_SHIFT == SPACE:
                last_word = empty
            else:
                name, last_word = mix(name, entry & CODE_MASK), mix(last_word, entry & CODE_MASK)
        keys[mention], keys[len(starts) + mention] = name, last_word
    return keys


@kernel
def _vote(
    chances: np.ndarray, names: np.ndarray, last_words: np.ndarray, same: float, last: float, sharp: float
) -> np.ndarray:
    """Each mention's chance of being an entity stays its own. The votes divide it among the types."""
    n_keys = max(names.max(), last_words.max()) + 1
    as_name, as_last_word = np.zeros((2, n_keys, chances.shape[1]), np.float32)
    n_voters = np.zeros(n_keys, np.int64)
    for mention in range(len(chances)):
        name, last_word = names[mention], last_words[mention]
        n_voters[last_word] += 1
        for type_ in range(chances.shape[1]):
            as_name[name, type_] += chances[mention, type_]
            as_last_word[last_word, type_] += chances[mention, type_] * (last_word != name)
    shared, votes = chances.copy(), np.empty(chances.shape[1], np.float32)
    for mention in range(len(chances)):
        name, last_word = names[mention], last_words[mention]
        if n_voters[last_word] == 1:
            continue
        related = as_last_word[name] if name == last_word else as_name[last_word]
        for type_ in range(chances.shape[1]):
            own = chances[mention, type_]
            votes[type_] = (own + same * max(as_name[name, type_] - own, 0) + last * related[type_]) ** sharp
        shared[mention] = votes * np.float32(min(chances[mention].sum(), 1) / max(votes.sum(), 1e-30))
    return shared
