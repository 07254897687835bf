"""Cutting words into a hub model's pieces, longest first, without its tokenizer.

This is WordPiece's own rule. For BPE and SentencePiece vocabularies it may choose other pieces than the
tokenizer would; a network trained on the vectors sees the same cut every time. The tokenizer itself costs
more for each new word than the rest of prediction does.
"""

import json
from typing import Any

import numpy as np

from sknlp.base.kernel import kernel
from sknlp.numeric.hashing import EMPTY_STRING, mix, slot_of
from sknlp.text.folding import CODE_MASK, HAN, KIND_SHIFT, LOWER, UPPER, character_table, fold_codes

_LONGEST_PIECE = 24
_SPACE = 32


def read_vocabulary(tokenizer: Any, size: int) -> tuple[dict[str, int], np.ndarray, bool]:
    """The pieces' rows, with a space before those that start a word; the characters that the tokenizer
    replaces, as pairs; and whether symbols and Chinese characters start words, as in WordPiece."""
    from tokenizers.decoders import ByteLevel

    description = json.loads(tokenizer.to_str())
    inner_mark = description["model"].get("continuing_subword_prefix")
    is_byte_level = '"ByteLevel"' in json.dumps(description["pre_tokenizer"])
    special = {token["id"] for token in description["added_tokens"] if token["special"]}
    rows: dict[str, int] = {}
    for piece, row in sorted(tokenizer.get_vocab().items(), key=lambda item: item[1]):
        if inner_mark:
            text = piece.removeprefix(inner_mark) if piece.startswith(inner_mark) else " " + piece
        else:
            text = ByteLevel().decode([piece]) if is_byte_level else piece.replace("▁", " ")
        if row < size and row not in special and text.strip() and "\ufffd" not in text:
            rows.setdefault(text, row)

    normalize = tokenizer.normalizer.normalize_str if tokenizer.normalizer else str
    known = set("".join(rows))
    pairs = []
    for code in (*range(0xD800), *range(0xE000, 0x10000)):
        # A character that no piece holds is tried in its folded form.
        forms = normalize(chr(code)).strip(" ▁"), chr(character_table()[code] & CODE_MASK)
        form = next((form for form in forms if form in known), chr(code))
        if form != chr(code):
            pairs.append((code, ord(form)))
    return rows, np.array(pairs, np.uint32).reshape(-1, 2), bool(inner_mark)


def spelling_table(pairs: np.ndarray) -> np.ndarray:
    """The character that stands for each one: as written (row 0), and in lower case (row 1)."""
    table = np.arange(0x10000, dtype=np.uint32)
    table[pairs[:, 0]] = pairs[:, 1]
    is_upper = character_table()[:0x10000] >> KIND_SHIFT == UPPER
    return np.stack([table, np.where(is_upper, table[fold_codes(np.arange(0x10000)) & 0xFFFF], table)])


@kernel
def cut(
    codes: np.ndarray,
    starts: np.ndarray,
    ends: np.ndarray,
    index: np.ndarray,
    spelling: np.ndarray,
    splits_symbols: bool,
    table: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """The rows of each word's pieces, flat, and their bounds. Capitals take title case if that is shorter."""
    rows, bounds = np.empty(2 * (ends - starts).sum(), np.int64), np.zeros(len(starts) + 1, np.int64)
    for word in range(len(starts)):
        start, end, first = starts[word], ends[word], bounds[word]
        count = best = 0
        for recased in range(2):
            position, count = start, first + best
            while position < end:
                kind, before = table[codes[position]] >> KIND_SHIFT, table[codes[max(position - 1, start)]]
                opens = position == start or before & CODE_MASK == _SPACE
                opens |= splits_symbols and min(kind, before >> KIND_SHIFT) <= HAN
                row, stop = 0, position + 1
                for with_space in (opens, not opens):
                    key = mix(EMPTY_STRING, _SPACE) if with_space else np.int64(EMPTY_STRING)
                    for last in range(position, min(end, position + _LONGEST_PIECE)):
                        code = codes[last]
                        key = mix(key, spelling[recased * (last > start), code] if code < 0x10000 else code)
                        found = index[slot_of(index, key), 1]
                        if found:
                            row, stop = found, last + 1
                    if row:
                        rows[count] = row - 1
                        count += 1
                        break
                position = stop
            if not recased:
                best = count - first
                last_kind = table[codes[end - 1]] >> KIND_SHIFT if best > 1 else LOWER
                if last_kind != UPPER or table[codes[start + 1]] >> KIND_SHIFT == LOWER:
                    break
            elif count - first - best < best:
                for i in range(count - first - best):
                    rows[first + i] = rows[first + best + i]
                best = count - first - best
        bounds[word + 1] = first + best
    return rows[: bounds[-1]], bounds
