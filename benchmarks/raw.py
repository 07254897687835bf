"""Entities in text as it comes, for recognizers trained on spans and on tokens."""

import warnings
from collections import defaultdict
from statistics import mean

from benchmarks import corpora, texts
from benchmarks.compare import pipeline, static_vectors
from benchmarks.dresses import DRESSES, SEPARATORS
from benchmarks.measure import calibration_error, entity_scores, score, span_f1, table
from sknlp import EntityRecognizer

WIDTHS = {"conll2003": 60, "resume": 30}
GAPS = {"commas": ", ", "tabs": "\t", "line breaks": "\n"}


def test_sets(corpus, X, y, space):
    clean = texts.as_text(X, y, space)
    yield "clean", clean
    if corpus == "conll2003":
        yield "lower-cased", ([text.lower() for text in clean[0]], clean[1])
        yield "upper-cased", ([text.upper() for text in clean[0]], clean[1])
    if corpus in WIDTHS:
        yield "paragraphs", (whole := texts.paragraphs(X, y, space))
        yield f"paragraphs wrapped at {WIDTHS[corpus]}", texts.wrapped(*whole, WIDTHS[corpus])
        for name, dress in DRESSES.items():
            if space or name != "hyphenation":
                yield f"paragraphs with {name}", dress(*whole)
        bare = {f"`{gap}`".replace("|", "\\|"): gap for gap in SEPARATORS}
        for name, gap in ((GAPS if space else GAPS | {"commas": "，", "`、`": "、", "spaces": " "}) | bare).items():
            yield f"listed with {name}", texts.listed(X, y, space, gap)


def both_ways(corpus, tokens, spans, seed, vectors=None):
    with warnings.catch_warnings(action="ignore"):  # a few spans of these corpora end inside a word
        on_spans = EntityRecognizer(pipeline(corpus, vectors, seed)).fit(*spans)
    return on_spans, EntityRecognizer.from_fitted(pipeline(corpus, vectors, seed).fit(*tokens))


def rows():
    for corpus in corpora.available(corpora.NER):
        X, y, X_test, y_test = corpora.load(corpus)
        space, found = " " * (corpus in corpora.ENGLISH), defaultdict(lambda: ([], []))
        for seed in range(1 if corpus == "msra" else 3):
            recognizers = both_ways(corpus, (X, y), texts.as_text(X, y, space), seed)
            found["its own tokens"][1].append(score(y_test, recognizers[1].tagger_.predict(X_test)))
            for name, (raw, spans) in test_sets(corpus, X_test, y_test, space):
                for way, recognizer in enumerate(recognizers):
                    predicted = recognizer.predict(raw)
                    found[name][way].append(span_f1(spans, predicted))
                    if name == "clean":
                        found["calibration error"][way].append(calibration_error(*entity_scores(spans, predicted)))
            if corpus == "conll2003":
                train, test = (texts.as_articles(corpora.articles(file)) for file in ("train", "testb"))
                for name, vectors in ("articles", None), ("articles, static vectors", static_vectors(corpus)):
                    for way, recognizer in enumerate(both_ways(corpus, (X, y), train, seed, vectors)):
                        found[name][way].append(span_f1(test[1], recognizer.predict(test[0])))
        for name, ways in found.items():
            digits = 3 if name == "calibration error" else 2
            yield corpus, name, *(f"{mean(values):.{digits}f}" if values else "" for values in ways)


def classes():
    X, y, X_test, y_test = corpora.load("sst2")
    models = [pipeline("sst2", None, seed).fit(X, y) for seed in range(3)]
    for name, dress in ({"nothing": lambda *both: both} | DRESSES).items():
        dressed = dress(X_test, [[]] * len(X_test))[0]
        yield name, f"{mean(score(y_test, model.predict(dressed)) for model in models):.2f}"


def run(options):
    table("Dressed texts to classify", ("sst2 with", "Accuracy"), classes())
    table("Text as it comes", ("Corpus", "Test set", "Trained on spans", "`from_fitted`"), rows())
