"""The HTML report. It has no scripts and loads nothing."""

from typing import Any

_WIDTH, _HEIGHT = 460, 200
_LEFT, _RIGHT, _TOP, _BOTTOM = 48, _WIDTH - 12, 12, _HEIGHT - 34
_MOST_EPOCH_TICKS = 10


def render(template: str, **values: Any) -> str:
    from jinja2 import Environment, PackageLoader, StrictUndefined

    loader = PackageLoader("sknlp.report", "")
    environment = Environment(
        loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    return environment.get_template(template).render(values)


def learning_curves(history: list[dict[str, Any]]) -> dict[str, Any]:
    titles = {"loss": "Loss", "acc": "Accuracy"}
    curves = [_curve(history, key, title) for key, title in titles.items() if history and f"train_{key}" in history[0]]
    frame = {"width": _WIDTH, "height": _HEIGHT, "left": _LEFT, "right": _RIGHT, "bottom": _BOTTOM}
    return {"curves": curves, "frame": frame}


def _curve(history: list[dict[str, Any]], measure: str, title: str) -> dict[str, Any]:
    """A chart in the coordinates of its SVG."""
    series = {
        name: [row[f"{prefix}_{measure}"] for row in history]
        for name, prefix in (("training", "train"), ("validation", "valid"))
        if f"{prefix}_{measure}" in history[0]
    }
    values = [value for line in series.values() for value in line]
    low, high = min(values), max(values)

    def across(epoch: int) -> float:
        return round(_LEFT + epoch / max(len(history) - 1, 1) * (_RIGHT - _LEFT), 1)

    def down(value: float) -> float:
        return round(_BOTTOM - (value - low) / (high - low or 1) * (_BOTTOM - _TOP), 1)

    lines = {name: [(across(epoch), down(value)) for epoch, value in enumerate(line)] for name, line in series.items()}
    epochs = range(0, len(history), -(-len(history) // _MOST_EPOCH_TICKS))
    value_ticks = {value: down(value) for value in (low, (low + high) / 2, high)}
    epoch_ticks = {epoch + 1: across(epoch) for epoch in epochs}
    return {"title": title, "lines": lines, "epoch_ticks": epoch_ticks, "value_ticks": value_ticks}
