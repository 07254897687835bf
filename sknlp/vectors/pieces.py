"""Cutting words into a hub model's pieces, longest first, without its tokenizer.

This is WordPiece's own rule. For BPE and SentencePiece vocabularies it may choose other pieces than the
tokenizer would; a network trained on the vectors sees the same cut every time. The tokenizer itself costs
more for each new word than the rest of prediction does.

Vocabularies mark in different ways whether a piece opens a word. Here every such piece has a space before it.
"""

import json
from itertools import chain
from typing import TYPE_CHECKING

import numpy as np

from sknlp.base.kernel import kernel
from sknlp.numeric.hashing import EMPTY_STRING, mix, slot_of
from sknlp.text.folding import CODE_MASK, HAN, KIND_SHIFT, LOWER, UPPER, character_table, fold, fold_codes
from sknlp.text.strings import Strings

if TYPE_CHECKING:
    from tokenizers import Tokenizer

# Characters from here on, such as emoji, are never respelled.
N_RESPELLED = 0x10000
_SURROGATES = range(0xD800, 0xE000)
_LONGEST_PIECE = 24
_SPACE = ord(" ")
_NO_PIECE = -1


def read_vocabulary(tokenizer: "Tokenizer", n_rows: int) -> tuple[dict[str, int], np.ndarray, bool]:
    """Each piece's row in the embedding table, the `_replacements`, and whether the tokenizer is WordPiece.

    Only pieces that are text count: neither special, nor blank, nor only some of a character's bytes.
    """
    from tokenizers.decoders import ByteLevel

    description = json.loads(tokenizer.to_str())
    inner_mark, end_mark = map(description["model"].get, ("continuing_subword_prefix", "end_of_word_suffix"))
    is_byte_level = '"ByteLevel"' in json.dumps(description["pre_tokenizer"])
    special = {token["id"] for token in description["added_tokens"] if token["special"]}

    def as_text(piece: str) -> str:
        if inner_mark:
            return piece.removeprefix(inner_mark) if piece.startswith(inner_mark) else " " + piece
        text = ByteLevel().decode([piece]) if is_byte_level else piece.replace("▁", " ")
        # Where the ends of words are marked instead, the whole words are among the marked pieces.
        return " " + text.removesuffix(end_mark) if end_mark and text.endswith(end_mark) else text

    rows: dict[str, int] = {}
    for piece, row in sorted(tokenizer.get_vocab().items(), key=lambda item: item[1]):
        text = as_text(piece)
        if row < n_rows and row not in special and text.strip() and "\ufffd" not in text:
            rows.setdefault(text, row)
    return rows, _replacements(tokenizer, set("".join(rows))), bool(inner_mark)


def _replacements(tokenizer: "Tokenizer", known: set[str]) -> np.ndarray:
    """Pairs of a character and the `known` one that the tokenizer normalises it to, or else that it folds to."""
    normalize = tokenizer.normalizer.normalize_str if tokenizer.normalizer else str
    pairs = []
    for character in map(chr, chain(range(_SURROGATES.start), range(_SURROGATES.stop, N_RESPELLED))):
        forms = normalize(character).strip(" ▁"), fold(character)
        form = next((form for form in forms if form in known), character)
        if form != character:
            pairs.append((ord(character), ord(form)))
    return np.array(pairs, np.uint32).reshape(-1, 2)


def spelling_tables(replacements: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each character the one that stands for it in the pieces; and the same with capitals in lower case."""
    as_written = np.arange(N_RESPELLED, dtype=np.uint32)
    as_written[replacements[:, 0]] = replacements[:, 1]
    is_capital = character_table()[:N_RESPELLED] >> KIND_SHIFT == UPPER
    folded = fold_codes(np.arange(N_RESPELLED)) % N_RESPELLED
    return as_written, np.where(is_capital, as_written[folded], as_written)


@kernel
def cut(
    words: Strings,
    index: np.ndarray,
    as_written: np.ndarray,
    lower_case: np.ndarray,
    splits_symbols: bool,
    keeps_whole: bool,
    table: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """The rows of each word's pieces, flat, and each word's bounds among them.

    `index` gives one more than each piece's row. A word in capitals is cut in title case if that takes fewer pieces.
    With `splits_symbols`, a new word opens at and after each symbol or Chinese character. With `keeps_whole`, a
    word that is a piece is not cut, even if that piece opens no word.
    """
    codes, starts, ends = words
    sizes = ends - starts
    longest = sizes.max() if len(sizes) else 0
    rows, bounds = np.empty(sizes.sum(), np.int64), np.zeros(len(starts) + 1, np.int64)
    spelled, opens = np.empty(longest, np.uint32), np.empty(longest, np.bool_)
    title_rows = np.empty(longest, np.int64)

    for word in range(len(starts)):
        start, size, first = starts[word], sizes[word], bounds[word]
        _respell(codes, start, 0, size, as_written, spelled)
        whole = _whole_piece(spelled, size, index, keeps_whole)
        if whole != _NO_PIECE:
            rows[first], bounds[word + 1] = whole, first + 1
            continue

        _mark_openings(codes, start, size, splits_symbols, table, opens)
        count = _cut_word(spelled, size, opens, index, rows, first)
        if count > 1 and _is_in_capitals(codes, start, size, table):
            _respell(codes, start, 1, size, lower_case, spelled)
            title_count = _cut_word(spelled, size, opens, index, title_rows, 0)
            if title_count < count:
                count = title_count
                rows[first : first + count] = title_rows[:count]
        bounds[word + 1] = first + count
    return rows[: bounds[-1]], bounds


@kernel
def _respell(codes: np.ndarray, start: int, skip: int, size: int, spelling: np.ndarray, spelled: np.ndarray) -> None:
    """Write the word at `start` into `spelled`, except for its first `skip` characters."""
    for position in range(skip, size):
        code = codes[start + position]
        spelled[position] = spelling[code] if code < N_RESPELLED else code


@kernel
def _is_in_capitals(codes: np.ndarray, start: int, size: int, table: np.ndarray) -> bool:
    second, last = table[codes[start + 1]] >> KIND_SHIFT, table[codes[start + size - 1]] >> KIND_SHIFT
    return last == UPPER and second != LOWER


@kernel
def _mark_openings(
    codes: np.ndarray, start: int, size: int, splits_symbols: bool, table: np.ndarray, opens: np.ndarray
) -> None:
    """Mark where the tokenizer would see a word open, within one of ours such as `ice cream` or `a-la`."""
    before = _SPACE
    for position in range(size):
        here = table[codes[start + position]]
        # The kinds up to HAN are symbols, spaces and Chinese characters.
        is_split = splits_symbols and min(here >> KIND_SHIFT, before >> KIND_SHIFT) <= HAN
        opens[position] = is_split or before & CODE_MASK == _SPACE
        before = here


@kernel
def _first_key(opens_word: bool) -> int:
    return mix(EMPTY_STRING, _SPACE) if opens_word else EMPTY_STRING


@kernel
def _row_of(index: np.ndarray, key: int) -> int:
    return index[slot_of(index, key), 1] - 1


@kernel
def _whole_piece(spelled: np.ndarray, size: int, index: np.ndarray, of_any_kind: bool) -> int:
    """The row of the opening piece that is the whole word, as most words are; or of any such piece."""
    opening_key, inner_key = _first_key(True), _first_key(False)
    for position in range(size):
        opening_key, inner_key = mix(opening_key, spelled[position]), mix(inner_key, spelled[position])
    opening = _row_of(index, opening_key)
    if of_any_kind:
        return opening if opening != _NO_PIECE else _row_of(index, inner_key)
    return opening if size <= _LONGEST_PIECE else _NO_PIECE


@kernel
def _cut_word(
    spelled: np.ndarray, size: int, opens: np.ndarray, index: np.ndarray, rows: np.ndarray, first: int
) -> int:
    """Write the word's pieces to `rows` from `first` on, and count them. A character that starts none is skipped."""
    position = count = 0
    while position < size:
        # The piece of the kind that belongs here, or failing that one of the other kind.
        for opens_word in (opens[position], not opens[position]):
            key, row, end = _first_key(opens_word), _NO_PIECE, position + 1
            for last in range(position, min(size, position + _LONGEST_PIECE)):
                key = mix(key, spelled[last])
                longer = _row_of(index, key)
                if longer != _NO_PIECE:
                    row, end = longer, last + 1
            if row != _NO_PIECE:
                rows[first + count] = row
                count += 1
                break
        position = end
    return count
