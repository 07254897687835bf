"""Clocks, memory, scores and tables."""

import gc
import multiprocessing
import os
import re
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from statistics import median
from unittest.mock import patch

import numpy as np
from seqeval.metrics import f1_score


def timed(function, *arguments):
    """The result, and the seconds it took."""
    gc.collect()
    start = time.perf_counter()
    return function(*arguments), time.perf_counter() - start


@contextmanager
def one_core():
    """sknlp reads this at each call, as it is set in joblib's workers."""
    with patch.dict(os.environ, OMP_NUM_THREADS="1"):
        yield


def pace(function, *arguments, passes=5):
    """The median seconds of a few calls."""
    return median(timed(function, *arguments)[1] for _ in range(passes))


def apart(function, *arguments):
    """Call in a new process, so that memory and caches start clean."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def memory(field="VmHWM", process="self"):
    """The peak (or with VmRSS, the present) resident memory in MB; NaN except on Linux."""
    status = Path(f"/proc/{process}/status")
    found = status.exists() and re.search(rf"{field}:\s*(\d+)", status.read_text())
    return int(found[1]) * 1024 / 1e6 if found else np.nan


def score(true, predicted):
    """Entity F1 by seqeval, or accuracy, in percent."""
    if isinstance(true[0], list):
        return 100 * f1_score(true, list(predicted))
    return 100 * np.mean(np.array(true) == np.array(predicted))


def span_f1(true, predicted):
    """F1 on exact spans, in percent."""
    sides = [{(row, *span[:3]) for row, spans in enumerate(rows) for span in spans} for rows in (true, predicted)]
    return 200 * len(sides[0] & sides[1]) / (len(sides[0]) + len(sides[1]))


def entity_scores(true, predicted):
    """Each predicted entity's score, and whether it is right."""
    pairs = [(entity.score, entity[:3] in spans) for spans, row in zip(true, predicted, strict=True) for entity in row]
    return map(np.array, zip(*pairs, strict=True))


def calibration_error(confidences, correct):
    """The mean gap between confidence and accuracy, over ten equal bins."""
    confidences = np.asarray(confidences)
    gaps = np.bincount(np.minimum(confidences * 10, 9).astype(int), confidences - np.asarray(correct))
    return np.abs(gaps).sum() / len(confidences)


def table(title, header, rows):
    print(f"\n### {title}\n\n| {' | '.join(header)} |\n|{'---|' * len(header)}", flush=True)
    for row in rows:
        print(f"| {' | '.join(map(str, row))} |", flush=True)
