import numpy as np
import pytest
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import VotingClassifier
from sklearn.model_selection import TunedThresholdClassifierCV, train_test_split

import sknlp
from sknlp import WindowClassifier, make_sentiment_pipeline
from sknlp.base import threads
from sknlp.datasets import fetch_waimai

TEXTS = ["awful food", "很难吃", "just okay", "一般般", "great food", "很好吃"] * 10


def fit(X, y, sample_weight=None, **params):
    return make_sentiment_pipeline(random_state=0).set_params(**params).fit(X, y, net__sample_weight=sample_weight)


@pytest.mark.parametrize("classes", [[1, 3, 5], ["差", "中", "好"], [False, False, True], [1.0, 2.0, 2.0]])
@pytest.mark.parametrize("features", ["auto", ()])
def test_labels_of_any_type(classes, features):
    y = np.repeat(classes, 2).tolist() * 10
    pipeline = fit(TEXTS, y, features__features=features)
    assert pipeline.predict(TEXTS).tolist() == y and type(pipeline.predict(TEXTS).tolist()[0]) is type(y[0])
    assert pipeline.classes_[pipeline.predict_proba(TEXTS).argmax(axis=1)].tolist() == y
    assert pipeline.decision_function(TEXTS).shape == ((60,) if len(set(y)) == 2 else (60, 3))


def test_two_texts_and_token_lists_are_enough():
    assert fit(["good", "bad"], [1, 0]).predict(["good", "bad"]).tolist() == [1, 0]
    assert fit([["good"], ["bad"]] * 5, [1, 0] * 5).predict([["bad"]]).tolist() == [0]


def test_weights_decide_between_conflicting_examples():
    X, y = ["same words"] * 80, [0] * 60 + [1] * 20
    assert fit(X, y).predict_proba(X[:1])[0, 1] == pytest.approx(0.25, abs=0.1)
    assert fit(X, y, net__class_weight={1: 9}).predict_proba(X[:1])[0, 1] == pytest.approx(0.75, abs=0.1)
    assert fit(X, y, np.where(y, 9, 1)).predict_proba(X[:1])[0, 1] == pytest.approx(0.75, abs=0.1)
    assert fit(X, y, net__class_weight="balanced").predict_proba(X[:1])[0, 1] == pytest.approx(0.5, abs=0.1)


def test_a_class_of_weight_zero_is_never_predicted():
    y = [0, 0, 1, 1, 2, 2] * 10
    assert fit(TEXTS, y, net__class_weight={1: 0}).predict(TEXTS[:2] + TEXTS[4:6]).tolist() == [0, 0, 2, 2]


def test_odd_texts_give_finite_rows(sentiment):
    rows = sentiment.predict_proba(["", "   ", "qzx 齉齾", "\ud800\0"])
    assert np.isfinite(rows).all() and rows.sum(axis=1) == pytest.approx(1)
    assert sentiment.predict([]).shape == (0,)


def test_a_text_scores_the_same_alone_and_beside_others(sentiment, reviews):
    for text in "好", "Wi-Fi isn't good":
        together = sentiment.predict_proba(["".join(reviews[0]) * 5, text, ""])
        np.testing.assert_allclose(together[1], sentiment.predict_proba([text])[0], atol=1e-6)


def test_long_reviews_are_read_whole(sentiment):
    scores = sentiment.decision_function(["嗯 " * 80_000 + ending for ending in ("很好吃，很满意", "很难吃，很失望")])
    assert scores[0] > scores[1] + 0.5


@pytest.mark.parametrize(
    "wrap",
    [
        lambda pipeline: CalibratedClassifierCV(pipeline, cv=2),
        lambda pipeline: TunedThresholdClassifierCV(pipeline, cv=2),
        lambda pipeline: VotingClassifier(
            [("a", pipeline), ("b", make_sentiment_pipeline(random_state=1))], voting="soft"
        ),
    ],
)
def test_inside_meta_estimators_that_can_be_saved(wrap, reviews, tmp_path):
    X, y = reviews
    sknlp.save(wrap(make_sentiment_pipeline(random_state=0)).fit(X[:450], y[:450]), tmp_path / "model")
    assert sknlp.load(tmp_path / "model").score(X[450:], y[450:]) > 0.65


@pytest.mark.parametrize(
    ("y", "message"),
    [
        (["a", None], "Row 1 of y"),
        (["a", np.nan], "Row 1 of y"),
        (["a", 1], "mixes"),
        (["a", "a"], "1 class"),
        (["a"], "2 samples but 1"),
    ],
)
def test_bad_labels(y, message):
    with pytest.raises(ValueError, match=message):
        fit(["x", "y"], y)


@pytest.mark.parametrize("script", [0, 1])
def test_waimai_in_either_script(corpus, script):
    corpus("waimai")
    (simplified, y), (traditional, _) = fetch_waimai(), fetch_waimai(script="traditional")
    *texts, y_train, y_test = train_test_split(simplified, traditional, y, test_size=0.2, random_state=1)
    pipeline = fit(texts[2 * script], y_train)
    phrases = ["東西好吃", "速度很快，還不錯吃", "满意", "東西難吃", "動作慢，不太好吃", "不满意"]
    assert pipeline.predict(phrases).tolist() == [1, 1, 1, 0, 0, 0]
    scores = [pipeline.score(X, y_test) for X in texts[1::2]]
    assert min(scores) > 0.89 and abs(scores[0] - scores[1]) < 0.005
    chances = pipeline.predict_proba(texts[1]).max(axis=1)
    gaps = np.bincount((chances * 10).astype(int), chances - (pipeline.predict(texts[1]) == y_test))
    assert np.abs(gaps).sum() / len(y_test) < 0.03


def test_an_empty_dev_set_is_refused(sentiment, reviews):
    train, empty = sentiment[0].transform(reviews[0]), sentiment[0].transform([])
    with pytest.raises(ValueError, match="X_val is empty"):
        WindowClassifier().fit(train, reviews[1], X_val=empty, y_val=[])


@pytest.mark.parametrize(
    ("X", "y"),
    [
        (["", " "], [0, 1]),
        (["", " ", ""], [0, 1, 2]),
        ([f"text {number}" for number in range(60)], range(60)),
        ([f"text {number}" for number in range(60)], [0] * 59 + [1]),
        (["same"] * 60, range(60)),
    ],
)
def test_data_with_nothing_to_learn_or_to_hold_out(X, y):
    chances = fit(X, list(y), net__max_epochs=2).predict_proba([X[0], "new"])
    assert np.isfinite(chances).all() and chances[1] == pytest.approx(np.bincount(y) / len(y), abs=0.02)


def test_results_do_not_depend_on_the_number_of_threads(sentiment, reviews, monkeypatch):
    results = []
    for count in 1, 3:
        monkeypatch.setattr(threads, "allowed_threads", lambda count=count: count)
        results.append(sentiment.predict_proba(reviews[0] * 6))
    np.testing.assert_array_equal(*results)
