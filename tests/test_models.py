"""One interface: whatever the model, scores, checks and students agree."""

import random
import re
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.metrics import f1_score
from sklearn.multioutput import MultiOutputClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline

from sknlp import EntityRecognizer, distill, make_ner_pipeline, make_sentiment_pipeline
from sknlp.datasets import load_reviews
from sknlp.models.hub_tagger import HubTagger
from sknlp.report import check, evaluate
from sknlp.splitting import without_sentences_of


@pytest.fixture(scope="module")
def topics(reviews):
    X, y = reviews
    return X, np.array(
        [[label == "positive", text.isascii(), len(text) > 40] for text, label in zip(X, y, strict=True)], int
    )


def test_score_and_evaluate_give_one_figure_beside_unknown_tags(tagged):
    X, y = tagged
    weak, generator = make_ner_pipeline(random_state=0).fit(X[:25], y[:25]), random.Random(0)
    half = [[tag if generator.random() < 0.5 else None for tag in tags] for tags in y]
    for tags in y, half:
        assert 0.3 < weak.score(X, tags) == pytest.approx(evaluate(weak, X, tags).headline[1])


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize(
    "head",
    [
        MLPClassifier(8, max_iter=30),
        RandomForestClassifier(5),
        MultiOutputClassifier(LogisticRegression()),
        RidgeClassifier(),
    ],
)
def test_any_classifier_of_several_labels_is_scored(head, topics):
    X, y = topics
    model = make_pipeline(CountVectorizer(), head).fit(X[:300], y[:300])
    evaluation = evaluate(model, X[300:], y[300:])
    assert evaluation.figures["micro_f1"] == pytest.approx(f1_score(y[300:], model.predict(X[300:]), average="micro"))
    assert "<article>" in evaluation.to_html()


def test_a_frozen_model_is_scored_and_teaches(ner, sentiment, tagged, reviews):
    for model, (X, y) in (ner, tagged), (sentiment, reviews):
        assert evaluate(FrozenEstimator(model), X, y).headline[1] == pytest.approx(model.score(X, y))
        assert distill(FrozenEstimator(model), X[:300]).score(X[300:], y[300:]) > 0.7


def test_the_teacher_fills_in_unknown_tags(ner, tagged):
    X, y = tagged
    unknown = [
        [tag if row < 100 and place % 3 == 0 else None for place, tag in enumerate(tags)] for row, tags in enumerate(y)
    ]
    assert distill(ner, [], X[:400], unknown[:400]).score(X[400:], y[400:]) > 0.8
    assert distill(ner, [], X[100:400], unknown[100:400]).score(X[400:], y[400:]) > 0.75
    with pytest.raises(ValueError, match="no text for the teacher"):
        distill(ner, X[:10], X[:20], y[:20])


def test_the_labels_of_a_matrix_keep_their_names_and_numbers(topics):
    X, y = topics
    by_number = make_sentiment_pipeline(random_state=0).fit(X, y)
    student = distill(by_number, X, labels={0: None})
    assert student.classes_.tolist() == [1, 2] and student.score(X, y[:, 1:]) > 0.9
    by_name = make_sentiment_pipeline(random_state=0).fit(X, pd.DataFrame(y, columns=["good", "english", "long"]))
    assert distill(by_name, X, labels={"good": "nice", "long": None}).classes_.tolist() == ["nice", "english"]


@pytest.mark.parametrize("data", ["tagged", "spanned"])
def test_a_student_has_its_teachers_patterns(ner, data, request):
    X, y = request.getfixturevalue(data)
    teacher = EntityRecognizer.from_fitted(ner, {"ORDER": [re.compile(r"ord\d{4}")], "JUNK": ["a"]})
    student = distill(teacher, X[20:200], X[:20], y[:20], labels={"ORDER": "ID", "JUNK": None})
    assert list(student.patterns) == ["ID"] and student.predict(["ord1234"])[0][0].label == "ID"


def hub_tagger(tags, given, labels):
    chances = 0.01 + np.eye(len(tags), dtype=np.float32)[given]
    tagger = HubTagger(SimpleNamespace(tags=tags, tag_probabilities=lambda _: chances), labels)
    return [entity[:3] for entity in tagger.entities([["word"] * len(given)])[0]]


def test_a_hub_taggers_tags_are_named_and_its_special_ones_ignored():
    numbered = ["LABEL_0", "LABEL_1", "LABEL_2"]
    with pytest.raises(ValueError, match=r"LABEL_0.*labels="):
        hub_tagger(numbered, [0], {})
    assert hub_tagger(numbered, [1, 2, 0], dict(zip(numbered, ["O", "B-PER", "I-PER"], strict=True))) == [(0, 2, "PER")]
    assert hub_tagger(["[PAD]", "O", "B-PER", "I-PER", "X"], [1, 2, 3], {}) == [(1, 3, "PER")]


def test_a_teacher_of_another_language_is_noticed():
    teacher = make_pipeline(CountVectorizer(), LogisticRegression()).fit(*load_reviews("en"))
    with pytest.raises(UserWarning, match="nearly all texts the same answer"):
        distill(teacher, load_reviews("zh")[0])


def test_a_tagger_needs_a_known_outside_tag(tagged):
    with pytest.raises(ValueError, match="no known 'O'"):
        make_ner_pipeline().fit(tagged[0], [[None if tag == "O" else tag for tag in tags] for tags in tagged[1]])


def test_the_threshold_suits_a_weak_model_and_holds_for_tokens_too(tagged):
    X, y = tagged
    many = [[tag + str(row % 11) * (tag != "O") for tag in tags] for row, tags in enumerate(y)]
    recognizer = EntityRecognizer.from_fitted(make_ner_pipeline(random_state=0).fit(X[:150], many[:150]))
    X = [tokens for tokens in X[150:] if all(map(str.isalpha, tokens[:-1])) and tokens[0].isascii()]

    def counts(threshold):
        recognizer.set_params(threshold=threshold)
        return [
            sum(map(len, rows)) for rows in (recognizer.predict(list(map(" ".join, X))), recognizer.predict_tokens(X))
        ]

    everything, automatic, strict = counts(0), counts("auto"), counts(0.4)
    assert automatic[0] > everything[0] / 2 > strict[0]
    assert automatic[0] == pytest.approx(automatic[1], rel=0.05) and strict[0] == pytest.approx(strict[1], abs=3)
    with pytest.raises(ValueError, match="threshold must be"):
        counts(2)


def test_a_text_without_evidence_gets_no_label_and_the_class_shares(reviews):
    X, y = reviews
    several = make_sentiment_pipeline(random_state=0).fit(X, [["review", label] for label in y])
    assert several.predict(["", "。", "Привет", "很好吃"]).tolist() == [[], [], [], ["positive", "review"]]
    marked = [text + "。" * (label == "positive") for text, label in zip(X, y, strict=True)]
    chances = make_sentiment_pipeline(random_state=0).fit(marked, y).predict_proba(["。", "..."])
    assert chances == pytest.approx(0.5, abs=0.03)


def test_columns_are_taken_neither_for_labels_nor_for_tokens(sentiment):
    with pytest.raises(ValueError, match=r"Row 0 .* ratings"):
        make_sentiment_pipeline().fit(["a", "b"], [[2, 2, 0], [0, 1, 2]])
    table = pd.DataFrame({"review": ["good", "bad"], "shop": ["a", "b"]}).to_numpy()
    for use in make_sentiment_pipeline().fit, sentiment.score, lambda X, y: evaluate(sentiment, X, y):
        with pytest.raises(ValueError, match="has the columns"):
            use(table, ["positive", "negative"])


def test_check_is_not_sure_against_a_label_that_it_could_not_learn():
    X, y = load_reviews("en")
    rare = random.Random(0).sample(range(len(X)), 8)
    doubts = check(
        make_sentiment_pipeline(random_state=0), X, ["odd" if row in rare else y[row] for row in range(len(X))]
    ).doubts
    assert max(doubt.confidence for doubt in doubts if doubt.row in rare) < 0.5


def test_held_out_sentences_leave_the_paragraphs_that_hold_them():
    held_out = ["Ana Silva left Oslo .", "很好吃。", "Markets fall again"]
    rows = [
        "It rained. Ana Silva left Oslo. Bo stayed.",
        "送得快。很好吃。",
        "MARKETS FALL AGAIN as rates rise",
        "Oslo",
    ]
    assert without_sentences_of(held_out, rows) == ["It rained. Bo stayed.", "送得快。", "Oslo"]
