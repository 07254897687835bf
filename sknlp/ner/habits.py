"""What entities of each type were seen to hold, beyond words. A type that never held such a thing is not given one."""

from functools import lru_cache
from typing import Any

import numpy as np

from sknlp.base.kernel import kernel
from sknlp.entities.spans import Found, Targets
from sknlp.numeric.ragged import expand
from sknlp.text.folding import CODE_MASK, KIND_SHIFT, SYMBOL, character_table, decode, fold_codes
from sknlp.text.reading import find_addresses
from sknlp.text.strings import Strings


def habits_of(words: Strings, token_words: np.ndarray, targets: Targets) -> dict[str, Any]:
    """What a tagger saves as `habits_`.

    `edge_symbols` has, for each type, the symbols in its entities' first tokens, and those in their last.
    `in_addresses` has the types that are, hold or lie in URLs and e-mail addresses.
    """
    edge_symbols, in_addresses = {}, []
    for number, name in enumerate(targets.type_names):
        firsts, ends, _ = targets.spans.take(targets.spans.types == number)
        edge_symbols[name] = [_symbols(words.take(token_words[outer])) for outer in (firsts, ends - 1)]
        positions, bounds = expand(firsts, ends)
        tokens = words.take(token_words[positions]).packed()
        edges = np.append(tokens.starts, len(tokens.codes))[bounds]
        written = decode(np.insert(tokens.codes, edges, ord("\n"))).split("\n")
        if find_addresses(written, np.zeros(len(written), np.int64)).size:
            in_addresses.append(name)
    return {"edge_symbols": edge_symbols, "in_addresses": in_addresses}


def trimmed(found: Found, tokens: Strings, edge_symbols: dict[str, list[str]] | None) -> Found:
    """Spans of tokens, less the symbols at their edges that their type never had there. None allows any."""
    if edge_symbols is None:
        return found
    allowed = _as_table(tuple(symbols for name in found.type_names for symbols in edge_symbols[name]))
    n_emptied = _trim(tokens, *found.spans, allowed, character_table())
    return found.take(found.spans.starts < found.spans.ends) if n_emptied else found


@lru_cache
def _as_table(rows: tuple[str, ...]) -> np.ndarray:
    """Code points padded with -1, and then two empty rows, which the type of a near miss picks from the end."""
    table = np.full((len(rows) + 2, max(map(len, rows), default=0)), -1, np.int64)
    for row, symbols in zip(table, rows, strict=False):
        row[: len(symbols)] = list(map(ord, symbols))
    return table


def _symbols(tokens: Strings) -> str:
    codes = tokens.packed().codes
    return decode(np.unique(fold_codes(codes[character_table()[codes] >> KIND_SHIFT == SYMBOL])))


@kernel
def _trim(
    tokens: Strings, firsts: np.ndarray, ends: np.ndarray, types: np.ndarray, allowed: np.ndarray, table: np.ndarray
) -> int:
    """Move the edges of spans in place, and count those of which nothing is left."""
    n_emptied = 0
    for span in range(len(firsts)):
        opening = 2 * np.int64(types[span])
        while firsts[span] < ends[span] and _is_stray(tokens, firsts[span], allowed, opening, table):
            firsts[span] += 1
        while firsts[span] < ends[span] and _is_stray(tokens, ends[span] - 1, allowed, opening + 1, table):
            ends[span] -= 1
        n_emptied += firsts[span] == ends[span]
    return n_emptied


@kernel
def _is_stray(tokens: Strings, token: int, allowed: np.ndarray, row: int, table: np.ndarray) -> bool:
    """Whether a token is nothing but symbols, of which none is in that row of `allowed`."""
    for position in range(tokens.starts[token], tokens.ends[token]):
        entry = np.int64(table[tokens.codes[position]])
        if entry >> KIND_SHIFT != SYMBOL:
            return False
        for column in range(allowed.shape[1]):
            if allowed[row, column] == entry & CODE_MASK:
                return False
    return tokens.starts[token] < tokens.ends[token]
