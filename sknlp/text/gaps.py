"""What lies between two tokens, read as a person reads it."""

from functools import cache

import numpy as np

from sknlp.base.kernel import kernel
from sknlp.numeric.hashing import build_index
from sknlp.numeric.ragged import largest
from sknlp.text.folding import DIGIT, HAN, KIND_SHIFT, LOWER, SYMBOL, UPPER, character_table
from sknlp.text.scanning import is_negation
from sknlp.text.strings import FOLDED, Strings, look_up_word

# Saved models hold these numbers.
PLAIN = 0  # nothing, or one space
JOINT = 1  # nothing, inside a compound such as `Ana-Maria` or `iPhone15`
WIDE = 2  # several spaces, or one between Chinese characters: often between fields, but names are padded too
FULL_LINE = 3  # a line break where the next word would not have fitted, with no other sign of wrapping
LINE = 4  # a line break in a list, or after a headline
TAB = 5
BLANK_LINE = 6
MARK = 7  # after `。`, `！` or `？`
PERIOD = 8  # after `.`, `!` or `?` that ends a sentence
IN_ADDRESS = 9  # nothing, inside a URL or an e-mail address
WRAP = 10  # a line break in a wrapped paragraph
N_KINDS = 11
# Spaces that are read as no gap, and as a `WIDE` one.
NOTHING, WIDE_SPACE = map(ord, "\u2060\u3000")

_NEWLINE, _RETURN, _TAB, _SPACE = map(ord, "\n\r\t ")
_LINE_ENDS = tuple(map(ord, "\n\r\x0b\x0c\x85\u2028\u2029"))
_WIDE_SPACES = tuple(map(ord, "\u3000\u2003"))
_INVISIBLE = NOTHING, ord("\u200d")
# These part clauses and the items of a list, with or without a space after them.
_PARTING = tuple(map(ord, ',;!?()[]{}"|'))
_MARKS, _STOPS = tuple(map(ord, "。！？")), tuple(map(ord, ".!?"))
_CLOSERS = tuple(map(ord, "\"'”’」』）)》"))
_PROSE_MARKS = tuple(map(ord, "，。"))
# A period after one of these, or after a single letter, ends no sentence.
_ABBREVIATIONS = """adm assn atty ave blvd brig bros capt cmdr co col corp cpl dept det dr ft gen gov hon inc insp jr lt
    ltd maj messrs mlle mme mr mrs ms mt pres prof pt rd rep rev sen sgt sr sra st ste supt univ vs"""
_FIRST_WIDE_CHARACTER = 0x2E80

# A line is full if, with the next word, it would pass this share of the longest line nearby. Type is seldom monospaced.
_FULL_SHARE, _LINES_NEARBY = 0.9, 4
# Full lines are surely wrapped if they are prose, or are this wide and go on in small letters. None is very narrow.
_SURE_WIDTH, _LEAST_WIDTH = 50, 8
_FEWEST_SMALL_WORDS = 2


def read_gaps(tokens: Strings, bounds: np.ndarray, may_wrap: bool = True) -> np.ndarray:
    """The kind of gap before each token, given each text's `bounds` among the tokens."""
    table = character_table()
    gaps, ends_sentence = _plain_gaps(tokens, bounds, table), _sentence_ends(tokens, bounds, _abbreviations(), table)
    if may_wrap and (gaps == LINE).any():
        _find_wrapping(gaps, ends_sentence, tokens, bounds, table)
    return np.where(ends_sentence, ends_sentence, gaps)


def find_joints(tokens: Strings, bounds: np.ndarray) -> np.ndarray:
    """For each token, whether it continues a compound."""
    return _plain_gaps(tokens, bounds, character_table()) == JOINT


@cache
def _abbreviations() -> np.ndarray:
    keys = Strings.of(_ABBREVIATIONS.split()).keys(FOLDED)
    return build_index(keys, np.ones(len(keys), np.int64))


@kernel
def _plain_gaps(tokens: Strings, bounds: np.ndarray, table: np.ndarray) -> np.ndarray:
    """The kinds that the gap and its two neighbours show."""
    codes, starts, ends = tokens
    gaps = np.zeros(len(starts), np.int8)
    for text in range(len(bounds) - 1):
        first, end = bounds[text], bounds[text + 1]
        line_start, has_wide = first, False
        for token in range(first + 1, end):
            left, right = ends[token - 1], starts[token]
            before, after = table[codes[left - 1]], table[codes[right]] >> KIND_SHIFT
            if left == right and after >= DIGIT:
                if before >> KIND_SHIFT >= DIGIT and not is_negation(codes, right):
                    gaps[token] = JOINT
                elif before >> KIND_SHIFT == SYMBOL and token > first + 1 and ends[token - 2] == starts[token - 1]:
                    is_compound = table[codes[ends[token - 2] - 1]] >> KIND_SHIFT >= DIGIT and not is_parting(before)
                    gaps[token - 1] = gaps[token] = JOINT if is_compound else PLAIN
            elif left < right and (right - left > 1 or codes[left] != _SPACE or before >> KIND_SHIFT == HAN):
                gaps[token] = kind_of_space(codes, left, right, before >> KIND_SHIFT == HAN and after == HAN)
                has_wide |= gaps[token] == WIDE
                if gaps[token] >= LINE:
                    if has_wide:
                        _close_up_segmented(gaps, tokens, line_start, token)
                    line_start, has_wide = token, False
        if has_wide:
            _close_up_segmented(gaps, tokens, line_start, end)
    return gaps


@kernel
def is_parting(entry: int) -> bool:
    """Whether the character of this entry in `character_table` is never a part of a compound."""
    return entry in _PARTING


@kernel
def _close_up_segmented(gaps: np.ndarray, tokens: Strings, first: int, end: int) -> None:
    """Only a segmenter puts spaces around every `，` and `。` of a line. Its other spaces mean nothing either."""
    codes, starts, ends = tokens
    n_marks = 0
    for token in range(first + 1, end):
        if codes[starts[token]] in _PROSE_MARKS:
            if ends[token - 1] == starts[token] or (token + 1 < end and ends[token] == starts[token + 1]):
                return
            n_marks += 1
    for token in range(first + 1, end if n_marks else 0):
        if gaps[token] == WIDE and starts[token] - ends[token - 1] == 1:
            gaps[token] = PLAIN


@kernel
def kind_of_space(codes: np.ndarray, start: int, end: int, is_in_chinese: bool) -> int:
    n_lines = width = run = 0
    has_tab = False
    for position in range(start, end):
        code = codes[position]
        n_lines += code in _LINE_ENDS and not (code == _NEWLINE and codes[position - 1] == _RETURN)
        has_tab |= code == _TAB
        # The spaces on both sides of something unread are one.
        run = 0 if code in _INVISIBLE else run + 1 + (code in _WIDE_SPACES)
        width = max(width, run)
    if n_lines:
        return LINE if n_lines == 1 else BLANK_LINE
    return TAB if has_tab else WIDE if width > (0 if is_in_chinese else 1) else PLAIN


@kernel
def _sentence_ends(tokens: Strings, bounds: np.ndarray, abbreviations: np.ndarray, table: np.ndarray) -> np.ndarray:
    """`MARK` or `PERIOD` for each token that starts a sentence after one, else 0. Closing quotes stay behind."""
    codes, starts, ends = tokens
    kinds = np.zeros(len(starts), np.int8)
    for text in range(len(bounds) - 1):
        for stop in range(bounds[text] + 1, bounds[text + 1] - 1):
            code = codes[starts[stop]]
            if code not in _MARKS and code not in _STOPS:
                continue
            token, last = stop + 1, bounds[text + 1] - 1
            while token < last and starts[token] == ends[token - 1] and codes[starts[token]] in _CLOSERS:
                token += 1
            following = codes[starts[token]]
            if following in _MARKS or (following in _CLOSERS and starts[token] == ends[token - 1]):
                continue
            if code in _MARKS:
                kinds[token] = MARK
            elif ends[token - 1] < starts[token] and _may_open(codes, ends[token - 1], starts[token], table):
                # `Mr. Smith` goes on.
                start, end = starts[stop - 1], ends[stop - 1]
                is_initial = end - start == 1 and table[codes[start]] >> KIND_SHIFT == UPPER
                is_short = is_initial or look_up_word(abbreviations, codes, start, end, table) > 0
                if not (is_short and end == starts[stop] and code == _STOPS[0]):
                    kinds[token] = PERIOD
    return kinds


@kernel
def _may_open(codes: np.ndarray, gap_start: int, start: int, table: np.ndarray) -> bool:
    """Whether a sentence may start here: with a capital or, on a new line, with anything but a small letter."""
    kind = table[codes[start]] >> KIND_SHIFT
    return kind == UPPER or (kind != LOWER and kind_of_space(codes, gap_start, start, False) == LINE)


@kernel
def _widths(codes: np.ndarray, start: int, end: int) -> tuple[int, int]:
    """Text is wrapped by characters or by columns, of which a Chinese character takes two."""
    columns = 0
    for position in range(start, end):
        columns += 1 + (codes[position] >= _FIRST_WIDE_CHARACTER)
    return end - start, columns


@kernel
def _find_wrapping(
    gaps: np.ndarray, ends_sentence: np.ndarray, tokens: Strings, bounds: np.ndarray, table: np.ndarray
) -> None:
    """Turn `LINE` gaps into `WRAP` or `FULL_LINE` ones, in each block of lines between blank ones."""
    line_starts = np.empty(len(gaps) + 1, np.int64)
    for text in range(len(bounds) - 1):
        n_lines = 0
        for token in range(bounds[text], bounds[text + 1] + 1):
            ends_block = token == bounds[text + 1] or gaps[token] == BLANK_LINE
            if token == bounds[text] or ends_block or gaps[token] == LINE:
                line_starts[n_lines] = token
                n_lines += 1
            if ends_block:
                if n_lines > 2:
                    _unwrap_block(line_starts[:n_lines], gaps, ends_sentence, tokens, table)
                line_starts[0], n_lines = token, 1


@kernel
def _unwrap_block(
    lines: np.ndarray, gaps: np.ndarray, ends_sentence: np.ndarray, tokens: Strings, table: np.ndarray
) -> None:
    """Judge each run of full lines, with the line that ends it. `lines` holds their bounds among the tokens."""
    (codes, starts, ends), count = tokens, len(lines) - 1
    widths = np.empty((count, 2), np.int64)
    for line in range(count):
        widths[line, 0], widths[line, 1] = _widths(codes, starts[lines[line]], ends[lines[line + 1] - 1])
    run_start = 0
    for line in range(count):
        is_full = has_tab = False
        for token in range(lines[line] + 1, lines[line + 1]):
            has_tab |= gaps[token] == TAB
        if line + 1 < count and not has_tab:
            nearby = widths[max(line - _LINES_NEARBY, 0) : line + _LINES_NEARBY + 1]
            next_word = _first_word_widths(lines[line + 1], lines[line + 2], codes, starts, ends, table)
            for measure, word_width in enumerate(next_word):
                room = max(_FULL_SHARE * largest(nearby[:, measure]), _LEAST_WIDTH)
                is_full |= widths[line, measure] + 1 + word_width > room
        if is_full:
            continue
        if line > run_start:
            is_wide = largest(widths[run_start:line, 1]) >= _SURE_WIDTH
            is_prose = _is_prose(lines[run_start], lines[line + 1], ends_sentence, codes, starts, table)
            for token in lines[run_start + 1 : line + 1]:
                goes_on = is_wide and table[codes[starts[token]]] >> KIND_SHIFT == LOWER
                gaps[token] = WRAP if is_prose or goes_on else FULL_LINE
        run_start = line + 1


@kernel
def _is_prose(
    first: int, end: int, ends_sentence: np.ndarray, codes: np.ndarray, starts: np.ndarray, table: np.ndarray
) -> bool:
    """Whether some tokens hold the end of a sentence: `。`, or a stop among several words in small letters."""
    has_stop, n_small = codes[starts[end - 1]] in _STOPS, 0
    for token in range(first, end):
        if codes[starts[token]] in _MARKS:
            return True
        has_stop |= token > first and ends_sentence[token] != 0
        n_small += table[codes[starts[token]]] >> KIND_SHIFT == LOWER
    return has_stop and n_small >= _FEWEST_SMALL_WORDS


@kernel
def _first_word_widths(
    first: int, end: int, codes: np.ndarray, starts: np.ndarray, ends: np.ndarray, table: np.ndarray
) -> tuple[int, int]:
    """How much of the line of tokens `first:end` would have had to move up as one."""
    last = first
    while last + 1 < end and ends[last] == starts[last + 1] and table[codes[starts[last + 1]]] >> KIND_SHIFT != HAN:
        last += 1
    return _widths(codes, starts[first], ends[last])
