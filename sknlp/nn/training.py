"""From a module and examples to a trained net."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from skorch.callbacks import EarlyStopping
from skorch.helper import predefined_split

from sknlp.base.progress import progress
from sknlp.features.examples import Examples
from sknlp.nn.callbacks import EpochReport, Progress, Schedule, Scores
from sknlp.nn.net import Net


@dataclass(frozen=True)
class Course:
    """How a net is trained, beyond its optimiser."""

    schedule: str | Mapping[str, float]
    patience: int | None  # None never stops early
    verbose: int
    callbacks: Sequence[Any]
    label_names: Sequence[str]


def train(net: Net, course: Course, examples: Examples, held_out: Examples | None) -> list[dict[str, Any]]:
    """Train `net`, and return its history as builtins."""
    scores = Scores(course.label_names)
    with progress("Training", 1.0, show=0 < course.verbose < 2) as advance:
        callbacks: list = [("schedule", Schedule(course.schedule)), ("scores", scores)]
        if course.verbose:
            callbacks.append(("report", EpochReport(scores) if course.verbose > 1 else Progress(advance)))
        callbacks += course.callbacks
        if held_out is not None and course.patience is not None:
            callbacks.append(("stopping", EarlyStopping(patience=course.patience, threshold=0, load_best=True)))
        net.callbacks = callbacks
        net.initialize_callbacks()
        net.train_split = None if held_out is None else predefined_split(net.get_dataset(held_out))
        net.partial_fit(examples)
    net.train_split = None
    return [
        {name: np.asarray(value).item() for name, value in row.items() if np.isscalar(value)} for row in net.history
    ]
