import pickle
import re

import numpy as np
import pytest
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.svm import LinearSVC

import sknlp
from sknlp import EntityRecognizer, distill, make_ner_pipeline, make_sentiment_pipeline
from sknlp.encoder import passages
from sknlp.metrics import entity_f1_score, flatten
from sknlp.models.classes import phrases


def test_tokens_give_a_pipeline_that_beats_the_labelled_rows_alone(ner, tagged, tmp_path):
    X, y = tagged
    student = distill(ner, X[30:500], X[:30], y[:30])
    alone = make_ner_pipeline(random_state=0).fit(X[:30], y[:30])
    assert isinstance(student, Pipeline) and student.score(X[500:], y[500:]) > alone.score(X[500:], y[500:]) + 0.08
    sknlp.save(student, tmp_path / "student")
    assert sknlp.load(tmp_path / "student").predict(X[500:]).tolist() == student.predict(X[500:]).tolist()


@pytest.mark.parametrize("teacher", ["ner", "recognizer"])
def test_texts_give_a_recognizer_without_any_labels(teacher, spanned, request):
    student = distill(request.getfixturevalue(teacher), iter(spanned[0][:500]))
    assert isinstance(student, EntityRecognizer) and student.score(spanned[0][500:], spanned[1][500:]) > 0.7


def test_the_student_takes_the_form_and_the_spelling_of_the_labelled_rows(recognizer, spanned, tagged):
    X, y = tagged[0][:20], [[tag.replace("-", "_") for tag in tags] for tags in tagged[1][:20]]
    student = distill(recognizer, spanned[0][20:300], X, y)
    predicted = student.predict(tagged[0][500:])
    assert "B_PER" in flatten(predicted)
    assert entity_f1_score(tagged[1][500:], [[tag.replace("_", "-") for tag in tags] for tags in predicted]) > 0.6


def test_labels_map_and_drop_types(ner, spanned):
    texts, spans = spanned
    renamed = [[(s, e, "name") for s, e, label in row if label == "PER"] for row in spans]
    with pytest.raises(ValueError, match=r"\['LOC', 'ORG', 'PER'\].*\['name'\].*labels="):
        distill(ner, texts[20:], texts[:20], renamed[:20])
    with pytest.raises(ValueError, match=r"labels maps \['B-PER'\]"):
        distill(ner, texts, labels={"B-PER": "name"})
    student = distill(ner, texts[20:400], texts[:20], renamed[:20], labels={"PER": "name", "LOC": None, "ORG": None})
    assert student.labels == ["name"] and student.score(texts[500:], renamed[500:]) > 0.7


def test_a_type_that_the_teacher_lacks_is_not_unlearned(recognizer, spanned):
    texts = [f"{text} Code X{number}" for number, text in enumerate(spanned[0])]
    spans = [[*row, (text.rindex("X"), len(text), "CODE")] for text, row in zip(texts, spanned[1], strict=True)]
    student = distill(recognizer, texts[30:400], texts[:30], spans[:30])
    assert np.mean([entities[-1].label == "CODE" for entities in student.predict(texts[500:]) if entities]) > 0.9


def test_nested_entities_reach_the_student():
    text, spans = "the Bank of Oslo fell", [(4, 16, "ORG"), (12, 16, "LOC")]
    teacher = EntityRecognizer(make_ner_pipeline(random_state=0)).fit([text] * 20, [spans] * 20)
    student = distill(teacher, [f"{text} {number}" for number in range(30)])
    assert [entity[:3] for entity in student.predict([f"{text} 7"])[0]] == spans


@pytest.mark.parametrize("head", [None, LinearSVC(), LogisticRegression(alpha=0.01)])
def test_any_text_classifier_teaches(head, sentiment, reviews):
    X, y = reviews
    teacher = (
        make_pipeline(TfidfVectorizer(analyzer="char_wb", ngram_range=(1, 4)), head).fit(X, y) if head else sentiment
    )
    student = distill(teacher, X[10:], X[:10], y[:10])
    assert student.score(X, y) > 0.9 and b"Tfidf" not in pickle.dumps(student)


def test_classes_are_mapped_and_the_student_is_a_copy(sentiment, reviews):
    X, y = reviews[0], [int(label == "positive") for label in reviews[1]]
    with pytest.raises(ValueError, match=r"\['negative', 'positive'\].*\[0, 1\].*labels="):
        distill(sentiment, X[10:], X[:10], y[:10])
    given = make_pipeline(TfidfVectorizer(analyzer="char_wb", ngram_range=(1, 4)), LinearSVC())
    student = distill(sentiment, X[10:], X[:10], y[:10], student=given, labels={"negative": 0, "positive": 1})
    assert student.score(X, y) > 0.9 and not hasattr(given, "classes_")


@pytest.mark.parametrize("form", ["lists", "matrix", "other"])
def test_several_labels_come_back_in_the_form_given(form, reviews):
    X = reviews[0]
    matrix = np.array([[label == "positive", text.isascii()] for text, label in zip(*reviews, strict=True)], int)
    y = [[name for name, has in zip(["good", "english"], row, strict=True) if has] for row in matrix]
    y = y if form == "lists" else matrix
    other = make_pipeline(TfidfVectorizer(analyzer="char_wb", ngram_range=(1, 4)), OneVsRestClassifier(LinearSVC()))
    student = distill(
        (other if form == "other" else make_sentiment_pipeline(random_state=0)).fit(X, y), X[20:], X[:20], y[:20]
    )
    assert student.score(X, y) > 0.9 and student.predict(X[:3]).shape == ((3,) if form == "lists" else (3, 2))


class Spy(BaseEstimator):
    classes_ = np.array(["even", "odd"])

    def __init__(self, error=None):
        self.error, self.calls_ = error, []

    def fit(self, X, y):
        return self

    def predict(self, X):
        self.calls_.append(X)
        if self.error:
            raise self.error
        return self.classes_[[len(text) % 2 for text in X]]


def test_the_teacher_gets_each_new_text_once_and_a_part_at_a_time(reviews, monkeypatch, capsys):
    monkeypatch.setattr(passages, "_SIZE_OF_GROUP", 500)
    spy, texts = Spy(), list(dict.fromkeys(reviews[0]))[:100]
    distill(spy, [*texts, *texts, "", " "], texts[:2], ["even", "odd"])
    asked = [text for call in spy.calls_ for text in call]
    extra = set(asked) - set(texts)
    assert sorted(asked) == sorted([*texts[2:], *extra])
    assert 100 < len(extra) <= 200 and all(any(phrase in text for text in texts) for phrase in extra)
    assert max(sum(map(len, call)) for call in spy.calls_) <= 500 and capsys.readouterr() == ("", "")
    distill(spy, texts, verbose=True)
    assert re.fullmatch(r"Labelling: 100%.*\n", capsys.readouterr().err)


def test_phrases_are_whole_words():
    rng, tokens = np.random.default_rng(0), ["one", "two", "three"]
    runs = {tuple(tokens[first:end]) for first in range(3) for end in range(first + 1, 4)}
    assert set(map(tuple, phrases([tokens] * 500, rng))) == runs
    assert set(phrases(["one two three", ""] * 500, rng)) == {"", *map(" ".join, runs)}


def test_a_student_of_another_library_gets_no_phrases(reviews):
    spy, texts = Spy(), list(dict.fromkeys(reviews[0]))[:50]
    distill(spy, texts, student=make_pipeline(TfidfVectorizer(), LogisticRegression()))
    assert sorted(spy.calls_[0]) == sorted(texts)


def test_errors(ner, reviews):
    with pytest.raises(KeyboardInterrupt):
        distill(Spy(KeyboardInterrupt), reviews[0])
    with pytest.raises(NotFittedError, match="teacher"):
        distill(make_ner_pipeline(), ["a"])
    with pytest.raises(ValueError, match="no text"):
        distill(ner, [""])
    with pytest.raises(ValueError, match="unlabelled is one string"):
        distill(ner, "a text")
    with pytest.raises(ValueError, match="together"):
        distill(ner, ["a"], ["b"])
    with pytest.raises(ValueError, match="teacher finds entities, but the student classifies"):
        distill(ner, ["a"], student=make_sentiment_pipeline())
