"""Folding of script, width and case.

Every character folds to exactly one character, so an offset means the same before and after.
"""

import unicodedata
from importlib.metadata import version
from itertools import chain

import numpy as np

from sknlp.base.kernel import kernel
from sknlp.base.stored import stored

# A table entry holds the folded character in its low bits and the character's kind above them.
KIND_SHIFT = 24
CODE_MASK = (1 << KIND_SHIFT) - 1
SYMBOL, SPACE, HAN, MARK, DIGIT, LOWER, UPPER = range(7)

_HAN_BLOCKS = (range(0x3400, 0x4DC0), range(0x4E00, 0xA000), range(0xF900, 0xFB00), range(0x20000, 0x32400))
_OTHER_BLOCKS = (range(0x3400), range(0xA000, 0xD800), range(0xFB00, 0x1F300), range(0xE0000, 0xE01F0))
# Where properties differ from one character to the next.
_VARIED_BLOCKS = (range(0x3400), range(0xA000, 0xD800), range(0xF900, 0x20000), range(0xE0000, 0xE1000))
_KINDS = {
    **dict.fromkeys(("Zs", "Zl", "Zp", "Cc", "Cf"), SPACE),
    **dict.fromkeys(("Mn", "Mc", "Me"), MARK),
    **dict.fromkeys(("Ll", "Lm", "Lo"), LOWER),
    **dict.fromkeys(("Lu", "Lt"), UPPER),
    "Nd": DIGIT,
}


def encode(text: str) -> np.ndarray:
    """The code points of `text`, lone surrogates included."""
    return np.frombuffer(bytearray(text, "utf-32-le", "surrogatepass"), np.uint32)


def decode(codes: np.ndarray) -> str:
    return str(codes.data, "utf-32-le", "surrogatepass")


@stored(lambda: f"{unicodedata.unidata_version} {version('opencc')}")
def character_table() -> np.ndarray:
    """The folded form and the kind of every code point."""
    import opencc

    table = np.arange(0x110000, dtype=np.uint32)
    # rjieba refuses lone surrogates.
    table[0xD800:0xE000] = 0xFFFD
    converter = opencc.OpenCC("t2s")
    for block in _HAN_BLOCKS:
        # A line each, so that no phrase rule applies. Twice, since some results convert again.
        lines = np.full((len(block), 2), ord("\n"), np.uint32)
        lines[:, 0] = table[block.start : block.stop]
        simplified = encode(converter.convert(converter.convert(decode(lines.ravel()))))
        table[block.start : block.stop] = simplified[::2] | HAN << KIND_SHIFT
    for code in chain(*_OTHER_BLOCKS):
        character = chr(code)
        if unicodedata.category(character) == "Cn":
            continue
        plain = unicodedata.normalize("NFKC", character)
        plain = plain if len(plain) == 1 else character
        if table[ord(plain)] >> KIND_SHIFT == HAN:
            table[code] = table[ord(plain)]
        else:
            kind = _KINDS.get(unicodedata.category(plain), SYMBOL)
            table[code] = ord(plain.lower()[0]) | kind << KIND_SHIFT
    table[ord("’")] = ord("'")
    table[ord("〇")] = ord("〇") | HAN << KIND_SHIFT
    return table


def fold_codes(codes: np.ndarray) -> np.ndarray:
    return character_table()[codes] & CODE_MASK


def fold(text: str) -> str:
    """`text` in Simplified script, half width and lower case."""
    return decode(fold_codes(encode(text)))


@kernel
def has_han(codes: np.ndarray, table: np.ndarray) -> bool:
    found = False
    for code in codes:
        found |= table[code] >> KIND_SHIFT == HAN
    return found


def is_punctuation(codes: np.ndarray) -> np.ndarray:
    """Whether each is a symbol of Western or Chinese punctuation. Emoji and stars are not."""
    entries = character_table()[codes]
    folded = entries & CODE_MASK
    return (entries >> KIND_SHIFT == SYMBOL) & ((folded < 0x2070) | ((folded >= 0x3000) & (folded < 0x3040)))


def characters_with(properties: str, among: np.ndarray | None = None) -> np.ndarray:
    """The code points in a class of the `regex` package, such as `\\p{Thai}`."""
    import regex

    if among is None:
        among = np.concatenate([np.arange(block.start, block.stop, dtype=np.uint32) for block in _VARIED_BLOCKS])
    return encode("".join(regex.findall(f"{properties}+", decode(among), regex.VERSION1)))
