import random
import weakref

import numpy as np
import pytest
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

from sknlp import EntityRecognizer, make_ner_pipeline, make_sentiment_pipeline
from sknlp.models.adapter import as_model
from sknlp.report import evaluate, suggest, suggestion


class Wavering(ClassifierMixin, BaseEstimator):
    """Has the given probabilities for each text."""

    def fit(self, chances):
        self.chances_, self.classes_ = chances, np.arange(len(next(iter(chances.values()))))
        return self

    def predict_proba(self, X):
        return np.array([self.chances_[text] for text in X])

    def predict(self, X):
        return self.predict_proba(X).argmax(axis=1)


def least_sure_first(texts):
    return Wavering().fit({text: [0.5 + row / 2e4, 0.5 - row / 2e4] for row, text in enumerate(texts)})


def distinct_texts(count):
    rng = random.Random(0)
    return [" ".join("".join(rng.choices("abcdefgh", k=6)) for _ in range(3)) for _ in range(count)]


def test_the_closest_call_comes_first_and_not_the_least_confident():
    chances = {"spread": [0.4, 0.3, 0.3], "sure": [0.9, 0.1, 0], "torn": [0.5, 0.49, 0.01]}
    assert suggest(Wavering().fit(chances), list(chances), 5) == [2, 0, 1]


def test_with_several_labels_it_is_the_closest_yes_or_no():
    X, y = ["tasty", "quick", "tasty quick", "plain"] * 5, [["food"], ["speed"], ["food", "speed"], []] * 5
    model, texts = make_sentiment_pipeline(random_state=0).fit(X, y), [*X[:4], "tast", "other words"]
    assert suggest(model, texts, 6) == np.argsort(abs(model.predict_proba(texts) - 0.5).min(axis=1)).tolist()


@pytest.mark.parametrize(
    ("text", "again"),
    [
        ("Where is my card?", "<b>WHERE</b> is  my card!!"),
        ("Order 1041 is late", "Order 77 is late"),
        ("I asked for a new card and it never came here", "I asked for a new key and it never came here"),
        ("送餐太慢了，饭都已经凉透了", "送餐太慢啦！飯都已經涼透了"),
        ("👍", "👍"),
    ],
)
def test_near_repeats_and_empty_rows_are_left_out(text, again):
    texts = ["", " \n", text, again, "Where is the nearest bank?", "饭很好吃", "😡"]
    assert suggest(least_sure_first(texts), texts, 10) == [2, 4, 5, 6]


@pytest.mark.parametrize("seed", range(3))
def test_batches_do_not_change_the_choice_nor_does_a_flood_of_repeats(seed, monkeypatch):
    monkeypatch.setattr(suggestion, "_BATCH", 16)
    ranked = [f"Order {number} is late" for number in range(100)] + distinct_texts(100)
    texts = random.Random(seed).sample(ranked, len(ranked))
    assert [texts[row] for row in suggest(least_sure_first(ranked), texts, 30)] == ranked[:1] + ranked[100:129]


def test_a_stream_is_not_held_in_memory(monkeypatch):
    class Row:
        def __init__(self, text):
            self.text = text
            alive.add(self)
            counts.append(len(alive))

    monkeypatch.setattr(suggestion, "_BATCH", 20)
    texts, alive, counts = distinct_texts(500), weakref.WeakSet(), []
    model = as_model(least_sure_first(texts[::-1]))
    best, n_read = suggestion.shortlist(model, map(Row, texts), lambda row: row.text, 5)
    assert [row.text for row in best] == texts[:-6:-1] and n_read == 500 and max(counts) <= 5 + 2 * 20


@pytest.mark.parametrize("in_tokens", [True, False])
def test_suggested_rows_hold_the_mistakes_and_missed_entities_too(in_tokens, tagged, spanned):
    (X, y), model = tagged if in_tokens else spanned, make_ner_pipeline(random_state=0)
    model = (model if in_tokens else EntityRecognizer(model)).fit(X[:100], y[:100])
    X, y = [*X[100:], X[0][:0]], [*y[100:], []]
    chosen, mistakes = suggest(model, X, 50), evaluate(model, X, y).mistakes
    wrong, missed = {each.row for each in mistakes}, {each.row for each in mistakes if each.kind == "missed"}
    assert len(set(chosen)) == 50 and len(wrong & set(chosen)) / 50 > 1.5 * len(wrong) / len(X)
    assert missed & set(chosen)


def test_a_row_without_predicted_entities_can_come_before_one_with_them(recognizer, spanned):
    texts = [next(text for text, spans in zip(*spanned, strict=True) if spans), "we met zorblat quinwick in vexmoor"]
    sure_only = EntityRecognizer.from_fitted(recognizer.tagger_).set_params(threshold=0.95)
    assert [bool(row) for row in sure_only.predict(texts)] == [True, False] and suggest(sure_only, texts, 1) == [1]


def test_bad_input(sentiment, reviews):
    assert suggest(sentiment, [], 3) == []
    for n in 0, -1, 2.5, "3":
        with pytest.raises(ValueError, match="n must be a positive integer"):
            suggest(sentiment, ["good"], n)
    with pytest.raises(ValueError, match="one string"):
        suggest(sentiment, "good", 1)
    with pytest.raises(ValueError, match="Row 1500 of X is None"):
        suggest(sentiment, ["good"] * 1500 + [None], 1)
    with pytest.raises(ValueError, match="needs probabilities"):
        suggest(make_pipeline(CountVectorizer(), LinearSVC()).fit(*reviews), ["good"], 1)
