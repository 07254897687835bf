"""sknlp and its peers on the same splits, each in a process of its own."""

import pickle
from statistics import mean, median

import numpy as np
from sklearn.pipeline import make_pipeline

import sknlp
from benchmarks import corpora, peers, texts
from benchmarks.measure import apart, calibration_error, entity_scores, memory, one_core, pace, score, table, timed

PEERS = {
    "CRFsuite": peers.CRFsuite,
    "spaCy CNN": peers.SpacyCNN,
    "TF-IDF + SVM": peers.TfidfSVM,
    "fastText": peers.FastText,
}
STATIC = {True: "sentence-transformers/all-MiniLM-L6-v2", False: "google-bert/bert-base-chinese"}
BY_MEAN = "sknlp, mean word2vec"
WITH_STATIC = ("conll2003", "uner_zh", "waimai", "sst2", "banking77")


def pipeline(corpus, vectors=None, seed=0):
    make = sknlp.make_ner_pipeline if corpus in corpora.NER else sknlp.make_sentiment_pipeline
    return make(vectors=vectors, random_state=seed)


def static_vectors(corpus):
    return sknlp.WordVectors.from_pretrained(STATIC[corpus in corpora.ENGLISH])


def calibration(model, X, y):
    """The calibration error, and how often an answer scored from 0.85 to 0.95 is right."""
    if isinstance(y[0], list):
        confidences, correct = entity_scores(
            map(texts.token_spans, y), sknlp.EntityRecognizer.from_fitted(model).predict_tokens(X)
        )
    else:
        confidences, correct = model.predict_proba(X).max(axis=1), model.predict(X) == np.array(y)
    return calibration_error(confidences, correct), correct[abs(confidences - 0.9) <= 0.05].mean()


def run_one(corpus, system):
    X, y, X_test, y_test = corpora.load(corpus)
    vectors = static_vectors(corpus) if "static" in system else None
    seeds = range(1 if system in (*PEERS, BY_MEAN) or corpus == "msra" else 3)

    def new(seed):
        if system == BY_MEAN:
            steps = sknlp.W2VSentenceVectorizer(random_state=seed), sknlp.SentimentClassifier(random_state=seed)
            return make_pipeline(*steps)
        return PEERS[system]() if system in PEERS else pipeline(corpus, vectors, seed)

    # Imports and compilation are measured in the cost section.
    new(0).fit(X[:: len(X) // 200], y[:: len(X) // 200])
    # conll2003's test set is too small to time.
    unseen = corpora.news() if corpus == "conll2003" and corpora.local("unlabelled").is_dir() else X_test
    scores, fits, passes, calibrations = [], [], [], []
    for seed in seeds:
        model, seconds = timed(new(seed).fit, X, y)
        model.predict(X[: len(X_test)])
        scores.append(score(y_test, model.predict(X_test)))
        fits.append(seconds)
        passes.append(paces(model, unseen, system, " " * (corpus in corpora.ENGLISH)))
        if system not in PEERS:
            calibrations.append(calibration(model, X_test, y_test))
    singles = X_test[: 3500 if system != "spaCy CNN" and corpus in corpora.NER else 500]
    latency = pace(lambda: [model.predict([row]) for row in singles], passes=3) / len(singles)
    count = sum(map(len, unseen)) if corpus in corpora.NER else len(unseen)
    peak = memory()
    size = model.size() if system in PEERS else len(pickle.dumps(model))
    calibrated = "{:.3f}, {:.0%}".format(*np.mean(calibrations, axis=0)) if calibrations else ""
    return mean(scores), median(fits), count / np.median(passes, axis=0), latency, peak, size, calibrated


def paces(model, X, system, space):
    """Seconds on all cores, on one and, for sknlp's taggers, from raw text to scored entities on all."""
    if system in PEERS:
        return [pace(model.predict, X, passes=3)] * 2
    with one_core():
        alone = pace(model.predict, X)
    seconds = [pace(model.predict, X), alone]
    if not isinstance(X[0], str):
        recognizer, raw = sknlp.EntityRecognizer.from_fitted(model), list(map(space.join, X))
        recognizer.predict(raw[:100])
        seconds.append(pace(recognizer.predict, raw))
    return seconds


def rows(names, peers_of):
    for corpus in corpora.available(names):
        first = None
        for system in [
            *peers_of(corpus),
            "sknlp",
            *["sknlp, static"] * (corpus in WITH_STATIC),
            *[BY_MEAN] * (corpus == "waimai"),
        ]:
            accuracy, fit, speed, latency, peak, size, calibrated = apart(run_one, corpus, system)
            first = first or speed[0]
            ratios = [f"{each / first:.1f}×" for each in speed]
            ratios += [""] * (corpus in corpora.NER and len(ratios) < 3)
            speeds = f"{fit:.1f}", f"{speed[0] / 1000:,.0f}k", *ratios, f"{latency * 1e6:.0f}"
            yield corpus, system, f"{accuracy:.2f}", *speeds, f"{peak:.0f}", f"{size / 1e6:.1f}", calibrated


def header(measure, unit, *more):
    speeds = "Fit (s)", f"{unit}/s", "Against the first peer", "On one core", *more, "One at a time (µs)"
    return "Corpus", "System", measure, *speeds, "Peak (MB)", "Model (MB)", "Calibration"


def ner(options):
    def peers_of(corpus):
        return ["CRFsuite", *["spaCy CNN"] * (options.spacy and corpus == "conll2003")]

    table("NER", header("F1", "Tokens", "From raw text"), rows(corpora.NER, peers_of))


def text(options):
    table("Classification", header("Accuracy", "Texts"), rows(corpora.TEXT, lambda _: ["TF-IDF + SVM", "fastText"]))
