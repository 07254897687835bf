"""Bundled samples (`load_*`) and public corpora (`fetch_*`). Each function returns `X, y`."""

from sknlp.datasets.bundled import load_entities, load_opinions, load_reviews, load_spans
from sknlp.datasets.fetch import (
    fetch_banking77,
    fetch_goemotions,
    fetch_mams,
    fetch_msra,
    fetch_resume,
    fetch_shopping,
    fetch_sst2,
    fetch_tnews,
    fetch_uner_zh,
    fetch_waimai,
)

__all__ = [
    "fetch_banking77",
    "fetch_goemotions",
    "fetch_mams",
    "fetch_msra",
    "fetch_resume",
    "fetch_shopping",
    "fetch_sst2",
    "fetch_tnews",
    "fetch_uner_zh",
    "fetch_waimai",
    "load_entities",
    "load_opinions",
    "load_reviews",
    "load_spans",
]
