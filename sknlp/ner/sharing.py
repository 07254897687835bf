"""Evidence shared between the mentions of a name in one text."""

import numpy as np

from sknlp.base.kernel import kernel
from sknlp.entities.spans import NO_TYPE, Found, Spans
from sknlp.numeric.hashing import EMPTY_STRING, factorize, mix
from sknlp.numeric.ragged import largest
from sknlp.text.documents import Source
from sknlp.text.folding import CODE_MASK, HAN, KIND_SHIFT, LOWER, SPACE, character_table

# A mention's keys: its whole name, and the first and last words of that.
_NAME, _FIRST_WORD, _LAST_WORD = range(3)
# `Ana Silva` says this much more about `Silva` than another `Silva` does.
_FROM_FULL_NAME = 2.0
# A type's odds are multiplied by the square of its votes plus this.
_VOTES_FOR_ALL = 0.3
# A near miss has its odds of being an entity multiplied by this, if one sure mention votes for it.
_REPEAT_ODDS = 20.0


def share_evidence(found: Found, source: Source) -> Found:
    """Let the other mentions of each name vote on its type, and on whether a near miss is an entity after all."""
    starts, ends, types = found.spans
    if len(found) < 2:
        return found.take(types != NO_TYPE)
    texts = source.offsets.searchsorted(starts, "right")
    keys = factorize(_mention_keys(source.codes, starts, ends, texts, character_table()))[0].reshape(-1, 3)
    chances, types = _vote(found.chances, starts, ends, types, keys)
    return Found(Spans(starts, ends, types), found.type_names, chances).take(types != NO_TYPE)


@kernel
def _mention_keys(
    codes: np.ndarray, starts: np.ndarray, ends: np.ndarray, texts: np.ndarray, table: np.ndarray
) -> np.ndarray:
    """Each mention's three keys, flat. They are folded, and differ from text to text."""
    keys = np.zeros((len(starts), 3), np.int64)
    for mention in range(len(starts)):
        name = word = empty = mix(np.int64(EMPTY_STRING), texts[mention] << 32)
        first_word = n_letters = 0
        for position in range(starts[mention], ends[mention]):
            entry = np.int64(table[codes[position]])
            n_letters += 1 if entry >> KIND_SHIFT == HAN or entry >> KIND_SHIFT >= LOWER else 0
            if entry >> KIND_SHIFT == SPACE:
                first_word, word = first_word or word, empty
            else:
                name, word = mix(name, entry & CODE_MASK), mix(word, entry & CODE_MASK)
        # Only names are shared, so a mention without a letter gets keys of its own.
        if not n_letters:
            name = word = first_word = mix(empty, -1 - mention)
        keys[mention, _NAME], keys[mention, _FIRST_WORD], keys[mention, _LAST_WORD] = name, first_word or word, word
    return keys.ravel()


@kernel
def _vote(
    chances: np.ndarray, starts: np.ndarray, ends: np.ndarray, types: np.ndarray, keys: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    n_types = chances.shape[1]
    shape = largest(keys.reshape(-1)) + 1, n_types
    for_name, for_word = np.zeros(shape, np.float32), np.zeros(shape, np.float32)
    for mention in range(len(chances)):
        if types[mention] == NO_TYPE:
            continue
        name, first_word, last_word = keys[mention, _NAME], keys[mention, _FIRST_WORD], keys[mention, _LAST_WORD]
        for type_ in range(n_types):
            for_name[name, type_] += chances[mention, type_]
            if last_word != name:
                for_word[first_word, type_] += chances[mention, type_]
                for_word[last_word, type_] += _FROM_FULL_NAME * chances[mention, type_]

    shared, new_types, odds = chances.copy(), types.copy(), np.empty(n_types)
    for mention in range(len(chances)):
        name, last_word, is_near_miss = keys[mention, _NAME], keys[mention, _LAST_WORD], types[mention] == NO_TYPE
        chance = most_votes = all_odds = 0.0
        likeliest = 0
        for type_ in range(n_types):
            own = chances[mention, type_]
            votes = for_name[name, type_] - (0 if is_near_miss else own)
            votes += for_word[name, type_] if last_word == name else for_name[last_word, type_]
            odds[type_], chance, most_votes = own * (_VOTES_FOR_ALL + votes) ** 2, chance + own, max(most_votes, votes)
            all_odds, likeliest = all_odds + odds[type_], type_ if odds[type_] > odds[likeliest] else likeliest
        if most_votes <= 0 or chance <= 0 or _shares_its_range(starts, ends, mention):
            continue
        if is_near_miss:
            raised = chance * (1 + _REPEAT_ODDS * min(most_votes, 1) ** 2)
            chance = raised / (raised + 1 - chance)
        scale = min(chance, 1) / all_odds
        for type_ in range(n_types):
            shared[mention, type_] = odds[type_] * scale
        if not is_near_miss or odds[likeliest] * scale > 0.5:
            new_types[mention] = likeliest
    return shared, new_types


@kernel
def _shares_its_range(starts: np.ndarray, ends: np.ndarray, mention: int) -> bool:
    """One range may hold entities of two types, which must not become one."""
    for other in mention - 1, mention + 1:
        if 0 <= other < len(starts) and starts[other] == starts[mention] and ends[other] == ends[mention]:
            return True
    return False
