import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.metrics import classification_report, f1_score
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

import sknlp
from sknlp import SentimentClassifier, W2VSentenceVectorizer, WindowClassifier, WordVectors, explain

CUES = {"food": ["soup", "rice", "noodles"], "price": ["cheap", "costly"], "speed": ["late", "quick"]}
FILLERS = ["we", "had", "it", "on", "friday", "again", "with", "friends", "there", "today"]
NAMES = list(CUES)


def make(size, seed):
    rng = np.random.default_rng(seed)
    matrix = (rng.random((size, 3)) < [0.5, 0.3, 0.1]).astype(int)
    lists = [[name for name, has in zip(NAMES, row, strict=True) if has] for row in matrix]
    words = ([*rng.choice(FILLERS, 4), *(rng.choice(CUES[name]) for name in row)] for row in lists)
    return [" ".join(rng.permutation(row)) for row in words], lists, matrix


X, LISTS, MATRIX = make(300, 0)
X_NEW, LISTS_NEW, MATRIX_NEW = make(80, 1)


@pytest.fixture(params=["window", "mean"])
def pipeline(request):
    if request.param == "window":
        return sknlp.make_sentiment_pipeline(random_state=0).set_params(net__max_epochs=5)
    words = [*FILLERS, *(word for cues in CUES.values() for word in cues)]
    vectors = WordVectors(words, np.eye(len(words)) + 0.01)
    return make_pipeline(W2VSentenceVectorizer(vectors), SentimentClassifier(max_epochs=12, dropout=0, random_state=0))


def test_lists_in_lists_out(pipeline, tmp_path):
    sknlp.save(pipeline.fit(X, LISTS), tmp_path / "model")
    model = sknlp.load(tmp_path / "model")
    predicted, head = model.predict(X_NEW), model[-1]
    assert head.multilabel_ == "lists" and model.classes_.tolist() == NAMES
    assert predicted.shape == (80,) and predicted.tolist() == LISTS_NEW and model.score(X_NEW, LISTS_NEW) == 1
    np.testing.assert_array_equal(model.predict_proba(X_NEW) > head.threshold_, MATRIX_NEW)
    np.testing.assert_array_equal(model.decision_function(X_NEW) > 0, MATRIX_NEW)
    assert model.predict_proba([""])[0] == pytest.approx(MATRIX.mean(axis=0), abs=0.01)
    head.threshold_ = 1.0
    assert model.predict(X_NEW[:2]).tolist() == [[], []]


@pytest.mark.parametrize(
    "form", [np.array, np.ndarray.tolist, sparse.csr_array, lambda y: pd.DataFrame(y.astype(bool), columns=NAMES)]
)
def test_every_matrix_gives_the_model_that_lists_give(pipeline, form):
    expected = pipeline.fit(X, pd.Series(map(set, LISTS))).predict_proba(X_NEW)
    np.testing.assert_array_equal(pipeline.fit(X, form(MATRIX)).predict_proba(X_NEW), expected)
    assert pipeline[-1].multilabel_ == "matrix"
    np.testing.assert_array_equal(pipeline.predict(X_NEW), MATRIX_NEW)
    wrong = np.roll(MATRIX_NEW, 1, axis=0)
    assert pipeline.score(X_NEW, form(wrong)) == pytest.approx(f1_score(wrong, MATRIX_NEW, average="micro"))


def test_a_label_that_training_lacks_counts_as_missed(pipeline):
    assert pipeline.fit(X, LISTS).score(["we had soup on friday"], [["food", "wine"]]) == pytest.approx(2 / 3)
    with pytest.raises(ValueError, match="y holds one label a row, but training had lists of labels"):
        pipeline.score(["soup"], ["food"])


def test_search_and_report_on_the_matrix(pipeline):
    search = GridSearchCV(pipeline, {f"{pipeline.steps[-1][0]}__dropout": [0.1]}, cv=2, scoring="f1_macro")
    report = classification_report(MATRIX_NEW, search.fit(X, MATRIX).predict(X_NEW), output_dict=True, zero_division=0)
    assert search.best_score_ > 0.9 and report["macro avg"]["f1-score"] == 1


@pytest.mark.parametrize(("y", "food", "price"), [(LISTS, "food", "price"), (MATRIX, 0, 1)])
def test_explain(pipeline, y, food, price):
    pipeline.fit(X, y)
    assert explain(pipeline, "we had soup today").label == food
    for label, cue in (food, "soup"), (price, "cheap"):
        assert max(explain(pipeline, "we had cheap soup today", label=label), key=lambda s: s.effect).text == cue


def test_the_threshold_follows_the_dev_set():
    features = sknlp.WindowFeaturizer().fit(X)
    noisy = [row if number % 3 == 0 else [] for number, row in enumerate(LISTS)]
    dev = {"X_val": features.transform(X_NEW), "y_val": [[*row, "unseen"] for row in LISTS_NEW]}
    head = WindowClassifier(random_state=0).fit(features.transform(X), noisy, **dev)
    assert head.threshold_.max() < 0.5 and head.score(dev["X_val"], LISTS_NEW) > 0.75


def test_where_every_row_has_a_label_an_unclear_text_gets_likelier_labels(pipeline):
    texts, lists = zip(*[(text, row) for text, row in zip(X, LISTS, strict=True) if row], strict=True)
    head = pipeline.fit(list(texts), lists)[-1]
    total = pipeline.predict_proba(["we had it there today"]).sum()
    assert pipeline.predict_proba([""])[0] == pytest.approx(MATRIX[MATRIX.any(axis=1)].mean(axis=0), abs=0.01)
    assert head.threshold_[2] < head.threshold_[0]
    head.rivalry_ = 0.0
    assert pipeline.predict_proba(["we had it there today"]).sum() < total


def test_class_weight(pipeline):
    plain = pipeline.fit(X, LISTS).predict_proba([""])[0]
    pipeline[-1].set_params(class_weight="balanced")
    assert pipeline.fit(X, LISTS).predict_proba([""])[0, 2] > 1.5 * plain[2]
    pipeline[-1].set_params(class_weight={"price": 0})
    assert pipeline.fit(X, LISTS).predict(["we had cheap soup today"]).tolist() == [["food"]]


@pytest.mark.parametrize("y", [[["a"], ["b"]], [["a"], []], [[1, 2], [2, 3]], [[0], [0, 1]], [["a", "b"], ["a"]]])
def test_the_smallest_sets_of_lists(y):
    assert sknlp.make_sentiment_pipeline(random_state=0).fit(["x", "y"], y).predict(["x", "y"]).tolist() == y


@pytest.mark.parametrize(
    ("y", "message"),
    [
        ([["a"], "b"], "Row 1 of y is 'b', but row 0 holds a list"),
        ([["a"], None], "Row 1 of y is None"),
        ([["a", "b"], ["a", None]], "Row 1 of y has no label"),
        ([["a"], ["b", 1]], "mixes strings and numbers"),
        ([["a"], [["b"]]], "Row 1 of y has .* for a label"),
        ([[], []], "a row with a label"),
        ([["a"]], "2 samples but 1"),
        (np.array([[0, 1], [2, 0]]), "row 1 has 2 in column 0"),
        (np.array([[0, 1], [1, np.nan]]), "row 1 has nan in column 1"),
        (pd.DataFrame({"a": [0, 1], "b": pd.array([None, 1], "Int64")}), "row 0 has None in column 1"),
    ],
)
def test_bad_labels(y, message):
    with pytest.raises(ValueError, match=message):
        SentimentClassifier().fit([[0.0], [1.0]], y)
