"""What every reader gives: samples with their places, and a count of the rows that were left out."""

from typing import NamedTuple


class Labelled(NamedTuple):
    """Samples, their labels, and where each stands, such as "reviews.csv, line 12"."""

    X: list
    y: list
    places: list[str]
