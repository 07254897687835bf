"""Texts with highlighted stretches, as HTML for notebooks and reports."""

import zlib
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from html import escape
from itertools import pairwise
from typing import NamedTuple

# Each has a colour name of its own. They are opaque, so that an entity inside another keeps its colour,
# and light, so that dark text reads on them whatever the page's background.
_PALETTE = (
    "#8fbcff",  # blue
    "#ffb056",  # orange
    "#7fdc7a",  # green
    "#ff9fe5",  # pink
    "#fff066",  # yellow
    "#8af2f0",  # cyan
    "#ff8078",  # red
    "#bd9cff",  # violet
    "#c4a98a",  # brown
    "#d5d9dd",  # grey
)
_ORANGE, _BLUE = 28, 210
_MOST_PADDED_LEVELS = 4


class _Mark(NamedTuple):
    start: int
    end: int
    style: str
    tooltip: str
    badge: str = ""


def type_colours(labels: Iterable[str]) -> dict[str, str]:
    """A colour for each label: the same from one text to the next, unless another label here has taken it."""
    colours: dict[str, str] = {}
    free: list[str] = []
    for label in sorted(set(labels)):
        free = free or list(_PALETTE)
        usual = zlib.crc32(label.encode(errors="replace")) % len(_PALETTE)
        colours[label] = next(colour for colour in _PALETTE[usual:] + _PALETTE if colour in free)
        free.remove(colours[label])
    return colours


def entities_html(text: str, entities: Iterable[Sequence], colours: Mapping[str, str] | None = None) -> str:
    """`text` with its entities, or `(start, end, label)` spans, in a colour for each label. They may overlap."""
    entities = list(entities)
    palette = colours or type_colours(entity[2] for entity in entities)

    def mark(start: int, end: int, label: str, _: str = "", score: float | None = None) -> _Mark:
        tooltip = label if score is None else f"{label} {score:.2f}"
        return _Mark(start, end, f"background:{palette[label]};color:#111;box-shadow:0 0 0 1px #0004", tooltip, label)

    return _highlight(text, [mark(*entity) for entity in entities])


def effects_html(text: str, stretches: Iterable[Sequence]) -> str:
    """`text` with what supports a class in orange and what opposes it in blue, deeper for larger effects."""
    effects = [(start, end, effect) for start, end, _, effect in stretches]
    largest = max((abs(effect) for _, _, effect in effects), default=0) or 1
    marks = [
        _Mark(start, end, f"background:{effect_colour(effect / largest)};color:inherit", f"{effect:+.2f}")
        for start, end, effect in effects
    ]
    return _highlight(text, marks)


def effect_colour(strength: float) -> str:
    """The colour of an effect, from -1 for the strongest against a class to 1 for the strongest for it."""
    return f"hsl({_ORANGE if strength > 0 else _BLUE} 90% 55% / {0.7 * abs(strength):.2f})"


def _highlight(text: str, marks: list[_Mark]) -> str:
    """Marks nest. One that crosses the end of another is drawn in pieces, with its badge on the last."""
    starting = defaultdict(list)
    for mark in marks:
        starting[mark.start].append(mark)
    edges = sorted({0, len(text), *starting, *(mark.end for mark in marks)})
    parts: list[str] = []
    opened: list[_Mark] = []
    levels = 1
    for position, following in pairwise([*edges, len(text)]):
        to_open = starting[position]
        while any(mark.end <= position for mark in opened):
            mark = opened.pop()
            goes_on = mark.end > position
            parts += [_badge("…" if goes_on else mark.badge), "</mark>"]
            to_open += [mark] * goes_on
        for mark in sorted(to_open, key=lambda mark: -mark.end):
            # An outer mark stands out above and below those inside it.
            padding = f"max(.1em,calc((var(--levels) - {len(opened) + 1})*.2em + .1em)) .15em"
            style = f"{mark.style};border-radius:.25em;padding:{padding}"
            parts.append(f'<mark style="{style}" title="{escape(mark.tooltip)}">')
            opened.append(mark)
        levels = min(max(levels, len(opened)), _MOST_PADDED_LEVELS)
        parts.append(escape(text[position:following]))
    style = f"white-space:pre-wrap;line-height:{1.5 + 0.4 * levels:.1f};--levels:{levels}"
    # The classes stop notebooks from reading `$...$` as mathematics.
    return f'<div class="tex2jax_ignore mathjax_ignore" style="{style}">{"".join(parts)}</div>'


def _badge(label: str) -> str:
    style = "font-size:.7em;font-weight:600;margin-left:.25em;vertical-align:baseline;line-height:1"
    return f'<sub style="{style}">{escape(label)}</sub>' if label else ""
