"""A table's other columns, sparse matrices, and the user's own features of tokens."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from sklearn.compose import make_column_transformer
from sklearn.ensemble import StackingClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder

import sknlp
from sknlp import EntityRecognizer, SentimentClassifier, W2VSentenceVectorizer, WindowFeaturizer, WordVectors
from sknlp.datasets import load_reviews
from sknlp.report import check, compare, evaluate, suggest, summarize

FRAMES = pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])


@FRAMES
def test_columns_are_picked_and_joined(frame):
    X = frame({"title": ["good", None], "review": ["soup", "good"], "stars": [5, 4]})
    vectorizer = W2VSentenceVectorizer(WordVectors(["good", "soup"], np.eye(2)), column=["title", "review"])
    assert vectorizer.fit_transform(X).tolist() == [[0.5, 0.5], [1, 0]]
    assert vectorizer.set_params(column="title").transform(X).tolist() == [[1, 0], [0, 0]]
    assert vectorizer.transform(["soup"]).tolist() == [[0, 1]]
    assert [len(row) for row in WindowFeaturizer(column=["title", "review"]).fit_transform(X)] == [2, 1]
    with pytest.raises(ValueError, match=r"column='text' must name .* \['title', 'review', 'stars'\]"):
        WindowFeaturizer(column="text").fit(X)
    with pytest.raises(ValueError, match="Row 0 of the column 'stars' is 5"):
        WindowFeaturizer(column=["review", "stars"]).fit(X)


@FRAMES
def test_a_stack_learns_from_other_columns_and_is_saved_and_reported_on(frame, tmp_path):
    texts, y = load_reviews("en")
    # Every other text says nothing, and there the shop tells.
    texts = [text if row % 2 else f"order {row}" for row, text in enumerate(texts)]
    X = frame({"review": texts, "shop": ["both" if row % 2 else label for row, label in enumerate(y)]})
    text = sknlp.make_sentiment_pipeline(random_state=0).set_params(features__column="review")
    shop = make_pipeline(make_column_transformer((OneHotEncoder(), ["shop"])), LogisticRegression())
    stack = StackingClassifier([("text", text), ("shop", shop)], cv=2).fit(X[:200], y[:200])
    sknlp.save(stack, tmp_path / "stack.sknlp")
    loaded = sknlp.load(tmp_path / "stack.sknlp")
    assert np.array_equal(loaded.predict_proba(X), stack.predict_proba(X))
    report, alone = (evaluate(model, X[200:], y[200:]) for model in (loaded, text.fit(X[:200], y[:200])))
    assert report.headline[1] == stack.score(X[200:], y[200:]) > alone.headline[1] + 0.1
    assert report.mistakes[0].text in texts and "Accuracy" in report.to_html()
    doubt = check(stack, X[:100], y[:100], folds=2).doubts[0]
    assert doubt.text == texts[doubt.row]
    assert compare(text, stack, X[200:], y[200:]).difference == report.headline[1] - alone.headline[1]
    assert suggest(stack, X, 1) == [stack.predict_proba(X).max(axis=1).argmin()]
    assert summarize(stack, X).n_texts == len(y)
    # A class that the teacher lacks makes the student answer for the frame's rows too.
    student = sknlp.distill(stack, X[20:], X[:20], ["odd", *y[1:20]], student=text)
    assert "odd" in student.classes_ and student.score(X[21::2], stack.predict(X[21::2])) > 0.7


def reader_of(column):
    return sknlp.make_sentiment_pipeline(random_state=0).set_params(features__column=column)


@FRAMES
def test_every_report_takes_a_frame_as_it_takes_the_texts(frame):
    texts, y = (part[:120] for part in load_reviews("en"))
    X = frame({"title": [text[:12] for text in texts], "review": texts})
    model, of_titles = (reader_of(column).fit(X[:80], y[:80]) for column in ("review", "title"))
    assert evaluate(model, X, y).to_dict() == evaluate(model, texts, y).to_dict()
    assert suggest(model, X, 5) == suggest(model, texts, 5)
    assert summarize(model, X).to_dict() == summarize(model, texts).to_dict()
    assert check(model, X, y, folds=2).doubts == check(model, texts, y, folds=2).doubts
    assert compare(of_titles, model, X, y).difference == pytest.approx(model.score(X, y) - of_titles.score(X, y))
    assert compare(reader_of(None).fit(texts[:80], y[:80]), model, X, y).difference == 0


@FRAMES
def test_a_student_learns_the_column_that_it_or_its_teacher_names(frame):
    texts, y = (part[:120] for part in load_reviews("en"))
    X = frame({"shop": ["a"] * 120, "review": texts})
    named, plain = reader_of("review").fit(X, y), reader_of(None).fit(texts, y)
    expected = sknlp.distill(plain, texts[20:], texts[:20], y[:20]).predict_proba(texts)
    for teacher, student in (named, None), (plain, reader_of("review")):
        taught = sknlp.distill(teacher, X[20:], X[:20], y[:20], student=student)
        assert np.array_equal(taught.predict_proba(X), expected)
    other_columns = make_pipeline(make_column_transformer((OneHotEncoder(), ["shop"])), LogisticRegression())
    for teacher, student in (plain, None), (named, reader_of("shop")), (named, other_columns):
        with pytest.raises(ValueError, match="a student reads one text"):
            sknlp.distill(teacher, X, student=student)


def test_a_recognizer_is_scored_on_the_column_that_its_tagger_names(spanned):
    texts, y = (part[:80] for part in spanned)
    X, tagger = pd.DataFrame({"id": range(80), "note": texts}), sknlp.make_ner_pipeline(random_state=0)
    model = EntityRecognizer(tagger.set_params(features__column="note")).fit(texts, y)
    assert evaluate(model, X, y).headline[1] == pytest.approx(model.score(texts, y))
    assert check(model, X, y, folds=2).doubts == check(model, texts, y, folds=2).doubts


def test_a_union_with_tfidf_is_learned_and_saved(tmp_path):
    X, y = load_reviews("en")
    union = make_union(TfidfVectorizer(), W2VSentenceVectorizer(vector_size=16, epochs=5, random_state=0))
    model = make_pipeline(union, SentimentClassifier(random_state=0, class_weight="balanced")).fit(X[:240], y[:240])
    sknlp.save(model, tmp_path / "union.sknlp")
    assert np.array_equal(sknlp.load(tmp_path / "union.sknlp").predict_proba(X), model.predict_proba(X))
    assert model.score(X[:240], y[:240]) > 0.9


def test_sparse_and_dense_rows_get_the_same_answers():
    X = np.random.default_rng(0).random((60, 20)).round(1) * (np.arange(60) > 0)[:, None]
    y, model = X[:, 0] > 0.5, SentimentClassifier(standardize=False, random_state=0)
    assert np.allclose(model.fit(X[1:], y[1:]).predict_proba(X), model.predict_proba(sparse.coo_array(X)))
    assert np.allclose(model.predict_proba(X[1:]), model.fit(sparse.csr_matrix(X[1:]), y[1:]).predict_proba(X[1:]))


@pytest.fixture(scope="module")
def styled():
    """Sentences in which only the style tells the names."""
    rng = np.random.default_rng(0)
    X = [[(f"w{word}", "bold" if rng.random() < 0.2 else "plain", True) for word in "abcdef"] for _ in range(200)]
    y = [["B-NAME" if token[1] == "bold" else "O" for token in tokens] for tokens in X]
    return X, y, sknlp.make_ner_pipeline(random_state=0).fit(X, y)


def test_own_features_reach_the_tagger(styled, tmp_path):
    new = [[("Oslo", "bold", True), ("wb", "plain", None)], [], [["Oslo", "plain", True]]]
    sknlp.save(styled[2], tmp_path / "tagger.sknlp")
    model = sknlp.load(tmp_path / "tagger.sknlp")
    assert model.predict(new).tolist() == [["B-NAME", "O"], [], ["O"]]
    assert model.predict([[]]).tolist() == [[]]
    assert model.predict(new * 12_000)[-3:].tolist() == model.predict(new).tolist()
    assert [entity[:4] for entity in EntityRecognizer.around(model).predict_tokens(new)[0]] == [(0, 1, "NAME", "Oslo")]


def test_own_features_in_reports(styled):
    X, y, model = styled
    X = [[*tokens, (f"end{row}", "plain", True)] for row, tokens in enumerate(X)]
    y = [[*tags, "O" if row != 7 else "B-NAME"] for row, tags in enumerate(y)]
    report = evaluate(model, X, y)
    assert [mistake.text for mistake in report.mistakes] == ["end7"] and "end7" in report.to_html()
    assert check(model, X, y, folds=2).doubts[0].row == 7
    assert compare(model, model, X, y).difference == 0 and len(suggest(model, X, 1)) == 1
    assert summarize(model, X).n_texts == len(X)


@pytest.mark.parametrize("form", [tuple, list])
def test_own_features_reach_a_student(styled, form):
    X, y, teacher = styled
    X = [list(map(form, tokens)) for tokens in X]
    assert sknlp.distill(teacher, X).score(X, y) > 0.95
    assert sknlp.distill(teacher, X[10:], X[:10], y[:10]).score(X, y) > 0.95
    for bare in ["Ana left"], [["Ana", "left"]]:
        with pytest.raises(ValueError, match="unlabelled must hold such tuples too"):
            sknlp.distill(teacher, bare, X, y)
        with pytest.raises(ValueError, match="of your own"):
            sknlp.distill(teacher, bare)


def test_classifiers_teach_and_are_reported_on_with_own_features():
    texts, y = (part[:100] for part in load_reviews("en"))
    X = [[(word, word.istitle()) for word in text.split()] for text in texts]
    # This teacher is given the words, written out.
    teacher = make_pipeline(TfidfVectorizer(), LogisticRegression(alpha=0.01)).fit(texts, y)
    assert sknlp.distill(teacher, X[10:], texts[:10], y[:10]).score(texts, y) > 0.8
    student = sknlp.distill(teacher, X)
    assert "<article>" in evaluate(student, X, y[::-1]).to_html() and len(suggest(student, X, 1)) == 1
    assert sknlp.distill(student, X).score(X, y) > 0.8


@pytest.mark.parametrize(
    ("X", "problem"),
    [
        (["Ana left"], "raw text has no such features"),
        ([["Ana"]], r"2 feature\(s\) of your own, but X has 0"),
        ([[("Ana", "bold")]], "but X has 1"),
        ([[("Ana", "bold", True)], [("left", "plain")]], "Token 0 in row 1"),
        ([[("Ana", "bold", True), "left"]], "Token 1 in row 0"),
        ([[("Ana", "bold", 0.37)]], "0.37.*bins"),
    ],
)
def test_other_tokens_are_refused(styled, X, problem):
    with pytest.raises(ValueError, match=problem):
        styled[2].predict(X)


def test_an_earlier_step_may_add_the_features(styled):
    X = [[word + "*" * (style == "bold") for word, style, _ in tokens] for tokens in styled[0]]
    step = FunctionTransformer(lambda rows: [[(word.strip("*"), "*" in word) for word in row] for row in rows])
    model = make_pipeline(step, WindowFeaturizer(), sknlp.NERTagger(random_state=0)).fit(X, styled[1])
    assert evaluate(model, X, styled[1]).headline[1] == 1


def test_such_a_model_reads_no_raw_text(styled):
    with pytest.raises(ValueError, match="which raw text does not have"):
        EntityRecognizer.from_fitted(styled[2])
    with pytest.raises(ValueError, match="which raw text does not have"):
        evaluate(styled[2], ["Ana left"], [[(0, 3, "NAME")]])


def test_a_feature_that_is_the_tag_is_refused():
    triples = [[("Ana", "NNP", "B-PER"), ("left", "VBD", "O")]] * 5 + [[("Oslo", "NNP", "B-LOC")]]
    with pytest.raises(ValueError, match="Item 2 of each token is its tag in y"):
        sknlp.make_ner_pipeline().fit(triples, [[token[2] for token in tokens] for tokens in triples])
