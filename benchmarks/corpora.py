"""The splits, each as `X_train, y_train, X_test, y_test`, with IOB2 tags."""

import os
from pathlib import Path

from seqeval.metrics.sequence_labeling import get_entities
from sklearn.model_selection import train_test_split

from sknlp import datasets
from sknlp.io import read_conll

NER = ("conll2003", "resume", "uner_zh", "msra")
TEXT = ("waimai", "waimai_tw", "shopping", "sst2", "banking77")
ENGLISH = ("conll2003", "sst2", "banking77")


def local(name):
    """A file that may not be redistributed, and so has no fetcher."""
    return Path(os.environ.get("SKNLP_DATA", ".")) / name


def available(names):
    for name in names:
        if name in ("conll2003", "cs224d") and not local(name).is_dir():
            print(f"\nSkipping {name}: put its folder under SKNLP_DATA.")
        else:
            yield name


def _iob2(X, y):
    rewritten = [["O"] * len(tags) for tags in y]
    for old, new in zip(y, rewritten, strict=True):
        for name, first, last in get_entities(["I" + tag[1:] if tag[0] == "M" else tag for tag in old]):
            new[first : last + 1] = [f"B-{name}", *[f"I-{name}"] * (last - first)]
    return X, rewritten


def _fifth(X, y, stratify):
    parts = train_test_split(X, y, test_size=0.2, random_state=0, stratify=y if stratify else None)
    return parts[0], parts[2], parts[1], parts[3]


def load(name):
    if name == "conll2003":
        return tuple(part for file in ("train", "testb") for part in _iob2(*read_conll(local(f"{name}/eng.{file}"))))
    if name == "waimai_tw":
        return _fifth(*datasets.fetch_waimai(script="traditional"), stratify=True)
    fetch = getattr(datasets, f"fetch_{name}")
    if name == "msra":
        return _fifth(*_iob2(*fetch()), stratify=False)
    if name in ("waimai", "shopping"):
        return _fifth(*fetch(), stratify=True)
    return tuple(
        part for subset in ("train", "test") for part in (_iob2(*fetch(subset)) if name in NER else fetch(subset))
    )
