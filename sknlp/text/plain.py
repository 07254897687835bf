"""Texts less their layout, and the way back to the user's own offsets.

Layout is what is not language: invisible characters, other spellings of letters, markup, quoting and hyphenation.
Each kind has a function that yields edits in order. No expression looks past the next opener of its kind, so all
take linear time. They run only on the texts in which a kernel has seen a sign of their kind.
"""

import html
import html.entities
import re
import unicodedata
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import cache
from itertools import accumulate, chain
from typing import NamedTuple

import numpy as np

from sknlp.base.kernel import kernel
from sknlp.numeric.ragged import bounds_of, lengths
from sknlp.text.folding import characters_with, encode

# A range of a text, what replaces it, and the name of its mark. Marks that training spans hold are not layout.
Edit = tuple[int, int, str, str]
# Some starts, and their ends.
_Ranges = tuple[Sequence[int], Sequence[int]]

# The signs, as bits. The last two count only at the start of a line, and only at its end.
SPELLING, TAG, REFERENCE, EMPHASIS, LINK, LINE_BREAK, LINE_START, LINE_END = (1 << bit for bit in range(8))
# The name that stands for every tag.
ANY_TAG = "<"

_HYPHENS = "\u2010\u2011"
_IGNORABLE = r"\p{Default_Ignorable_Code_Point}"
_PICTURE = r"[\p{Extended_Pictographic}\p{Emoji_Modifier}]"
# Letters that stand for several, such as `ﬃ`, or for one that is not their own; Thai's `ำ` is how people type.
_COMPATIBLE = "".join(
    rf"\p{{dt={kind}}}" for kind in ("Compat", "Font", "Narrow", "Isolated", "Initial", "Medial", "Final")
)
_RESPELLED = rf"[[\p{{L}}&&[{_COMPATIBLE}]--[\p{{Thai}}\p{{Lao}}\p{{Hangul}}]]\p{{NFC_QC=No}}]"
_COMBINING = r"[\p{NFC_QC=Maybe}\uff9e\uff9f]"

# HTML's usual elements, by what they are read as.
_ELEMENTS = {
    "": """a abbr b bdi big cite code del em font i img ins kbd label mark q s small span strike strong sub sup time
        tt u wbr""",
    "\n\n": """article aside blockquote body button center dd div dl dt figcaption figure footer form h1 h2 h3 h4 h5 h6
        head header hr html li link main meta nav ol option p pre section table tbody tfoot thead title tr ul""",
    "\n": "br",
    "\t": "td th",
}
_IN_PLACE_OF = {name: gap for gap, names in _ELEMENTS.items() for name in names.split()}
_ATTRIBUTE = r"""\s++[\w:@.-]++(?:\s*+=\s*+(?:"[^"<]*+"|'[^'<]*+'|[^\s"'<>]++))?+"""
_TAGS = re.compile(
    r"<(?:!--(?:(?!<!--|-->).)*+-->|(?:!doctype|\?xml)[^<>]*+>"
    r"|(?P<hidden>script|style)\b[^<>]*+>(?:(?!</?(?P=hidden)).)*+</(?P=hidden)\s*+>"
    rf"|(?P<slash>/?)(?P<name>[a-z][a-z0-9:-]*+)(?P<attributes>(?:{_ATTRIBUTE})*+)\s*+(?P<empty>/?)>)",
    re.IGNORECASE | re.DOTALL | re.ASCII,
)
_REFERENCES = re.compile(r"&(?:#[0-9]{1,7}|#[xX][0-9a-fA-F]{1,6}|[A-Za-z][A-Za-z0-9]{1,30});")
# Markdown's links and images, wikis' links, and forums' tags.
_LINKS = re.compile(
    r"(!?\[)[^\[\]]*+(\]\((?:[a-z]+:|[/#.]|www\.)[^\s()\[]*+(?: \"[^\"\[]*+\")?\))|(\[\[)[^\[\]]++(\]\])"
    r"|(\[/?(?:b|i|u|s|url|color|size|font|quote|center|code)(?:=[^\[\]\n]*+)?\])"
)
# Between a pair of marks, which may hold a line break but no blank line.
_EMPHASES = re.compile(
    r"((?P<sign>[*_`])(?P=sign){0,2}+|(?P<twice>[~=])(?P=twice))(?!\s)(?:(?!\1|\n\n)[^\0]){1,2000}+(?<!\s)(\1)"
)
_QUOTING = re.compile(r"(?m)^[ \t]*+(?:>[ \t]*+)++(?![\d=_.<])|^[ \t]*+(?:>[ \t]++)++")
_LINE_MARKS = re.compile(
    r"(?m)^[ \t]*+(?:(?P<rule>[-=_*|:+ \t]{3,}+\r?$)"
    r"|(?P<item>#{1,6}|[-*+•◦‣▪·])[ \t]++(?=\S)|(?P<row>\|.*\|)[ \t]*+\r?$)"
)
_NARROWEST_COLUMN = 20
_BROKEN_WORDS = re.compile(r"(?<![^\s])(\S*)(?<=[^\W\d_])([-\u00ad\u2010])([ \t]*+\r?\n[ \t]*+)(?=([^\W\d_]))")
_WRAPPED_CHINESE = re.compile(r"(?<=[\u3400-\u9fff])\r?\n(?=[\u3400-\u9fff])")

_NEWLINE, _RETURN, _SPACE, _TAB = map(ord, "\n\r \t")


@cache
def sign_table() -> np.ndarray:
    """For each code point, the kinds of layout that it may be a sign of."""
    table = np.zeros(0x110000, np.uint8)
    table[characters_with(f"[{_IGNORABLE}{_RESPELLED}{_COMBINING}{_HYPHENS}]")] = SPELLING
    signs = {TAG: "<", REFERENCE: "&", EMPHASIS: "*_`~=", LINK: "[", LINE_BREAK: "\n", LINE_START: ">#-*+•◦‣▪·|=_:"}
    for sign, characters in (signs | {LINE_END: "-\u00ad\u2010"}).items():
        table[list(map(ord, characters))] |= sign
    return table


@cache
def _unicode_pattern(pattern: str) -> "re.Pattern[str]":
    import regex

    return regex.compile(pattern, regex.VERSION1)  # type: ignore[return-value]


def _invisible(text: str) -> Iterator[Edit]:
    """An emoji keeps its joiners and selectors."""
    for found in _unicode_pattern(
        rf"(?<={_PICTURE}|[#*0-9](?=\ufe0f\u20e3))([\ufe0e\ufe0f]\u200d?|\u200d)|{_IGNORABLE}+"
    ).finditer(text):
        if not found[1]:
            yield *found.span(), "", ""


def _spellings(text: str) -> Iterator[Edit]:
    for found in _unicode_pattern(rf"\p{{L}}(?:\p{{M}}|{_COMBINING})+|{_RESPELLED}|[{_HYPHENS}]").finditer(text):
        is_compatible = _unicode_pattern(_RESPELLED).search(found[0])
        plain = "-" if found[0] in _HYPHENS else unicodedata.normalize("NFKC" if is_compatible else "NFC", found[0])
        if plain != found[0]:
            yield *found.span(), plain, ""


def _tags(text: str) -> Iterator[Edit]:
    """A name that HTML lacks makes a tag only if more says so: in `List<String>` and `a<b and c>d`, nothing does."""
    found = list(_TAGS.finditer(text))
    closed = {tag["name"].lower() for tag in found if tag["slash"]}
    for tag in found:
        name = (tag["name"] or "").lower()
        is_bare = not (name in closed or tag["empty"] or "=" in (tag["attributes"] or ""))
        if not (name and is_bare and (tag["attributes"] or name not in _IN_PLACE_OF)):
            start, end = tag.span()
            # What stands between two spaces takes one of them along.
            end += text[start - 1 : start] == text[end : end + 1] == " "
            yield start, end, _IN_PLACE_OF.get(name, ""), f"{ANY_TAG}{tag['slash'] or ''}{name}>"


def _references(text: str) -> Iterator[Edit]:
    for found in _REFERENCES.finditer(text):
        if found[0][1] == "#" or found[0][1:] in html.entities.html5:
            yield *found.span(), html.unescape(found[0]), ""


def _links(text: str) -> Iterator[Edit]:
    for found in _LINKS.finditer(text):
        yield from ((*found.span(group), "", "[") for group, marks in enumerate(found.groups(), 1) if marks)


def _emphases(text: str) -> Iterator[Edit]:
    def is_in_word(start: int, end: int) -> bool:
        sides = text[start - 1 : start] + text[end : end + 1]
        return len(sides) == 2 and sides.isascii() and sides.isalnum()

    for found in _EMPHASES.finditer(text):
        # Neither `5*3*2` nor `snake_case_name` is emphasised, and nor is a row of stars.
        in_words = is_in_word(*found.span(1)), is_in_word(*found.span(4))
        if not (any if found["sign"] == "_" else all)(in_words) and found[0].strip(found[1]):
            yield from ((*found.span(group), "", found[1]) for group in (1, 4))


def _quoting(text: str) -> Iterator[Edit]:
    return ((*found.span(), "", ">") for found in _QUOTING.finditer(text))


def _line_marks(text: str) -> Iterator[Edit]:
    """Rules, bullets, headings and the bars of tables, each of which parts what stands around it."""
    for found in _LINE_MARKS.finditer(text):
        if found["row"]:
            yield from ((bar, bar + 1, "\t", "|") for bar in range(*found.span("row")) if text[bar] == "|")
        elif found["item"] or found.end() - found.start() < len(text):
            yield *found.span(), "\n" * (found.start() > 0), found["item"] or found["rule"]


def _broken_words(text: str) -> Iterator[Edit]:
    """The word moves to the next line whole, so that the lines still look wrapped. `Anglo-Saxon` keeps its hyphen.

    A line that would be left too short to look wrapped is joined to the next instead.
    """
    last_end = 0
    for found in _BROKEN_WORDS.finditer(text):
        is_full = (
            found.start() >= _NARROWEST_COLUMN and "\n" not in text[found.start() - _NARROWEST_COLUMN : found.start()]
        )
        if is_full and found.start() > last_end and text[found.start() - 1] == " ":
            yield found.start() - 1, found.start(), "\n", ""
        stays = found[2] != "\u00ad" and not found[4].islower()
        yield found.start(3 if stays else 2), (last_end := found.end()), "", ""


def _wrapped_chinese(text: str) -> Iterator[Edit]:
    return ((*found.span(), "", "") for found in _WRAPPED_CHINESE.finditer(text))


# Each step runs if its sign was seen. They are in the order in which one kind may hide another.
Steps = tuple[tuple[int, Callable[[str], Iterator[Edit]]], ...]
SPELLING_STEPS: Steps = (SPELLING, _invisible), (SPELLING, _spellings)
LAYOUT_STEPS: Steps = (
    (LINE_START, _quoting),
    (TAG, _tags),
    (REFERENCE, _references),
    (LINK, _links),
    (LINE_START, _line_marks),
    (EMPHASIS, _emphases),
    (EMPHASIS, _emphases),
    (LINE_END, _broken_words),
    *SPELLING_STEPS,
)
# A recognizer must judge whether a line break parts two names. To a classifier, it is never more than a space.
STEPS_FOR_CLASSES: Steps = *LAYOUT_STEPS, (LINE_BREAK, _wrapped_chinese)


class _Change(NamedTuple):
    """One step's edits: their ranges in the text before it, their ranges in the text after it, and their marks."""

    before: _Ranges
    after: _Ranges
    marks: Sequence[str]


class PlainTexts(NamedTuple):
    """Offsets count along texts that are joined by line breaks."""

    texts: Sequence[str]
    codes: np.ndarray
    offsets: np.ndarray  # where each text starts, and then one past the end
    given_offsets: np.ndarray  # the same for the user's texts
    changes: dict[int, list[_Change]]  # for each row that has any

    @classmethod
    def of(cls, texts: Sequence[str], steps: Steps = LAYOUT_STEPS, kept_marks: Collection[str] = ()) -> "PlainTexts":
        codes = encode("\n".join(texts))
        offsets, signs = np.zeros(len(texts) + 1, np.int64), np.zeros(len(texts), np.uint8)
        if not _find_signs(codes, lengths(texts), sign_table(), offsets, signs):
            return cls(texts, codes, offsets, offsets, {})
        plain, changes = list(texts), {}
        for row in signs.nonzero()[0].tolist():
            plain[row], own = _take_steps(texts[row], int(signs[row]), steps, kept_marks)
            if own:
                changes[row] = own
        if not changes:
            return cls(texts, codes, offsets, offsets, changes)
        return cls(plain, encode("\n".join(plain)), bounds_of(lengths(plain) + 1), offsets, changes)

    def restored(self, starts: np.ndarray, ends: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Ranges of the plain texts as ranges of the user's. None starts or ends in layout."""
        return self._moved(starts, ends, is_back=True)

    def located(self, starts: np.ndarray, ends: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The reverse."""
        return self._moved(starts, ends, is_back=False)

    def _moved(self, starts: np.ndarray, ends: np.ndarray, is_back: bool) -> tuple[np.ndarray, np.ndarray]:
        if not self.changes:
            return starts, ends
        offsets, new_offsets = (self.offsets, self.given_offsets) if is_back else (self.given_offsets, self.offsets)
        rows = offsets.searchsorted(starts, "right") - 1
        starts, ends = starts - offsets[rows], ends - offsets[rows]
        for number in np.flatnonzero(np.isin(rows, list(self.changes))).tolist():
            start, end, changes = int(starts[number]), int(ends[number]), self.changes[rows[number]]
            for before, after, _ in reversed(changes) if is_back else changes:
                start, end = _move(start, end, after, before) if is_back else _move(start, end, before, after)
            starts[number], ends[number] = start, end
        return starts + new_offsets[rows], ends + new_offsets[rows]

    def marks_at_edges(self, starts: np.ndarray, ends: np.ndarray) -> set[str]:
        """The marks that ranges of the user's texts start or end in. One of nothing but tags stands for all tags."""
        found, rows = set(), self.given_offsets.searchsorted(starts, "right") - 1
        for number in np.flatnonzero(np.isin(rows, list(self.changes))).tolist():
            row, own = rows[number], set()
            start, end = int(starts[number] - self.given_offsets[row]), int(ends[number] - self.given_offsets[row])
            for change in self.changes[row]:
                for edge in start, end - 1:
                    edit = bisect_right(change.before[0], edge) - 1
                    if edit >= 0 and edge < change.before[1][edit]:
                        own.add(change.marks[edit])
                start, end = _move(start, end, change.before, change.after)
            is_only_markup = not self.texts[row][start:end].strip()
            found |= {ANY_TAG if is_only_markup and mark.startswith(ANY_TAG) else mark for mark in own if mark}
        return found


def respelled(word: str) -> str:
    """A token, or a name, without invisible characters and in its usual spelling. One that is all invisible stays."""
    return word if word.isascii() else _take_steps(word, _signs_of(word), SPELLING_STEPS, ())[0] or word


def may_be_respelled(codes: np.ndarray) -> bool:
    return _has_sign(codes, sign_table(), SPELLING)


@kernel
def _has_sign(codes: np.ndarray, table: np.ndarray, sign: int) -> bool:
    seen = np.int64(0)
    for code in codes:
        seen |= np.int64(table[code])
    return bool(seen & sign)


def _signs_of(text: str) -> int:
    return _find_signs(encode(text), lengths([text]), sign_table(), np.zeros(2, np.int64), np.zeros(1, np.uint8))


def _take_steps(text: str, signs: int, steps: Steps, kept: Collection[str]) -> tuple[str, list[_Change]]:
    changes = []
    for sign, find in steps:
        if not signs & sign:
            continue
        if edits := [edit for edit in find(text) if not _is_kept(edit[3], kept)]:
            text, change = _apply(text, edits)
            changes.append(change)
            signs = _signs_of(text)
        elif sign == EMPHASIS:
            # Its second step is only for what the first uncovers.
            signs &= ~EMPHASIS
    return text, changes


def _is_kept(mark: str, kept: Collection[str]) -> bool:
    return mark in kept or (ANY_TAG in kept and mark.startswith(ANY_TAG))


def _apply(text: str, edits: list[Edit]) -> tuple[str, _Change]:
    starts, ends, replacements, marks = zip(*edits, strict=True)
    *untouched, rest = (text[start:end] for start, end in zip((0, *ends), (*starts, len(text)), strict=True))
    parts = list(chain.from_iterable(zip(untouched, replacements, strict=True)))
    edges = list(accumulate(map(len, parts)))
    return "".join(parts) + rest, _Change((starts, ends), (edges[::2], edges[1::2]), marks)


def _move(start: int, end: int, source: _Ranges, target: _Ranges) -> tuple[int, int]:
    """A range on the other side of some edits. It takes in whole replacements, but no deletion at its edges."""
    if (edit := bisect_right(source[0], start) - 1) >= 0:
        start = target[0][edit] if start < source[1][edit] else target[1][edit] + start - source[1][edit]
    if (edit := bisect_left(source[0], end) - 1) >= 0:
        end = target[1][edit] + max(end - source[1][edit], 0)
    return start, end


@kernel
def _find_signs(codes: np.ndarray, sizes: np.ndarray, table: np.ndarray, offsets: np.ndarray, signs: np.ndarray) -> int:
    """Write each text's `offsets` and `signs`, and return all signs. Returning arrays would slow a small call."""
    seen = np.int64(0)
    for text in range(len(sizes)):
        start = offsets[text]
        offsets[text + 1] = start + sizes[text] + 1
        for position in range(start, start + sizes[text]):
            own = np.int64(table[codes[np.uint64(position)]])
            if own & (LINE_START | LINE_BREAK):
                before = position - 1
                while before >= start and codes[before] in (_SPACE, _TAB, _RETURN):
                    before -= 1
                if before < start or codes[before] == _NEWLINE:
                    signs[text] |= own & LINE_START
                elif own & LINE_BREAK:
                    signs[text] |= table[codes[before]] & LINE_END
            if own:
                signs[text] |= own & ~(LINE_START | LINE_END)
        seen |= np.int64(signs[text])
    return seen  # type: ignore[return-value]
