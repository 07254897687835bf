"""Texts with highlighted stretches, as HTML for notebooks and reports."""

import zlib
from collections.abc import Iterable
from html import escape
from typing import Any


def _highlight(text: str, marks: Iterable[tuple[int, int, str, str, str]]) -> str:
    """Marks are `(start, end, colour, tooltip, label)`. One that overlaps an earlier one shows what is left."""
    parts, done = [], 0
    for start, end, colour, tooltip, label in sorted(marks):
        start = max(start, done)
        badge = f'<sub style="font-size:.7em;font-weight:600;margin-left:.25em">{escape(label)}</sub>' if label else ""
        parts += [
            escape(text[done:start]),
            f'<mark style="background:{colour};color:inherit;border-radius:.25em;padding:.1em" '
            f'title="{escape(tooltip)}">{escape(text[start:end])}{badge}</mark>',
        ]
        done = max(done, end)
    # The class stops notebooks from reading `$...$` as mathematics.
    opening = '<div class="tex2jax_ignore mathjax_ignore" style="white-space:pre-wrap;line-height:1.9">'
    return f"{opening}{''.join(parts)}{escape(text[done:])}</div>"


def entities_html(text: str, entities: Iterable[Any]) -> str:
    """`text` with its entities, or `(start, end, label)` spans, in a colour for each label."""

    def mark(start: int, end: int, label: str, _: str = "", score: float | None = None) -> tuple:
        hue = zlib.crc32(label.encode(errors="replace")) * 10 % 360  # the factor sets PER, LOC, ORG and MISC far apart
        return (start, end, f"hsl({hue} 75% 55% / .3)", label if score is None else f"{label} {score:.2f}", label)

    return _highlight(text, (mark(*entity) for entity in entities))


def effects_html(text: str, stretches: Iterable[Any]) -> str:
    """`text` with what supports a class in orange and what opposes it in blue, deeper for larger effects."""
    stretches = list(stretches)
    largest = max((abs(stretch.effect) for stretch in stretches), default=0) or 1
    return _highlight(
        text,
        (
            (
                start,
                end,
                f"hsl({28 if effect > 0 else 210} 90% 55% / {0.7 * abs(effect) / largest:.2f})",
                f"{effect:+.2f}",
                "",
            )
            for start, end, _, effect in stretches
        ),
    )
