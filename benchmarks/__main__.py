"""Measure sknlp beside its peers, and print Markdown tables: python -m benchmarks [SECTION ...]"""

import argparse
import os
import platform
from importlib.metadata import version

from benchmarks import (
    classes,
    compare,
    cost,
    distillation,
    few,
    first,
    interfaces,
    labels,
    opinions,
    own,
    presets,
    raw,
    speed,
    vectors,
)
from benchmarks.keeping import keep_encodings

SECTIONS = {
    "ner": compare.ner,
    "text": compare.text,
    "speed": speed.run,
    "raw": raw.run,
    "classes": classes.run,
    "labels": labels.run,
    "own": own.run,
    "opinions": opinions.run,
    "presets": presets.run,
    "cost": cost.run,
    "first": first.run,
    "interfaces": interfaces.run,
    "vectors": vectors.run,
    "fidelity": vectors.fidelity,
    "encoding": vectors.encoding,
    "distillation": distillation.run,
    "few": few.run,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", help=f"any of {', '.join(SECTIONS)}; by default all")
    parser.add_argument("--spacy", action="store_true", help="also train spaCy's CNN on conll2003")
    parser.add_argument("--plot", help="where the vectors section, or the few section, draws its curves")
    parser.add_argument("--before", metavar="FOLDER", help="an earlier checkout, to compare the first answer with")
    parser.add_argument("--keep", metavar="FOLDER", help="keep encoders' outputs here, and use those already kept")
    options = parser.parse_args()
    if unknown := set(options.sections) - set(SECTIONS):
        parser.error(f"no such section: {', '.join(unknown)}")
    if options.keep:
        keep_encodings(options.keep)
    versions = ", ".join(f"{name} {version(name)}" for name in ("scikit-learn", "torch", "numba", "numpy"))
    print(f"{os.cpu_count()} cores, Python {platform.python_version()}, {versions}")
    for name in options.sections or SECTIONS:
        SECTIONS[name](options)
