"""From raw texts to `Documents`: tokens, the gaps between them, and what each gap does to a sentence."""

import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sknlp.base.kernel import kernel
from sknlp.numeric.ragged import expand, row_numbers
from sknlp.text import gaps
from sknlp.text.documents import Documents, Source
from sknlp.text.folding import (
    DIGIT,
    KIND_SHIFT,
    LOWER,
    SYMBOL,
    UPPER,
    character_table,
    characters_with,
    decode,
    fold_codes,
)
from sknlp.text.plain import PlainTexts
from sknlp.text.scanning import scan_codes
from sknlp.text.strings import Strings, merge

_LONGEST_SENTENCE = 20_000
_COMMA, _PERIOD, _FULL_STOP, _BAR, _SEMICOLON, _LINE_BREAK = map(ord, ",.。|;\n")
_SEPARATORS = tuple(map(ord, ",;:.!?|，；：。！？、"))

# What a gap does. A pause is read as a comma, which an entity can cross at a price, and no entity crosses a stop.
GOES_ON, PAUSES, STOPS = range(3)
_EFFECTS = np.full(gaps.N_KINDS, STOPS, np.int8)
_EFFECTS[[gaps.PLAIN, gaps.JOINT, gaps.IN_ADDRESS, gaps.WRAP]], _EFFECTS[gaps.WIDE] = GOES_ON, PAUSES
# These gaps may mean nothing, so their sentences are read a second time without them.
_IS_DOUBTFUL = np.isin(np.arange(gaps.N_KINDS), (gaps.WIDE, gaps.FULL_LINE))

# Says which of `scan`'s pieces continue the token before.
Joins = Callable[[Strings], np.ndarray]

_HOST = r"[a-z0-9-]{1,63}(?:\.[a-z0-9-]{1,63}){1,9}"
# An address does not end in the punctuation of its sentence.
_PATH = r"[!#-;=?-~]*[a-z0-9/=_#%-]"
_ADDRESS = re.compile(
    rf"(?<![a-z0-9_.+-])(?:[a-z]{{2,8}}://{_PATH}|www\.{_PATH}|[a-z0-9_.+-]{{1,64}}@{_HOST}"
    rf"|[a-z0-9.-]{{1,200}}\.(?:com|org|net|edu|gov|io|cn|uk)/(?:{_PATH})?)",
    re.IGNORECASE | re.ASCII,
)
_SIGN_OF_ADDRESS = re.compile(r"@|://|www\.|WWW\.|\.[a-z][a-z][a-z]?/")

# Emoji and other ornaments. Arrows and the lines of boxes part things instead.
_PICTURES = r"[[\p{Extended_Pictographic}\p{Emoji_Modifier}\p{So}]--[\p{Block=Arrows}\p{Block=Box_Drawing}]]"
# For each kind of mark, those that may stand for it. The first that the tagger knows does.
_STAND_INS = {
    r"\p{Sc}": "$¥€£",
    r"\p{Pd}": "-—",
    r"\p{Ps}": '(“"',
    r"\p{Pe}": ')”"',
    r"[\p{Pi}„]": '"“',
    r"\p{Pf}": '"”',
    "[、…]": ",",
}
_SELECTORS = tuple(map(ord, "\ufe0e\ufe0f"))
_FIRST_BEYOND_ASCII, _N_CODES = 0x80, 0x20000


@dataclass(frozen=True)
class Rules:
    """How a model cuts raw text. Saved models hold these fields."""

    by_character: bool = False
    splits_at_digits: bool = True
    joins_addresses: bool = False
    crossed_gaps: Collection[int] = ()  # the kinds that do nothing
    # Only models of formats 1 and 2 were trained with other values.
    cuts_finely: bool = True
    joins_initials: bool = True
    joins_compounds: bool = False
    doubts_lines: bool = True  # whether a line break may be a wrap

    @classmethod
    def like_tokens(cls, by_character: bool = False) -> "Rules":
        """For a model that learned from ready tokens, which keep `B52` and addresses whole."""
        return cls(by_character, splits_at_digits=False, joins_addresses=True)


@dataclass(eq=False)
class Reading:
    """Texts cut into tokens, before they are arranged in sentences."""

    source: Source
    tokens: Strings
    bounds: np.ndarray  # of the texts among the tokens
    gaps: np.ndarray
    effects: np.ndarray

    @classmethod
    def of(
        cls, plain: PlainTexts, rules: Rules, corpus_joins: Joins | None = None, stand_ins: np.ndarray | None = None
    ) -> "Reading":
        codes = plain.codes if stand_ins is None else _with_stand_ins(plain.codes, stand_ins)
        pieces, bounds = scan_codes(codes, plain.offsets, rules.cuts_finely)
        source = Source(plain.codes, plain.offsets, find_addresses(plain.texts, plain.offsets))
        effects = _EFFECTS.copy()
        effects[list(rules.crossed_gaps)] = GOES_ON

        def read(tokens: Strings, token_bounds: np.ndarray) -> Reading:
            kinds = gaps.read_gaps(tokens, token_bounds, rules.doubts_lines)
            if source.addresses.size and rules.cuts_finely:
                firsts, ends = tokens.starts.searchsorted(source.addresses)
                kinds[expand(np.minimum(firsts + 1, ends), ends)[0]] = gaps.IN_ADDRESS
            return cls(source, tokens, token_bounds, kinds, effects[kinds])

        if rules.by_character:
            positions, piece_bounds = expand(pieces.starts, pieces.ends)
            return read(Strings(pieces.codes, positions, positions + 1), piece_bounds[bounds])
        if rules.splits_at_digits:
            starts, ends, piece_bounds = _split_at_digits(*pieces, character_table())
            pieces, bounds = Strings(codes, starts, ends), piece_bounds[bounds]
        joins = corpus_joins(pieces) if corpus_joins else np.zeros(len(pieces.starts), np.bool_)
        if rules.joins_initials:
            joins |= _initial_joins(*pieces, bounds, character_table())
        if rules.joins_addresses and source.addresses.size:
            _keep_whole(joins, pieces, *source.addresses)
        if rules.joins_compounds:
            joins |= gaps.find_joints(pieces, bounds)
        return read(*merge(pieces, bounds, joins)) if joins.any() else read(pieces, bounds)

    def documents(self, unbroken: np.ndarray | None = None) -> Documents:
        """The tokens in sentences. The gaps before the `unbroken` tokens do nothing, whatever their kind."""
        effects = self.effects.copy()
        if unbroken is not None:
            effects[unbroken] = GOES_ON
        return _arrange(self.source, self.tokens, self.bounds, self.gaps, effects)

    @cached_property
    def middle_initials(self) -> np.ndarray:
        """The tokens such as `Q.` in `Dana Q. Reyes`, which a model that never saw one may take for a name's end."""
        return _middle_initials(*self.tokens, self.bounds, character_table()).nonzero()[0]

    @cached_property
    def doubtful_gaps(self) -> np.ndarray:
        """The tokens that follow a gap, or a middle initial, which may be a boundary and may be nothing."""
        is_doubtful = _IS_DOUBTFUL[self.gaps] & (self.effects != GOES_ON)
        is_doubtful[self.middle_initials + 1] = True
        return np.flatnonzero(is_doubtful)

    def without_doubtful_gaps(self) -> Documents:
        """Only the sentences that have doubtful gaps, read as if those were plain."""
        doubtful, effects, kinds = self.doubtful_gaps, self.effects.copy(), self.gaps.copy()
        effects[doubtful], kinds[doubtful] = GOES_ON, np.where(kinds[doubtful] == gaps.FULL_LINE, gaps.WRAP, gaps.PLAIN)
        sentences = row_numbers(_sentence_bounds(effects, self.bounds))
        is_kept = np.isin(sentences, sentences[doubtful])
        is_kept[self.middle_initials[effects[self.middle_initials] == GOES_ON]] = False
        kept = np.flatnonzero(is_kept)
        return _arrange(self.source, self.tokens.take(kept), kept.searchsorted(self.bounds), kinds[kept], effects[kept])


def _sentence_bounds(effects: np.ndarray, text_bounds: np.ndarray) -> np.ndarray:
    is_edge = np.append(effects == STOPS, True)
    is_edge[text_bounds] = True
    bounds = np.flatnonzero(is_edge)
    too_long = np.flatnonzero(np.diff(bounds) > _LONGEST_SENTENCE)
    cuts = [np.arange(bounds[sentence], bounds[sentence + 1], _LONGEST_SENTENCE) for sentence in too_long]
    return np.union1d(bounds, np.concatenate(cuts)) if cuts else bounds


def _arrange(source: Source, tokens: Strings, bounds: np.ndarray, kinds: np.ndarray, effects: np.ndarray) -> Documents:
    sentences = _sentence_bounds(effects, bounds)
    *packed, sentence_bounds, kinds, starts, ends = _pack(tokens, sentences, kinds, effects)
    return Documents(Strings(*packed), sentence_bounds, sentences.searchsorted(bounds), kinds, starts, ends, source)


@kernel
def _pack(tokens: Strings, sentences: np.ndarray, kinds: np.ndarray, effects: np.ndarray) -> tuple[np.ndarray, ...]:
    """Lay the tokens out as token lists are, with a comma of no width in the text at each pause."""
    codes, starts, ends = tokens
    n_pauses = n_characters = 0
    for token in range(len(starts)):
        n_pauses += effects[token] == PAUSES
        n_characters += ends[token] - starts[token]
    packed = np.empty(n_characters + n_pauses + len(sentences), np.uint32)
    packed_starts, packed_ends, text_starts, text_ends = np.empty((4, len(starts) + n_pauses), np.int64)
    packed_kinds, bounds = np.zeros(len(starts) + n_pauses, np.int8), np.zeros(len(sentences), np.int64)
    count = length = 0
    for sentence in range(len(sentences) - 1):
        for token in range(sentences[sentence], sentences[sentence + 1]):
            if token > sentences[sentence]:
                packed_kinds[count] = kinds[token]
                if effects[token] == PAUSES and not (
                    codes[ends[token - 1] - 1] in _SEPARATORS or codes[starts[token]] in _SEPARATORS
                ):
                    packed[length], packed_starts[count], packed_ends[count] = _COMMA, length, length + 1
                    text_starts[count] = text_ends[count] = ends[token - 1]
                    count, length = count + 1, length + 1
            packed_starts[count], text_starts[count], text_ends[count] = length, starts[token], ends[token]
            for position in range(starts[token], ends[token]):
                packed[np.uint64(length)] = codes[np.uint64(position)]
                length += 1
            packed_ends[count] = length
            count += 1
        packed[length], bounds[sentence + 1] = _LINE_BREAK, count
        length += 1
    kept = slice(0, count)
    in_text = text_starts[kept], text_ends[kept]
    return (packed[:length], packed_starts[kept], packed_ends[kept], bounds, packed_kinds[kept], *in_text)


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


def _keep_whole(joins: np.ndarray, pieces: Strings, starts: np.ndarray, ends: np.ndarray) -> None:
    """Make the pieces in each range of characters one token."""
    firsts, lasts = pieces.ends.searchsorted(starts, "right"), pieces.starts.searchsorted(ends, "left")
    joins[expand(firsts + 1, lasts)[0]] = True
    joins[firsts] = joins[lasts[lasts < len(joins)]] = False


@kernel
def _initial_joins(
    codes: np.ndarray, starts: np.ndarray, ends: np.ndarray, bounds: np.ndarray, table: np.ndarray
) -> np.ndarray:
    """For each piece, whether it is the period of an initial that a word follows, as in `Dana Q. Reyes`."""
    joins = np.zeros(len(starts), np.bool_)
    for text in range(len(bounds) - 1):
        for period in range(bounds[text] + 1, bounds[text + 1] - 1):
            letter = starts[period] - 1
            if codes[starts[period]] == _PERIOD and starts[period - 1] == letter:
                stands_alone = letter == 0 or table[codes[letter - 1]] >> KIND_SHIFT < DIGIT
                kind, following = table[codes[letter]] >> KIND_SHIFT, table[codes[starts[period + 1]]] >> KIND_SHIFT
                joins[period] = stands_alone and following >= LOWER and (kind == UPPER or kind == following == LOWER)
    return joins


@kernel
def _middle_initials(
    codes: np.ndarray, starts: np.ndarray, ends: np.ndarray, bounds: np.ndarray, table: np.ndarray
) -> np.ndarray:
    """For each token, whether it is an initial between two words with capitals."""
    is_middle = np.zeros(len(starts), np.bool_)
    for text in range(len(bounds) - 1):
        for token in range(bounds[text] + 1, bounds[text + 1] - 1):
            if ends[token] - starts[token] == 2 and codes[ends[token] - 1] == _PERIOD:
                is_middle[token] = True
                for other in range(token - 1, token + 2):
                    is_middle[token] &= table[codes[starts[other]]] >> KIND_SHIFT == UPPER
    return is_middle


@kernel
def _split_at_digits(
    codes: np.ndarray, starts: np.ndarray, ends: np.ndarray, table: np.ndarray
) -> tuple[np.ndarray, ...]:
    """The pieces cut again wherever a letter meets a digit, and the old pieces' bounds among the new."""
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


def stand_in_table(is_known: Callable[[Strings], np.ndarray]) -> np.ndarray:
    """For each code point, what is read in its place: a mark of its kind, nothing for an emoji, or else a pause.

    A symbol that a tagger never saw is no evidence of a name. ASCII stays, since addresses and codes are made of it;
    but for the bar, which parts fields.
    """
    table = np.arange(_N_CODES, dtype=np.uint32)
    symbols = table[character_table()[:_N_CODES] >> KIND_SHIFT == SYMBOL]
    # An emoji may have been seen with its selector.
    codes, starts = np.insert(symbols, np.arange(len(symbols)) + 1, _SELECTORS[1]), 2 * np.arange(len(symbols))
    known = is_known(Strings(codes, starts, starts + 1)) | is_known(Strings(codes, starts, starts + 2))
    folded, known_marks = fold_codes(symbols), set(decode(symbols[known]))
    unknown = symbols[~known & (folded >= _FIRST_BEYOND_ASCII) & (folded != _FULL_STOP)]
    table[unknown], table[symbols[~known & (folded == _BAR)]] = gaps.WIDE_SPACE, ord("\t")
    for kind, marks in _STAND_INS.items():
        if mark := next(filter(known_marks.__contains__, marks), None):
            table[characters_with(kind, among=unknown)] = ord(mark)
    # In a list, a semicolon is a comma, and few taggers have seen enough of them to know that.
    table[symbols[folded == _SEMICOLON]] = ord(",") if "," in known_marks else _SEMICOLON
    table[characters_with(_PICTURES, among=unknown)] = gaps.NOTHING
    return table


@kernel
def _with_stand_ins(codes: np.ndarray, table: np.ndarray) -> np.ndarray:
    read = codes.copy()
    for position in range(len(codes)):
        code = codes[position]
        if code < len(table):
            is_orphan = code in _SELECTORS and position > 0 and read[position - 1] == gaps.NOTHING
            read[position] = gaps.NOTHING if is_orphan else table[code]
    return read
