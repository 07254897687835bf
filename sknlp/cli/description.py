"""`sknlp info`."""

from pathlib import Path
from typing import Any

from sknlp import persistence
from sknlp.base.state import best_of
from sknlp.unwrapping import as_recognizer, describe, is_multilabel, last_step, steps_of


def run(path: Path) -> str:
    model = best_of(persistence.load(path))
    recognizer, head = as_recognizer(model), last_step(model)
    labels = list(getattr(head, "classes_", []))
    if recognizer:
        task = "ner, with nested entities" if recognizer.inner_taggers_ else "ner"
        labels = recognizer.labels
    else:
        task = "sentiment, with several labels a text" if is_multilabel(model) else "sentiment"
    n_samples = getattr(model, "n_samples_", getattr(head, "n_samples_", None))
    facts = {
        "Task": task,
        "Model": describe(model),
        "Labels": ", ".join(map(str, labels)),
        "Training size": "not recorded" if n_samples is None else f"{n_samples:,} samples",
        "Format version": persistence.format_version(path),
    }
    if patterns := getattr(model, "patterns", None):
        facts["Patterns"] = ", ".join(f"{len(entries):,} for {label}" for label, entries in patterns.items())
    lines = [f"{name}: {value}" for name, value in facts.items()]
    for step in steps_of(model):
        lines += ["", f"Settings of {type(step).__name__}"]
        lines += [f"  {name}={_brief(value)}" for name, value in step.get_params(deep=False).items()]
    return "\n".join(lines)


def _brief(value: Any, width: int = 100) -> str:
    text = " ".join(repr(value).split())
    return text if len(text) <= width else f"{text[: width - 1]}…"
