"""A new process opens a model and predicts one short text. Times are processor times, from the process's start."""

import os
import pickle
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

import sknlp
from benchmarks import corpora
from benchmarks.measure import table
from benchmarks.texts import as_text

_RUNS = 3
_FLOOR = "import sklearn.pipeline, numba"
# A child's peak as the parent sees it would start from the parent's own.
_REPORT = """
import re, time
print(time.process_time(), int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]) * 1024 / 1e6)
"""
_TRAIN = """
import pickle, sys, sknlp
X, y, is_ner = pickle.load(open(sys.argv[1], "rb"))
model = sknlp.make_ner_pipeline(random_state=0) if is_ner else sknlp.make_sentiment_pipeline(random_state=0)
sknlp.save((sknlp.EntityRecognizer(model) if is_ner else model).fit(X, y), sys.argv[2])
"""
_MODELS = {
    "conll2003": ("An English recognizer", "The company opened an office in London on Monday."),
    "resume": ("A Chinese recognizer", "他毕业于北京大学，现任公司董事长。"),
    "waimai": ("A Chinese classifier", "送餐很快，味道也不错。"),
}


def cost(code, cache, checkout, *arguments):
    """The seconds and the peak MB of a new process, which keeps its caches in this folder."""
    environment = os.environ | {"NUMBA_CACHE_DIR": str(cache), "PYTHONPATH": str(checkout)}
    command = [sys.executable, "-P", "-c", code + _REPORT, *arguments]
    printed = subprocess.run(command, env=environment, stdout=subprocess.PIPE, check=True).stdout
    return np.array(printed.split()[-2:], float)


def row(corpus, folder, before):
    """Each checkout trains its own model, since an earlier one cannot read a later format."""
    (name, text), here = _MODELS[corpus], Path(sknlp.__file__).parent.parent
    X, y = corpora.load(corpus)[:2]
    X, y = as_text(X, y, " " * (corpus in corpora.ENGLISH)) if corpus in corpora.NER else (X, y)
    (folder / "data").write_bytes(pickle.dumps((X, y, corpus in corpora.NER)))
    for checkout, model in [(here, "new"), *([(before, "old")] if before else [])]:
        cost(_TRAIN, folder / f"training {model}", checkout, folder / "data", folder / model)
    answer = f"import sys, sknlp; sknlp.load(sys.argv[1]).predict([{text!r}])"
    warm_up = "import sys, sknlp; sknlp.warm_up(sknlp.load(sys.argv[1]))"
    runs = []
    for run in range(_RUNS):
        cache = folder / f"{corpus} {run}"
        own = [cost(code, cache, here, folder / "new") for code in (_FLOOR, answer, warm_up, answer)]
        runs.append([*own, cost(answer, cache / "old", before, folder / "old") if before else [np.nan] * 2])
    floor, cold, warming, warm, old = np.median(runs, axis=0)
    return (
        f"{name} ({corpus})",
        f"{floor[0]:.2f} s, {floor[1]:.0f} MB",
        *(f"{seconds / floor[0]:.2f}×, +{peak - floor[1]:.0f} MB" for seconds, peak in (cold, warm)),
        f"{warming[0]:.1f} s, +{warming[1] - floor[1]:.0f} MB",
        f"{warming[0] / old[0]:.2f} of {old[0]:.1f} s" if before else "needs `--before`",
    )


def run(options):
    header = (
        "Model",
        "Importing scikit-learn and numba",
        "First answer, caches empty",
        "First answer after `warm_up`",
        "`warm_up`, caches empty",
        "That, against the earlier checkout's first answer",
    )
    with tempfile.TemporaryDirectory() as folder:
        rows = (row(corpus, Path(folder), options.before) for corpus in corpora.available(_MODELS))
        table("The first answer", header, rows)
