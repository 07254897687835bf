"""Contextual vectors, and learning curves for each choice of vectors."""

from statistics import mean

import numpy as np

from benchmarks import corpora
from benchmarks.compare import pipeline, static_vectors
from benchmarks.measure import apart, score, table, timed
from sknlp import ContextualVectors

ENCODERS = {True: "google-bert/bert-base-cased", False: "google-bert/bert-base-chinese"}
SIZES = (200, 1000, 5000)
CURVES = {"conll2003": "entity F1", "sst2": "accuracy"}


def run_one(corpus):
    X, y, X_test, y_test = corpora.load(corpus)
    encoder = ContextualVectors(ENCODERS[corpus in corpora.ENGLISH])
    model, fit_seconds = timed(pipeline(corpus, encoder).fit, X, y)
    features, encode_seconds = timed(model[0].transform, X_test)
    speed = features.bounds[-1] / encode_seconds
    row = (
        corpus,
        f"`{encoder.name}`",
        f"{score(y_test, model[-1].predict(features)):.2f}",
        f"{fit_seconds:.0f}",
        f"{speed:,.0f}",
    )

    def on_sample(vectors, size, seed):
        rows = np.random.default_rng(seed).permutation(len(X))[:size]
        fitted = pipeline(corpus, vectors, seed).fit([X[i] for i in rows], [y[i] for i in rows])
        return score(y_test, fitted.predict(X_test))

    curves = {}
    if corpus in CURVES:
        for name, vectors, seeds in (
            ("none", None, 3),
            ("static", static_vectors(corpus), 3),
            ("contextual", encoder, 1),
        ):
            curves[name] = [mean(on_sample(vectors, size, seed) for seed in range(seeds)) for size in SIZES]
    return row, curves


def run(options):
    curves = {}

    def rows():
        for corpus in corpora.available(["conll2003", "uner_zh", "sst2", "waimai"]):
            row, curves[corpus] = apart(run_one, corpus)
            yield row

    table("Contextual vectors", ("Corpus", "Encoder", "F1 or accuracy", "Fit (s)", "Tokens/s"), rows())
    lines = [
        (corpus, name, *(f"{s:.1f}" for s in scores)) for corpus in curves for name, scores in curves[corpus].items()
    ]
    table("Learning curves", ("Corpus", "Vectors", *(f"{size:,} sentences" for size in SIZES)), lines)
    if options.plot:
        plot({corpus: lines for corpus, lines in curves.items() if lines}, options.plot)


def plot(curves, path):
    from matplotlib.figure import Figure

    figure = Figure(figsize=(4.2 * len(curves), 3.3), layout="constrained")
    for axes, (corpus, lines) in zip(figure.subplots(1, len(curves), squeeze=False)[0], curves.items(), strict=True):
        for name, scores in reversed(lines.items()):
            axes.semilogx(SIZES, scores, marker="o", label=name)
        axes.set(title=corpus, xlabel="training sentences", ylabel=CURVES[corpus])
        axes.set_xticks(SIZES, [f"{size:,}" for size in SIZES])
        axes.minorticks_off()
        axes.grid(alpha=0.3)
        axes.legend(title="vectors", loc="lower right")
    figure.savefig(path, dpi=110)
