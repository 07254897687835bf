"""What entities of each type were seen to hold, beyond words. A type that never held such a thing is not given one."""

from typing import Any, NamedTuple

import numpy as np

from sknlp.base.kernel import kernel
from sknlp.entities.spans import NO_TYPE, Found, Spans
from sknlp.numeric.ragged import expand
from sknlp.text.cutting import find_addresses
from sknlp.text.folding import KIND_SHIFT, SYMBOL, character_table, decode, fold, fold_codes
from sknlp.text.strings import Strings


class Habits(NamedTuple):
    """Saved taggers hold these fields."""

    # For each type, the symbols in its entities' first tokens, and those in their last. None stands for any.
    edge_symbols: dict[str, list[str]] | None
    in_addresses: list[str]  # the types that are, hold or lie in URLs and e-mail addresses

    @classmethod
    def of(cls, words: Strings, token_words: np.ndarray, spans: Spans, type_names: Any) -> "Habits":
        edge_symbols, in_addresses = {}, []
        for number, name in enumerate(type_names):
            firsts, ends, _ = spans.take(spans.types == number)
            positions, bounds = expand(firsts, ends)
            tokens = words.take(token_words[positions]).packed()
            edges = np.append(tokens.starts, len(tokens.codes))[bounds]
            edge_symbols[name] = [
                _symbols(words.take(token_words[outer]).packed().codes) for outer in (firsts, ends - 1)
            ]
            written = decode(np.insert(tokens.codes, edges, ord("\n"))).split("\n")
            in_addresses += [name] * bool(find_addresses(written, np.zeros(len(written), np.int64)).size)
        return cls(edge_symbols, in_addresses)

    def trimmed(self, found: Found, tokens: Strings) -> Found:
        """Spans of tokens, less the symbols at their edges that their type never had there. Near misses have none."""
        (codes, starts, ends), table = tokens, character_table()
        if self.edge_symbols is None:
            return found
        firsts, lasts, types = found.spans
        suspects = _touch_symbols(tokens, firsts, lasts, table).nonzero()[0]
        if not len(suspects):
            return found

        def is_stray(token: int, allowed: str) -> bool:
            text = fold(decode(codes[starts[token] : ends[token]]))
            return bool(text) and not any(map(str.isalnum, text)) and set(text).isdisjoint(allowed)

        for span in suspects.tolist():
            opening, closing = ("", "") if types[span] == NO_TYPE else self.edge_symbols[found.type_names[types[span]]]
            while firsts[span] < lasts[span] and is_stray(firsts[span], opening):
                firsts[span] += 1
            while firsts[span] < lasts[span] and is_stray(lasts[span] - 1, closing):
                lasts[span] -= 1
        return found.take(firsts < lasts)


def _symbols(codes: np.ndarray) -> str:
    return decode(np.unique(fold_codes(codes[character_table()[codes] >> KIND_SHIFT == SYMBOL])))


@kernel
def _touch_symbols(tokens: Strings, firsts: np.ndarray, ends: np.ndarray, table: np.ndarray) -> np.ndarray:
    """For each range of tokens, whether its first or its last starts with a symbol."""
    touches = np.zeros(len(firsts), np.bool_)
    for span in range(len(firsts)):
        for token in firsts[span], ends[span] - 1:
            touches[span] |= table[tokens.codes[tokens.starts[token]]] >> KIND_SHIFT == SYMBOL
    return touches
