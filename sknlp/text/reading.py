"""From raw texts to `Documents`: tokens, the gaps between them, and what each gap does to a sentence."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sknlp.base.kernel import kernel
from sknlp.numeric.ragged import expand, limited_bounds, row_numbers
from sknlp.text import cutting, gaps
from sknlp.text.documents import Documents, Source
from sknlp.text.plain import PlainTexts
from sknlp.text.scanning import scan_codes
from sknlp.text.strings import Strings, merge
from sknlp.text.symbols import with_stand_ins

_LONGEST_SENTENCE = 20_000
_COMMA, _LINE_BREAK = map(ord, ",\n")
_SEPARATORS = tuple(map(ord, ",;:.!?|，；：。！？、"))

# What a gap does. A pause is read as a comma, which an entity can cross at a price, and no entity crosses a stop.
GOES_ON, PAUSES, STOPS = range(3)
_EFFECTS = np.full(gaps.N_KINDS, STOPS, np.int8)
_EFFECTS[[gaps.PLAIN, gaps.JOINT, gaps.IN_ADDRESS, gaps.WRAP]], _EFFECTS[gaps.WIDE] = GOES_ON, PAUSES
# These gaps may mean nothing, so their sentences are read a second time without them.
_IS_DOUBTFUL = np.isin(np.arange(gaps.N_KINDS), (gaps.WIDE, gaps.FULL_LINE))


# Says which of `scan`'s pieces continue the token before.
Joins = Callable[[Strings], np.ndarray]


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
        codes = plain.codes if stand_ins is None else with_stand_ins(plain.codes, stand_ins)
        pieces, bounds = scan_codes(codes, plain.offsets, rules.cuts_finely)
        source = Source(plain.codes, plain.offsets, cutting.find_addresses(plain.texts, plain.offsets))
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
            pieces, bounds = cutting.split_at_digits(pieces, bounds)
        joins = corpus_joins(pieces) if corpus_joins else np.zeros(len(pieces.starts), np.bool_)
        if rules.joins_initials:
            joins |= cutting.initial_joins(pieces, bounds)
        if rules.joins_addresses and source.addresses.size:
            cutting.keep_whole(joins, pieces, *source.addresses)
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
        return cutting.middle_initials(self.tokens, self.bounds)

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
    return limited_bounds(is_edge, _LONGEST_SENTENCE)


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
