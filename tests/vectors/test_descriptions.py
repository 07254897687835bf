import os
import pickle

import joblib
import numpy as np
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import cross_val_score

import sknlp
from sknlp import ContextualVectors, DescriptionClassifier, distill
from sknlp.classify import descriptions
from sknlp.datasets import load_reviews
from sknlp.report import evaluate

DESCRIBED = {"positive": ["I loved it", "很满意"], "negative": "I hated it"}


@pytest.fixture
def model(models):
    return DescriptionClassifier(DESCRIBED, ContextualVectors(models["wordpiece"]))


@pytest.fixture
def clouds(model, monkeypatch):
    """Fits on made-up embeddings: a cloud for each class, and descriptions that point only roughly at them.

    Returns the accuracy of the classifier and that of the nearest description.
    """

    def accuracies(sizes, shared=0.0):
        rng, y = np.random.default_rng(0), np.repeat(range(len(sizes)), sizes)
        centers = np.eye(16)[: len(sizes)]
        points = np.vstack([centers[y] + rng.normal(0, 0.3, (len(y), 16)), centers + rng.normal(0, 0.3, centers.shape)])
        points[:, -1] = shared
        points /= np.linalg.norm(points, axis=1, keepdims=True)
        monkeypatch.setattr(DescriptionClassifier, "_embed", lambda _, texts: points[list(map(int, texts))])
        X = list(map(str, range(len(y))))
        model.set_params(descriptions={label: str(len(y) + label) for label in range(len(sizes))})
        return model.fit(X).score(X, y), np.mean((points[: len(y)] @ points[len(y) :].T).argmax(axis=1) == y)

    return accuracies


@pytest.mark.parametrize(("sizes", "shared"), [([200] * 4, 0), ([1000, 50, 50, 0], 0), ([200] * 4, 5)])
def test_unlabelled_texts_improve_on_the_nearest_description(clouds, sizes, shared):
    fitted, nearest = clouds(sizes, shared)
    assert fitted > nearest + 0.02


def test_ten_texts_do_no_harm(clouds):
    fitted, nearest = clouds([3, 3, 2, 2])
    assert fitted >= nearest


def test_only_a_sample_of_many_texts_is_read(clouds, model, monkeypatch):
    monkeypatch.setattr(descriptions, "_MOST_TEXTS", 300)
    assert clouds([500] * 4)[0] > 0.9 and model.n_samples_ == 300


@pytest.mark.parametrize("texts", [["good"], ["good"] * 5, ["", "good", "<br>", "太难吃"]])
def test_hardly_any_texts_still_give_probabilities(model, texts):
    assert model.fit(texts).predict_proba(["bad", ""]).sum(axis=1) == pytest.approx([1, 1])
    assert model.predict([]).shape == (0,)


def test_it_is_an_ordinary_estimator(model, reviews, tmp_path):
    X, y = reviews[0][:40], reviews[1][:40]
    with pytest.raises(NotFittedError):
        model.predict(X)
    chances = model.fit(X).predict_proba(X)
    assert model.classes_.tolist() == ["negative", "positive"] and model.descriptions is DESCRIBED
    sknlp.save(model, tmp_path / "model.sknlp")
    joblib.dump(model, tmp_path / "model.joblib")
    for twin in sknlp.load(tmp_path / "model.sknlp"), joblib.load(tmp_path / "model.joblib"), clone(model).fit(X, y):
        assert twin.predict_proba(X) == pytest.approx(chances)
    assert evaluate(model, X, y).headline[1] == pytest.approx(model.score(X, y))
    assert np.isfinite(cross_val_score(model, X, y, cv=2)).all()
    model.coef_ = model.coef_[:1]
    with pytest.raises(ValueError, match="damaged"):
        pickle.loads(pickle.dumps(model))


def test_refining_learns_the_labels_and_keeps_the_classes_that_have_none(model, reviews):
    X, y = ["too dear", "what a price", "太贵了"] * 3, ["price"] * 9
    teacher = model.fit(reviews[0][:30]).refined(reviews[0][:30] + X, X, y, random_state=0)
    assert teacher.classes_.tolist() == ["negative", "positive", "price"] and teacher.score(X, y) == 1
    for label in 1, ["price", "positive"]:
        with pytest.raises(ValueError, match="one class like 'negative'"):
            model.refined(X, ["too dear"], [label])


@pytest.mark.parametrize(
    ("settings", "X", "message"),
    [
        ({"descriptions": ["good", "bad"]}, ["a"], "dict of two or more"),
        ({"descriptions": {"a": "good"}}, ["a"], "dict of two or more"),
        ({"descriptions": {"a": "good", 1: "bad"}}, ["a"], "all be strings or all be integers"),
        ({"descriptions": {"a": "good", "b": []}}, ["a"], "description of 'b'"),
        ({"descriptions": {"a": "good", "b": ["bad", " "]}}, ["a"], "description of 'b'"),
        ({"descriptions": {"a": "good", "b": ["good"]}}, ["a"], "'a' and 'b' have the same"),
        ({"vectors": "a/name"}, ["a"], "vectors must be a ContextualVectors"),
        ({}, "a", "one string"),
        ({}, ["a", None], "Row 1 of X"),
        ({}, ["", " "], "no text"),
    ],
)
def test_bad_input_leaves_it_unfitted(model, settings, X, message):
    with pytest.raises(ValueError, match=message):
        model.fit(["good"]).set_params(**settings).fit(X)
    assert not hasattr(model, "classes_")


@pytest.mark.skipif(not os.environ.get("SKNLP_TEST_HUB"), reason="downloads a model; set SKNLP_TEST_HUB=1")
def test_a_real_encoder_teaches_a_fast_model_without_labels():
    (X, y), encoder = load_reviews("en"), ContextualVectors("sentence-transformers/all-MiniLM-L6-v2")
    teacher = DescriptionClassifier({"positive": "great, I loved it", "negative": "terrible, I hated it"}, encoder)
    student = distill(teacher.fit(X[:200]), X[:200], student=sknlp.make_sentiment_pipeline(random_state=0))
    assert evaluate(student, X[200:], y[200:]).interval[0] > 0.5 and student[0].vectors is None
