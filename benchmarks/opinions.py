"""Opinions: given aspects, raw text, a student, a summary's counts, and speed."""

from collections import Counter
from itertools import permutations, product
from statistics import mean, median

import numpy as np

from benchmarks import corpora
from benchmarks.compare import STATIC
from benchmarks.measure import calibration_error, table, timed
from sknlp import ContextualVectors, OpinionMiner, WordVectors, distill, make_sentiment_pipeline
from sknlp.report import summarize

ENCODER = "FacebookAI/roberta-base"
CATEGORIES = "mams, categories"
ENGLISH, CHINESE = (CATEGORIES, "mams, terms", "rest14"), ("cars", "dining")
SEEDS = range(3)


def items(row):
    return row.items() if isinstance(row, dict) else [(term[:2], term[2]) for term in row]


def f1(true, predicted):
    sides = [{(number, *item) for number, row in enumerate(rows) for item in items(row)} for rows in (true, predicted)]
    return 200 * len(sides[0] & sides[1]) / (len(sides[0]) + len(sides[1]))


def contrasts():
    """Short texts that praise one aspect and blame another, every way round."""
    X, y = [], []
    words = ("great", "terrible"), ("excellent", "disappointing"), ("wonderful", "bad")
    forms = "The {0} was {1} but the {2} was {3}.", "{1} {0}, {3} {2}."
    for aspects, pair, form in product(permutations(("food", "service", "staff", "menu"), 2), words, forms):
        for (one, polarity), (other, opposite) in permutations(zip(pair, ("positive", "negative"), strict=True)):
            X.append(form.format(aspects[0], one, aspects[1], other).capitalize())
            y.append({aspects[0]: polarity, aspects[1]: opposite})
    return X, y


def calibration(model, X, y):
    answers = [
        (chances[aspect].max(), model.classes_[chances[aspect].argmax()] == polarity)
        for chances, row in zip(model.predict_proba(X, aspects=y), y, strict=True)
        for aspect, polarity in items(row)
    ]
    return calibration_error(*map(np.array, zip(*answers, strict=True)))


def time_against_peer(model, X, y, X_test):
    """Against the default classifier, trained on each text's first polarity, or the miner's own recognizer."""
    peer = model.finder_
    if model.kind_ == "categories":
        peer = make_sentiment_pipeline(random_state=0).fit(X, [next(iter(row.values())) for row in y])
    texts = [f"{text} {copy}" for copy in range(20_000 // len(X_test)) for text in X_test]
    turns = [[timed(each.predict, texts)[1] for each in (model, peer)] for _ in range(8)][1:]
    return median(own / other for own, other in turns)


def scores(name, kind, vectors):
    X, y, X_test, y_test = corpora.opinions(name)
    fits = [
        timed(OpinionMiner(vectors, random_state=seed).fit, X, y) for seed in SEEDS[: 1 if kind == "encoder" else 3]
    ]
    models, (texts, opinions) = [model for model, _ in fits], contrasts()
    return (
        name,
        kind,
        f"{mean(f1(y_test, model.predict(X_test, aspects=y_test)) for model in models):.2f}",
        f"{mean(f1(y_test, model.predict(X_test)) for model in models):.2f}",
        f"{mean(f1(opinions, model.predict(texts, opinions)) for model in models):.1f}" if name == CATEGORIES else "",
        f"{mean(calibration(model, X_test, y_test) for model in models):.3f}",
        f"{fits[-1][1]:.0f}" if kind != "encoder" else "",
        f"{time_against_peer(models[0], X, y, X_test):.1f}×" if vectors is None else "",
    )


def count_error(model, X, y):
    """The summed error of all counts of an aspect and a polarity, over their total."""
    errors = Counter(opinion for row in y for opinion in row.items())
    total = errors.total()
    for subject in summarize(model, X).to_dict()["subjects"]:
        errors.subtract({(subject["name"], polarity): count for polarity, count in subject["counts"].items()})
    return sum(map(abs, errors.values())) / total


def few_labels():
    X, y, X_test, y_test = corpora.opinions(CATEGORIES)
    errors, shifted = [], []
    for seed in SEEDS:
        rows, _, others = corpora.sample(list(zip(X, y, strict=True)), y, 500, seed)
        model = OpinionMiner(random_state=seed).fit(*zip(*rows, strict=True))
        errors.append(count_error(model, *zip(*others, strict=True)))
        shifted.append(count_error(model, *zip(*(row for row in others if "staff" in row[1]), strict=True)))
    yield "`summarize` on the other texts: error of the counts", f"{mean(errors):.1%}"
    yield "The same on only those that speak of the staff", f"{mean(shifted):.1%}"

    known, labels, unlabelled = corpora.sample(X, y, 500)
    alone, teacher = (
        OpinionMiner(each, random_state=0).fit(known, labels) for each in (None, ContextualVectors(ENCODER))
    )
    models = alone, teacher, distill(teacher, unlabelled, known, labels)
    yield "F1 alone, of the teacher, of its student", ", ".join(f"{f1(y_test, m.predict(X_test)):.2f}" for m in models)


def run(options):
    static = WordVectors.from_pretrained(STATIC[True])
    with_vectors = {"static": static, "encoder": ContextualVectors(ENCODER)}
    rows = (
        scores(name, kind, vectors)
        for name in corpora.available(ENGLISH + CHINESE)
        for kind, vectors in ({"none": None} | (with_vectors if name in ENGLISH else {})).items()
    )
    header = "Corpus", "Vectors", "Given aspects", "From raw text", "Contrasts", "Calibration", "Fit (s)", "Time"
    table("Opinions", header, rows)
    table("500 labelled texts of mams's categories", ("What", "Measured"), few_labels())
