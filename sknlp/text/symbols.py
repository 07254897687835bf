"""What a tagger reads in place of a symbol that it never saw, which is no evidence of a name."""

from collections.abc import Callable

import numpy as np

from sknlp.base.kernel import kernel
from sknlp.text.folding import KIND_SHIFT, SYMBOL, character_table, characters_with, decode, fold_codes
from sknlp.text.gaps import NOTHING, WIDE_SPACE
from sknlp.text.strings import Strings

# Emoji and other ornaments. Arrows and the lines of boxes part things instead.
_PICTURES = r"[[\p{Extended_Pictographic}\p{Emoji_Modifier}\p{So}]--[\p{Block=Arrows}\p{Block=Box_Drawing}]]"
# For each kind of mark, those that may stand for it. The first that the tagger knows does.
_KINDS = {
    r"\p{Sc}": "$¥€£",
    r"\p{Pd}": "-—",
    r"\p{Ps}": '(“"',
    r"\p{Pe}": ')”"',
    r"[\p{Pi}„]": '"“',
    r"\p{Pf}": '"”',
    "[、…]": ",",
}
_SELECTORS = tuple(map(ord, "\ufe0e\ufe0f"))
_FULL_STOP, _BAR, _SEMICOLON, _FIRST_BEYOND_ASCII = *map(ord, "。|;"), 0x80
_N_CODES = 0x20000


def stand_in_table(is_known: Callable[[Strings], np.ndarray]) -> np.ndarray:
    """For each code point, what is read in its place: a mark of its kind, nothing for an emoji, or else a pause.

    ASCII stays, since addresses and codes are made of it; but for the bar, which parts fields.
    """
    table = np.arange(_N_CODES, dtype=np.uint32)
    symbols = table[character_table()[:_N_CODES] >> KIND_SHIFT == SYMBOL]
    # An emoji may have been seen with its selector.
    codes, starts = np.insert(symbols, np.arange(len(symbols)) + 1, _SELECTORS[1]), 2 * np.arange(len(symbols))
    known = is_known(Strings(codes, starts, starts + 1)) | is_known(Strings(codes, starts, starts + 2))
    folded, known_marks = fold_codes(symbols), set(decode(symbols[known]))
    unknown = symbols[~known & (folded >= _FIRST_BEYOND_ASCII) & (folded != _FULL_STOP)]
    table[unknown], table[symbols[~known & (folded == _BAR)]] = WIDE_SPACE, ord("\t")
    for kind, marks in _KINDS.items():
        if mark := next(filter(known_marks.__contains__, marks), None):
            table[characters_with(kind, among=unknown)] = ord(mark)
    # In a list, a semicolon is a comma, and few taggers have seen enough of them to know that.
    table[symbols[folded == _SEMICOLON]] = ord(",") if "," in known_marks else _SEMICOLON
    table[characters_with(_PICTURES, among=unknown)] = NOTHING
    return table


@kernel
def with_stand_ins(codes: np.ndarray, table: np.ndarray) -> np.ndarray:
    read = codes.copy()
    for position in range(len(codes)):
        code = codes[position]
        if code < len(table):
            is_orphan = code in _SELECTORS and position > 0 and read[position - 1] == NOTHING
            read[position] = NOTHING if is_orphan else table[code]
    return read
