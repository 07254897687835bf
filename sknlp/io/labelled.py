"""What every reader gives: samples with their places, and a count of what was left out."""

import warnings
from collections.abc import Sequence
from typing import Self

from sknlp.base.labelled import Labelled
from sknlp.io.description import Description

# A run of samples without labels is taken for unfinished work if it is this long, this share of the file, and this
# unlikely by chance.
_SHORTEST_RUN, _SMALLEST_SHARE, _CHANCE = 20, 0.05, 1e-6


class Collector:
    """Gathers a file's samples, so that none can be left out without being counted."""

    def __init__(self, description: Description, noun: str, reasons: Sequence[str] = ()) -> None:
        self.name, self.unit, self.place, self.noun = description.name, description.unit, description.place, noun
        self.X: list = []
        self.y: list = []
        # A line or record number, or a file's name where `unit` is "file".
        self.numbers: list = []
        self._skipped: dict[str, list] = {reason: [] for reason in reasons}

    def add(self, number: int | str, sample: object, labels: object) -> None:
        self.X.append(sample)
        self.y.append(labels)
        self.numbers.append(number)

    def skip(self, number: int | str, reason: str) -> None:
        """Count a sample that is left out. `reason` reads well after the noun, as in "row(s) without a text"."""
        self._skipped.setdefault(reason, []).append(number)

    def settle_unannotated(self, unannotated: str | None, what: str) -> None:
        """Deal with a long run of empty label lists at either end, which is how tools export unfinished work."""
        filled = [index for index, labels in enumerate(self.y) if labels]
        if unannotated == "keep" or not filled:
            return
        empty_share = 1 - len(filled) / (filled[-1] - filled[0] + 2)
        # The tail goes first, so that the head's indices stay.
        for run in (slice(filled[-1] + 1, None), slice(filled[0])):
            numbers = self.numbers[run]
            is_long = len(numbers) >= max(_SHORTEST_RUN, _SMALLEST_SHARE * len(self.y))
            if not is_long or empty_share ** len(numbers) > _CHANCE:
                continue
            if unannotated is None:
                raise ValueError(
                    f"{self.place(numbers[0])}: the {'last' if run.start else 'first'} {len(numbers):,} texts have no "
                    f"{what}, unlike the others. Pass unannotated='skip' if nobody has annotated them yet, or "
                    "unannotated='keep' if they have none."
                )
            for number in numbers:
                self.skip(number, "that nobody annotated")
            del self.X[run], self.y[run], self.numbers[run]

    def finish(self, if_empty: str) -> Self:
        """Refuse a file without samples, and give one warning for all that was skipped."""
        noun = f"{self.noun}(s) " if self.noun else ""
        counts = [
            f"{len(numbers)} {'' if index else noun}{reason}"
            for index, (reason, numbers) in enumerate(self._skipped.items())
        ]
        skipped = [number for numbers in self._skipped.values() for number in numbers]
        summary = f"{' and '.join(counts)}, the first at {self.unit} {min(skipped)}." if skipped else ""
        if not self.X:
            raise ValueError(f"{self.name}: {if_empty}" + (summary and f" Skipped {summary}"))
        if skipped:
            warnings.warn(f"{self.name}: skipped {summary}", stacklevel=5)
        return self

    def with_places(self) -> Labelled:
        return Labelled(self.X, self.y, list(map(self.place, self.numbers)))
