import json
from copy import copy

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.base import BaseEstimator, ClassifierMixin

from sknlp import make_sentiment_pipeline
from sknlp.report import compare, evaluate


class Answerer(ClassifierMixin, BaseEstimator):
    """Gives the text `"7"` the seventh of its answers."""

    def fit(self, answers):
        self.answers_, self.classes_ = np.array(answers), np.unique(answers)
        return self

    def predict(self, X):
        return self.answers_[list(map(int, X))]


def compared(old, new, y):
    return compare(Answerer().fit(old), Answerer().fit(new), list(map(str, range(len(y)))), y)


def test_the_interval_is_scipys_paired_bootstrap():
    rng = np.random.default_rng(0)
    old = rng.random(600) < 0.7
    new = np.where(rng.random(600) < 0.15, rng.random(600) < 0.95, old)
    comparison = compared(old.astype(int), new.astype(int), [1] * 600)
    reference = stats.bootstrap([new.astype(int) - old], np.mean, method="percentile", random_state=0)
    assert comparison.difference == pytest.approx(new.mean() - old.mean())
    assert comparison.interval == pytest.approx(tuple(reference.confidence_interval), abs=0.003)
    assert comparison.fixed == np.flatnonzero(new & ~old).tolist()
    assert comparison.broken == np.flatnonzero(old & ~new).tolist()
    # Pairing shows a gain that the two models' own intervals would not.
    assert comparison.interval[0] > 0 and comparison.old.interval[1] > comparison.new.interval[0]
    assert str(comparison).startswith("The new model is better: +")
    assert str(compared(new.astype(int), old.astype(int), [1] * 600)).startswith("The new model is worse: -")


def test_a_model_is_no_better_than_itself(recognizer, spanned):
    comparison = compare(recognizer, recognizer, spanned[0], [spans[1:] for spans in spanned[1]])
    assert (comparison.difference, comparison.interval, comparison.fixed, comparison.broken) == (0, (0, 0), [], [])
    assert str(comparison).startswith("No clear change")


def test_either_model_may_have_labels_that_the_other_lacks():
    comparison = compared(["好", "old", "好", "坏"], ["好", "new", "坏", "坏"], ["好", "new", "好", "坏"])
    assert comparison.scores["old"] == {"old": 0, "new": None, "support": 0}
    assert comparison.scores["new"] == {"old": 0, "new": 1, "support": 1}
    assert (comparison.fixed, comparison.broken) == ([1], [2])
    assert json.loads(json.dumps(comparison.to_dict()))["scores"] == comparison.scores
    assert "row 2: 2  (好 taken for 坏)" in str(comparison)


def test_entities_are_compared_by_f1_and_a_row_is_fixed_only_as_a_whole(recognizer):
    texts = ["We ordered ord-1 and ord-2 today", "We ordered ord-1 today", "We like ord-1 as a word", ""]
    y = [[(11, 16, "ID"), (21, 26, "ID")], [(11, 16, "ID")], [], []]
    old = copy(recognizer).set_params(threshold=1)
    new = copy(old).set_params(patterns={"ID": ["ord-1"]})
    comparison = compare(old, new, texts, y)
    assert comparison.difference == pytest.approx(new.score(texts, y) - old.score(texts, y))
    assert (comparison.fixed, comparison.broken) == ([1], [2])


def test_several_labels_are_matched_by_their_columns_names():
    X, y = ["tasty", "quick", "tasty quick", "plain"] * 5, [["food"], ["speed"], ["food", "speed"], []] * 5
    frame = pd.DataFrame({name: [int(name in row) for row in y] for name in ("speed", "food")})
    new = make_sentiment_pipeline(random_state=0).fit(X, y)
    old = make_sentiment_pipeline(random_state=0).fit(X, y[1:] + y[:1])
    comparison = compare(old, new, iter(X), frame)
    assert comparison.new.headline[1] == 1 and comparison.fixed == list(range(20))


def test_models_of_different_tasks_are_refused(sentiment, recognizer):
    with pytest.raises(ValueError, match="old model classifies texts, but the new one finds entities"):
        compare(sentiment, recognizer, ["good"], ["positive"])


@pytest.mark.parametrize(("n_right", "n_rows"), [(10, 10), (0, 10), (80, 100), (1700, 2000)])
def test_the_interval_of_accuracy_is_near_the_exact_one(n_right, n_rows):
    model = Answerer().fit([1] * n_right + [0] * (n_rows - n_right) + [0, 1])
    evaluation = evaluate(model, list(map(str, range(n_rows))), [1] * n_rows)
    exact = stats.binomtest(n_right, n_rows).proportion_ci()
    assert evaluation.interval == pytest.approx(tuple(exact), abs=0.15 * (exact.high - exact.low))
    assert f"{evaluation.interval[0]:.4f} to {evaluation.interval[1]:.4f}" in str(evaluation)


def test_every_mistake_is_data_with_its_kind(recognizer):
    model = copy(recognizer).set_params(threshold=1, patterns={"ID": ["ord-1"]})
    y = [[(4, 9, "SKU")], [(0, 9, "ID")], [], [(0, 3, "ID"), (4, 9, "ID")]] * 10
    evaluation = evaluate(model, ["see ord-1"] * 40, y)
    mistakes = json.loads(json.dumps(evaluation.to_dict()))["mistakes"]
    kinds = ["wrong label", "wrong boundary", "spurious", "missed"] * 10
    assert sorted((mistake["row"], mistake["kind"]) for mistake in mistakes) == list(enumerate(kinds))
    assert "10 missed" in str(evaluation) and "95% interval" in evaluation.to_html()
