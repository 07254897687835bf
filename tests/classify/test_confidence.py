"""Probabilities that mean what they say: without evidence, with repeated rows, and with weights."""

from dataclasses import replace

import numpy as np
import pytest
from sklearn.base import clone

from sknlp import SentimentClassifier, WindowClassifier, WindowFeaturizer, WordVectors, make_sentiment_pipeline

UNSEEN = ["", " ", "齉齾", "Привет мир", "qzx vbnm"]


def test_a_text_without_evidence_gets_the_class_shares(reviews):
    rows = [row for row, label in enumerate(reviews[1]) if label == "positive" or row % 3 == 0]
    X, y = ([part[row] for row in rows] for part in reviews)
    pipeline = make_sentiment_pipeline(random_state=0).fit(X, y)
    chances = pipeline.predict_proba([*UNSEEN, "。", "很难吃", "awful"])[:, 1]
    assert chances[:-2] == pytest.approx(y.count("positive") / len(y), abs=0.08) and chances[-2:].max() < 0.5


def test_symbols_are_evidence_where_training_says_so():
    X = [f"order {number} {face}" for number in range(60) for face in ("😀", "😡")]
    pipeline = make_sentiment_pipeline(random_state=0).fit(X, [1, 0] * 60)
    assert pipeline.predict_proba(["😀", "😡"])[:, 1] == pytest.approx([1, 0], abs=0.2)


@pytest.mark.parametrize("features", ["auto", ()])
def test_an_unseen_word_with_a_vector_is_evidence(features):
    vectors = WordVectors(["good", "bad", "хорошо"], np.array([[1, 0.1], [-1, 0.1], [1, 0.1]]))
    pipeline = make_sentiment_pipeline(vectors=vectors, random_state=0).set_params(features__features=features)
    pipeline.fit([f"{word} {letter}" for letter in "abcdefghijklmnopqrst" for word in ("good", "bad")], [1, 0] * 20)
    known, unknown = pipeline.predict_proba(["хорошо", "齉齾"])[:, 1]
    assert known > 0.55 and unknown == pytest.approx(0.5)


def test_a_blank_vector_gets_the_class_shares_but_the_origin_of_a_table_is_a_point():
    rng, y = np.random.default_rng(0), np.repeat([0, 1], [60, 140])
    X = rng.normal(1 + y[:, None], 0.3, (200, 20))
    wide, narrow = (SentimentClassifier(max_epochs=5, random_state=0).fit(X[:, :width], y) for width in (20, 2))
    assert wide.predict_proba(np.zeros((1, 20)))[0, 1] == pytest.approx(0.7, abs=0.01)
    assert narrow.predict_proba(np.zeros((1, 2)))[0, 1] < 0.1


def test_repeating_every_row_changes_nothing(sentiment, reviews):
    X, y = reviews
    np.testing.assert_allclose(
        clone(sentiment).fit(X * 3, y * 3).predict_proba(X), sentiment.predict_proba(X), atol=1e-4
    )
    rows = np.random.default_rng(0).normal(size=(100, 3))
    once, thrice = (
        SentimentClassifier(max_epochs=3, early_stopping=True, random_state=0).fit(np.tile(rows, (n, 1)), y[:100] * n)
        for n in (1, 3)
    )
    np.testing.assert_allclose(once.predict_proba(rows), thrice.predict_proba(rows), atol=1e-4)


def test_one_stock_phrase_does_not_drown_the_rest(sentiment, reviews):
    X, y = reviews
    flooded = clone(sentiment).fit(X[:450] + ["no comment"] * 5000, y[:450] + ["positive"] * 5000)
    assert flooded.score(X[450:], y[450:]) > clone(sentiment).fit(X[:450], y[:450]).score(X[450:], y[450:]) - 0.05


@pytest.mark.parametrize("kind", ["window", "dense"])
def test_balanced_weights_find_a_rare_class(kind):
    def draw(size):
        y = (np.arange(size) % 20 == 0).astype(int)
        if kind == "dense":
            return rng.normal(0.3 * y[:, None], 1, (size, 50)), y
        return [" ".join(f"w{n}" for n in rng.integers(0, 30 if label else 100, 4)) for label in y], y

    rng = np.random.default_rng(0)
    (X, y), (X_new, y_new) = draw(800), draw(2000)
    model = make_sentiment_pipeline(random_state=0) if kind == "window" else SentimentClassifier(random_state=0)
    (model[-1] if kind == "window" else model).set_params(class_weight="balanced")
    predicted = model.fit(X, y).predict(X_new)
    assert predicted[y_new == 1].mean() > 0.55 and predicted[y_new == 0].mean() < 0.3


def test_weights_shared_by_two_labels_are_soft_targets():
    chances = {"superb": 0.95, "fine": 0.7, "dull": 0.3, "awful": 0.05}
    X = [f"{word} item{number}" for number in range(150) for word in chances]
    weights = np.tile(list(chances.values()), 150)
    pipeline = make_sentiment_pipeline(random_state=0)
    pipeline.fit(X * 2, [1] * 600 + [0] * 600, net__sample_weight=np.r_[weights, 1 - weights])
    predicted = pipeline.predict_proba([f"{word} item999" for word in chances])[:, 1]
    assert predicted == pytest.approx(list(chances.values()), abs=0.08)


def test_sentence_embeddings_are_a_third_path():
    def featurized(y, featurize):
        batch = featurize([f"text {number}" for number in rng.integers(10**6, size=len(y))])
        return replace(batch, sentence_vectors=(5 + np.eye(8)[y] + rng.normal(0, 0.2, (len(y), 8))).astype(np.float32))

    rng, features, y = np.random.default_rng(0), WindowFeaturizer(), np.arange(90) % 3
    head = WindowClassifier(random_state=0).fit(featurized(y, features.fit_transform), y)
    assert head.mixture_.argmax() == 2 and head.score(featurized(y, features.transform), y) > 0.9
