"""Refinements of `scan`'s pieces for finding entities: addresses, initials, and where letters meet digits."""

import re
from collections.abc import Sequence

import numpy as np

from sknlp.base.kernel import kernel
from sknlp.numeric.ragged import expand
from sknlp.text.folding import DIGIT, KIND_SHIFT, LOWER, UPPER, character_table
from sknlp.text.strings import Strings

_PERIOD = ord(".")
_HOST = r"[a-z0-9-]{1,63}(?:\.[a-z0-9-]{1,63}){1,9}"
# An address does not end in the punctuation of its sentence.
_PATH = r"[!#-;=?-~]*[a-z0-9/=_#%-]"
_ADDRESS = re.compile(
    rf"(?<![a-z0-9_.+-])(?:[a-z]{{2,8}}://{_PATH}|www\.{_PATH}|[a-z0-9_.+-]{{1,64}}@{_HOST}"
    rf"|[a-z0-9.-]{{1,200}}\.(?:com|org|net|edu|gov|io|cn|uk)/(?:{_PATH})?)",
    re.IGNORECASE | re.ASCII,
)
_SIGN_OF_ADDRESS = re.compile(r"@|://|www\.|WWW\.|\.[a-z][a-z][a-z]?/")


def find_addresses(texts: Sequence[str], offsets: np.ndarray) -> np.ndarray:
    """The starts and ends, as two rows, of the URLs and e-mail addresses in texts that start at `offsets`."""
    suspects = [row for row, text in enumerate(texts) if "@" in text or "/" in text or "ww." in text or "WW." in text]
    ranges = [
        (offsets[row] + match.start(), offsets[row] + match.end())
        for row in suspects
        if _SIGN_OF_ADDRESS.search(texts[row])
        for match in _ADDRESS.finditer(texts[row])
    ]
    return np.array(ranges, np.int64).reshape(-1, 2).T


def keep_whole(joins: np.ndarray, pieces: Strings, starts: np.ndarray, ends: np.ndarray) -> None:
    """Make the pieces in each range of characters one token."""
    firsts, lasts = pieces.ends.searchsorted(starts, "right"), pieces.starts.searchsorted(ends, "left")
    joins[expand(firsts + 1, lasts)[0]] = True
    joins[firsts] = joins[lasts[lasts < len(joins)]] = False


def initial_joins(pieces: Strings, bounds: np.ndarray) -> np.ndarray:
    """For each piece, whether it is the period of an initial that a word follows, as in `Dana Q. Reyes`."""
    return _initial_joins(*pieces, bounds, character_table())


@kernel
def _initial_joins(
    codes: np.ndarray, starts: np.ndarray, ends: np.ndarray, bounds: np.ndarray, table: np.ndarray
) -> np.ndarray:
    joins = np.zeros(len(starts), np.bool_)
    for text in range(len(bounds) - 1):
        for period in range(bounds[text] + 1, bounds[text + 1] - 1):
            letter = starts[period] - 1
            if codes[starts[period]] == _PERIOD and starts[period - 1] == letter:
                stands_alone = letter == 0 or table[codes[letter - 1]] >> KIND_SHIFT < DIGIT
                kind, following = table[codes[letter]] >> KIND_SHIFT, table[codes[starts[period + 1]]] >> KIND_SHIFT
                joins[period] = stands_alone and following >= LOWER and (kind == UPPER or kind == following == LOWER)
    return joins


def middle_initials(tokens: Strings, bounds: np.ndarray) -> np.ndarray:
    """The tokens that are initials between two words with capitals."""
    return _middle_initials(*tokens, bounds, character_table()).nonzero()[0]


@kernel
def _middle_initials(
    codes: np.ndarray, starts: np.ndarray, ends: np.ndarray, bounds: np.ndarray, table: np.ndarray
) -> np.ndarray:
    is_middle = np.zeros(len(starts), np.bool_)
    for text in range(len(bounds) - 1):
        for token in range(bounds[text] + 1, bounds[text + 1] - 1):
            if ends[token] - starts[token] == 2 and codes[ends[token] - 1] == _PERIOD:
                is_middle[token] = True
                for other in range(token - 1, token + 2):
                    is_middle[token] &= table[codes[starts[other]]] >> KIND_SHIFT == UPPER
    return is_middle


def split_at_digits(pieces: Strings, bounds: np.ndarray) -> tuple[Strings, np.ndarray]:
    """The pieces cut again wherever a letter meets a digit, with the texts' new bounds."""
    starts, ends, firsts = _split_at_digits(*pieces, character_table())
    return Strings(pieces.codes, starts, ends), firsts[bounds]


@kernel
def _split_at_digits(
    codes: np.ndarray, starts: np.ndarray, ends: np.ndarray, table: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    new_starts, new_ends = np.empty(len(codes), np.int64), np.empty(len(codes), np.int64)
    firsts, count = np.empty(len(starts) + 1, np.int64), 0
    for piece in range(len(starts)):
        firsts[piece], new_starts[count] = count, starts[piece]
        before = table[codes[starts[piece]]] >> KIND_SHIFT
        for position in range(starts[piece] + 1, ends[piece]):
            kind = table[codes[np.uint64(position)]] >> KIND_SHIFT
            if (kind == DIGIT) != (before == DIGIT) and min(kind, before) >= DIGIT:
                new_ends[count] = new_starts[count + 1] = position
                count += 1
            before = kind
        new_ends[count] = ends[piece]
        count += 1
    firsts[-1] = count
    return new_starts[:count], new_ends[:count], firsts
