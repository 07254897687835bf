"""Prediction on a busy machine, with many entity types, and with many patterns."""

import copy
import multiprocessing
import random
import time
import zlib
from statistics import median

from benchmarks import corpora, texts
from benchmarks.compare import pipeline
from benchmarks.measure import pace, table
from sknlp import EntityRecognizer

SECONDS, ROUNDS = 4, 3


def work(model, X, barrier, results):
    model.predict(X)
    barrier.wait()
    start, calls = time.perf_counter(), 0
    while time.perf_counter() - start < SECONDS:
        model.predict(X)
        calls += 1
    results.put(calls / (time.perf_counter() - start))


def total_pace(model, X, n_processes):
    context = multiprocessing.get_context("spawn")
    barrier, results = context.Barrier(n_processes), context.Queue()
    for _ in range(n_processes):
        context.Process(target=work, args=(model, X, barrier, results)).start()
    return sum(results.get(timeout=300) for _ in range(n_processes))


def slowing(slow, fast, X):
    """The two take turns, since a shared machine's speed drifts."""
    return median(pace(slow.predict, X) / pace(fast.predict, X) for _ in range(ROUNDS))


def split_types(X, y):
    """Sixteen types for each one, by a hash of the entity's first word."""
    for tokens, tags in zip(X, y, strict=True):
        tags = list(tags)
        for start, end, _ in texts.token_spans(tags):
            tags[start:end] = [f"{tag}{zlib.crc32(tokens[start].encode()) % 16}" for tag in tags[start:end]]
        yield tags


def rows():
    (X, y, *_), news = corpora.load("conll2003"), corpora.news()
    model, many = (pipeline("conll2003").fit(X, tags) for tags in (y, list(split_types(X, y))))
    yield (
        "Four processes at once: their total against one alone",
        f"{median(total_pace(model, news, 4) / total_pace(model, news, 1) for _ in range(ROUNDS)):.2f}",
    )
    yield "64 entity types against 4: time for tags", f"{slowing(many, model, news):.1f}×"

    raw, plain = list(map(" ".join, news)), EntityRecognizer.from_fitted(model)
    yield "The same for scored entities", f"{slowing(EntityRecognizer.from_fitted(many), plain, raw):.1f}×"
    rng, words = random.Random(0), sorted({token for tokens in X for token in tokens if token.istitle()})
    names = [" ".join(rng.choices(words, k=rng.randint(2, 3))) for _ in range(98_000)] + rng.sample(words, 2000)
    with_names = copy.copy(plain).set_params(patterns={"NAME": names})
    yield "100,000 names in `patterns` against none: time", f"{slowing(with_names, plain, raw):.2f}×"


def run(options):
    if len(list(corpora.available(["conll2003", "unlabelled"]))) == 2:
        table("Speed under strain", ("What", "Measured"), rows())
