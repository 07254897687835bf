"""Classifiers on little data, rare classes and text without evidence."""

from statistics import mean

import numpy as np
from sklearn.metrics import average_precision_score

from benchmarks import corpora, peers
from benchmarks.compare import STATIC, pipeline
from benchmarks.measure import score, table
from sknlp import ContextualVectors, datasets

SEEDS = range(3)
NO_EVIDENCE = ["", "。", "齉齾", "qzx vbnm", "Привет мир"]


def headlines():
    (X, y), (X_test, y_test) = datasets.fetch_tnews(), datasets.fetch_tnews("test")
    for size in 300, len(X):
        samples = [corpora.sample(X, y, size, seed)[:2] for seed in SEEDS]
        ours = mean(score(y_test, pipeline("tnews", None, seed).fit(*samples[seed]).predict(X_test)) for seed in SEEDS)
        svm = mean(score(y_test, peers.TfidfSVM().fit(*sample).predict(X_test)) for sample in samples)
        yield f"tnews, {size:,} rows: accuracy", f"{ours:.2f}", f"{svm:.2f}", "TF-IDF + SVM"


def rare_class(X, y, X_test, y_test):
    ours, svm, recalls = [], [], []
    for seed in range(4):
        train = corpora.by_class(X, y, {1: 760, 0: 40}, seed)
        test, labels = corpora.by_class(X_test, y_test, {1: 5700, 0: 300}, seed)
        is_rare, model = np.equal(labels, 0), pipeline("shopping", None, seed)
        ours.append(average_precision_score(is_rare, model.fit(*train).predict_proba(test)[:, 0]))
        svm.append(average_precision_score(is_rare, -peers.TfidfSVM().fit(*train).model.decision_function(test)))
        recalls.append(np.mean(model.set_params(net__class_weight="balanced").fit(*train).predict(test)[is_rare] == 0))
    yield (
        "shopping, 40 of 800 rows negative: average precision",
        f"{mean(ours):.3f}",
        f"{mean(svm):.3f}",
        "TF-IDF + SVM",
    )
    yield 'The same with `class_weight="balanced"`: recall', f"{mean(recalls):.2f}", "", ""


def confidence(X, y, X_test, _):
    surest, rises = [], []
    for seed in SEEDS:
        rows, labels = corpora.by_class(X, y, {0: 400, 1: 400}, seed)
        once, thrice = (pipeline("shopping", None, seed).fit(rows * times, labels * times) for times in (1, 3))
        surest.append(once.predict_proba(NO_EVIDENCE).max())
        rises.append(thrice.predict_proba(X_test).max(axis=1).mean() - once.predict_proba(X_test).max(axis=1).mean())
    yield "shopping, 800 balanced rows: surest answer without evidence", f"{max(surest):.2f}", "", ""
    yield "The same rows three times: rise in mean confidence", f"{mean(rises):.3f}", "", ""


def few_examples():
    peer, vectors = peers.SentenceEmbeddings(STATIC[True]), ContextualVectors(STATIC[True])
    for corpus, sizes in ("banking77", (385, 770)), ("sst2", (16, 100, 1000)):
        X, y, X_test, y_test = corpora.load(corpus)
        for size in sizes:
            sample = corpora.sample(X, y, size)[:2]
            scores = (score(y_test, model.fit(*sample).predict(X_test)) for model in (pipeline(corpus, vectors), peer))
            yield f"{corpus}, {size:,} rows, MiniLM: accuracy", *(f"{s:.2f}" for s in scores), "Sentence embeddings"


def run(options):
    shopping = corpora.load("shopping")
    parts = headlines(), rare_class(*shopping), confidence(*shopping), few_examples()
    table("Little data", ("What", "sknlp", "Peer", "The peer is"), (row for part in parts for row in part))
