"""The HTML report. It has no scripts and loads nothing."""

from collections.abc import Sequence
from html import escape
from pathlib import Path
from typing import Any

from sknlp.metrics import MEASURES
from sknlp.report.mistakes import Mistake

_WIDTH, _HEIGHT, _LEFT, _BELOW = 460, 200, 48, 34
_MOST_UPRIGHT_COLUMNS = 9


def render(
    headline: tuple[str, float],
    n_samples: int,
    scores: dict[str, dict[str, float]],
    confusion: list[list],
    history: list[dict[str, Any]],
    mistakes: Sequence[Mistake],
) -> str:
    title = f"{headline[0]} {headline[1]:.4f}"
    curves = _curve(history, "loss", "Loss") + _curve(history, "acc", "Accuracy") if history else ""
    return f"""<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>{title}: sknlp report</title>
<style>{(Path(__file__).parent / "page.css").read_text(encoding="utf-8")}</style>
<h1>{title} <small>on {n_samples:,} samples</small></h1>
<h2>Scores</h2>
{_scores(scores)}
<h2>Confusion matrix</h2>
{_confusion(confusion)}
<h2>Training curve</h2>
{curves or "<p>This model keeps no training history.</p>"}
<h2>Most confident mistakes</h2>
{"".join(map(_mistake, mistakes)) or "<p>There are none.</p>"}
</html>
"""


def _table(kind: str, header: Sequence[str], rows: Sequence[tuple[str, str]]) -> str:
    head = "".join(f"<th><span>{escape(name)}</span></th>" for name in header)
    body = "".join(f"<tr><th>{escape(name)}</th>{cells}</tr>\n" for name, cells in rows)
    return (
        f'<div class="scroll"><table class="{kind}"><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table></div>'
    )


def _scores(scores: dict[str, dict[str, float]]) -> str:
    def cells(row: dict[str, float]) -> str:
        bars = (f'<td class="bar" style="--share:{row[name]:.0%}">{row[name]:.4f}</td>' for name in MEASURES)
        return f"{''.join(bars)}<td>{row['support']:,.0f}</td>"

    return _table("scores", ["", *MEASURES, "support"], [(name, cells(row)) for name, row in scores.items()])


def _confusion(confusion: list[list]) -> str:
    header, *rows = confusion

    def cells(name: str, counts: list[int]) -> str:
        return "".join(
            f'<td class="{"right" if column == name else "wrong"}" style="--depth:{(count / sum(counts)) ** 0.5:.2f}" '
            f'title="{escape(name)} → {escape(column)}">{count}</td>'
            if count
            else "<td>·</td>"
            for column, count in zip(header[1:], counts, strict=True)
        )

    kind = "matrix" if len(header) <= _MOST_UPRIGHT_COLUMNS else "matrix dense"
    return _table(kind, header, [(name, cells(name, counts)) for name, *counts in rows])


def _curve(history: list[dict[str, Any]], measure: str, title: str) -> str:
    series = {
        name: [row[f"{prefix}_{measure}"] for row in history]
        for name, prefix in (("training", "train"), ("validation", "valid"))
        if f"{prefix}_{measure}" in history[0]
    }
    values = [value for line in series.values() for value in line]
    low, high = min(values), max(values)
    floor, right = _HEIGHT - _BELOW, _WIDTH - 12

    def point(epoch: int, value: float) -> tuple[float, float]:
        across = epoch / max(len(history) - 1, 1)
        return _LEFT + across * (right - _LEFT), floor - (value - low) / (high - low or 1) * (floor - 12)

    parts = []
    for value in (low, (low + high) / 2, high):
        y = point(0, value)[1]
        parts.append(
            f'<path d="M{_LEFT} {y:.1f}H{right}"/><text x="{_LEFT - 6}" y="{y + 4:.1f}" class="y">{value:.3f}</text>'
        )
    for epoch in range(0, len(history), -(-len(history) // 10)):
        parts.append(f'<text x="{point(epoch, low)[0]:.1f}" y="{floor + 16}">{epoch + 1}</text>')
    parts.append(f'<text x="{(_LEFT + right) / 2}" y="{_HEIGHT - 3}">epoch</text>')
    for name, line in series.items():
        points = [point(*pair) for pair in enumerate(line)]
        parts.append(f'<polyline class="{name}" points="{" ".join(f"{x:.1f},{y:.1f}" for x, y in points)}"/>')
        parts += [f'<circle class="{name}" cx="{x:.1f}" cy="{y:.1f}" r="2.5"/>' for x, y in points]
    legend = " ".join(f'<span class="{name}">● {name}</span>' for name in series)
    svg = f'<svg viewBox="0 0 {_WIDTH} {_HEIGHT}" role="img" aria-label="{title} by epoch">{"".join(parts)}</svg>'
    return f"<figure><figcaption><b>{title}</b> {legend}</figcaption>{svg}</figure>"


def _mistake(mistake: Mistake) -> str:
    confidence = "" if mistake.confidence is None else f", confidence {mistake.confidence:.3f}"
    lines = "".join(f"<dt>{escape(caption)}</dt><dd>{shown}</dd>" for caption, shown in mistake.lines)
    return f"<article><header>Sample {mistake.row + 1}{confidence}</header><dl>{lines}</dl></article>\n"
