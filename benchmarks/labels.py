"""Several labels a row, nested entities, unknown tags, and finding wrong labels."""

import random
import warnings
from statistics import mean

import numpy as np
from sklearn.metrics import f1_score
from sklearn.preprocessing import MultiLabelBinarizer

from benchmarks import corpora, peers, texts
from benchmarks.compare import pipeline
from benchmarks.measure import pace, score, span_f1, table, timed
from sknlp import EntityRecognizer, datasets, report

SEEDS = range(3)


def emotions():
    (X, y), (X_test, y_test) = datasets.fetch_goemotions(), datasets.fetch_goemotions("test")
    binarizer = MultiLabelBinarizer().fit(y)
    y, y_test = binarizer.transform(y), binarizer.transform(y_test)
    pipeline("goemotions").fit(X[:200], y[:200])

    def measure(model):
        seconds = timed(model.fit, X, y)[1]
        scores = (100 * f1_score(y_test, model.predict(X_test), average=kind) for kind in ("micro", "macro"))
        return *scores, seconds, len(X_test) / 1000 / pace(model.predict, X_test, passes=3)

    ours = np.mean([measure(pipeline("goemotions", None, seed)) for seed in SEEDS], axis=0)
    for name, figures in ("sknlp", ours), ("TF-IDF + an SVM a label", measure(peers.MultiLabelSVM())):
        yield f"goemotions, {name}", "micro F1 {:.1f}, macro {:.1f}; fit {:.1f} s; {:.0f}k texts/s".format(*figures)


def nested():
    X, y, X_test, y_test = corpora.litbank()
    inner = [
        (book, span)
        for book, spans in enumerate(y_test)
        for span in spans
        if any(other != span and other[0] <= span[0] and span[1] <= other[1] for other in spans)
    ]
    scores, recalls = [], []
    for seed in SEEDS:
        with warnings.catch_warnings(action="ignore"):  # a few spans end inside a word
            predicted = EntityRecognizer(pipeline("conll2003", None, seed)).fit(X, y).predict(X_test)
        found = {(book, entity[:3]) for book, entities in enumerate(predicted) for entity in entities}
        scores.append(span_f1(y_test, predicted))
        recalls.append(mean(span in found for span in inner))
    return "litbank", f"F1 {mean(scores):.2f}; {mean(recalls):.0%} of the spans inside others are found"


def half_known(corpus):
    X, y, X_test, y_test = corpora.load(corpus)
    scores = []
    for seed in SEEDS:
        rng = random.Random(seed)
        partial = [[tag if rng.random() < 0.5 else None for tag in tags] for tags in y]
        scores.append(score(y_test, pipeline(corpus, None, seed).fit(X, partial).predict(X_test)))
    return f"{corpus}, half the tags `None` at random", f"F1 {mean(scores):.2f}"


def with_wrong_labels(y, rng):
    """3% of the rows get another class, or another type for one entity."""
    y, has_tags = list(y), isinstance(y[0], list)
    names = sorted({span[2] for tags in y for span in texts.token_spans(tags)} if has_tags else set(y))
    rows = rng.sample([row for row in range(len(y)) if not has_tags or set(y[row]) != {"O"}], round(0.03 * len(y)))
    for row in rows:
        if has_tags:
            start, end, old = rng.choice(texts.token_spans(y[row]))
            new = rng.choice([name for name in names if name != old])
            y[row] = [tag[:2] + new if start <= place < end else tag for place, tag in enumerate(y[row])]
        else:
            y[row] = rng.choice([name for name in names if name != y[row]])
    return y, set(rows)


def wrong_labels(corpus):
    X, y, *_ = corpora.load(corpus)
    shares = []
    for seed in SEEDS:
        noisy, changed = with_wrong_labels(y, random.Random(seed))
        top = report.check(pipeline(corpus, None, seed), X, noisy).doubts[: len(changed)]
        shares.append(len(changed & {doubt.row for doubt in top}) / len(changed))
    return f"`check`, {corpus} with 3% of rows mislabelled", f"{mean(shares):.0%} of those are among as many top rows"


def rows():
    yield from emotions()
    yield from (nested() for _ in corpora.available(["litbank"]))
    yield from map(half_known, corpora.available(["conll2003", "resume"]))
    yield from map(wrong_labels, corpora.available(["waimai", "conll2003"]))


def run(options):
    table("Richer labels", ("What", "Measured"), rows())
