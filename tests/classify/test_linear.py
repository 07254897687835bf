"""The linear paths' kernels, against plain references."""

import signal
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from sklearn.svm import LinearSVC

from sknlp import WindowFeaturizer, make_sentiment_pipeline
from sknlp.classify import ngram_path, svm
from sknlp.classify.ngram_path import LENGTH, NgramTable
from sknlp.features.ngrams import count_ngrams, tally, with_room


@pytest.mark.parametrize("n_columns", [1, 5, 40])
def test_the_solver_finds_what_liblinear_finds(n_columns, monkeypatch):
    monkeypatch.setattr(svm, "_TOLERANCE", 1e-4)
    monkeypatch.setattr(svm, "_MOST_PASSES", 500)
    rng = np.random.default_rng(0)
    matrix = sparse.csr_matrix(rng.random((200, 30), np.float32) * (rng.random((200, 30)) < 0.2))
    truth, costs = matrix @ rng.normal(size=(30, n_columns)) > 0.3, rng.random(200)
    coefficients, intercepts = svm.solve(matrix, truth, costs, seed=0)
    for column in 0, -1:
        expected = LinearSVC(tol=1e-8).fit(matrix, truth[:, column], sample_weight=costs)
        np.testing.assert_allclose(coefficients[:, column], expected.coef_[0], atol=5e-3)
        assert intercepts[column] == pytest.approx(expected.intercept_[0], abs=5e-3)


@given(st.lists(st.integers(-5, 5).map(lambda n: n * 2**20) | st.integers(-(2**63), 2**63 - 1)))
def test_tally_counts(values):
    keys, counts = np.array(values, np.int64), np.empty(len(values), np.float32)
    slots = with_room(np.zeros(0, np.uint32), len(values))
    end = tally(keys, len(keys), counts, slots)
    assert list(zip(keys[:end], counts[:end], strict=True)) == list(Counter(values).items()) and not slots.any()


@pytest.mark.parametrize("n_outputs", [1, 7])
def test_scores_are_tf_idf_times_the_table(reviews, n_outputs):
    batch, rng = WindowFeaturizer().fit_transform([*reviews[0][:20], "", "a", "好" * 50]), np.random.default_rng(0)
    keys, counts, bounds = count_ngrams(batch, 0, len(batch))
    known = np.unique(keys)[::2]
    rarity, coefficients = rng.random(len(known) + 1, np.float32), rng.random((len(known) + 1, n_outputs), np.float32)
    coefficients[0] = 0
    scores = np.zeros((len(batch), n_outputs), np.float32)
    NgramTable.of(known, rarity, coefficients).add_scores(batch, 0, len(batch), scores)
    for text, row in enumerate(scores):
        part = slice(bounds[text], bounds[text + 1])
        ids = np.where(np.isin(keys[part], known), known.searchsorted(keys[part]) + 1, 0)
        values = np.where(ids, np.sqrt(counts[part]), 1) * rarity[ids]
        np.testing.assert_allclose(row, LENGTH * values / (np.linalg.norm(values) or 1) @ coefficients[ids], rtol=1e-4)


@pytest.fixture
def many_classes():
    rng = np.random.default_rng(0)
    names = ["".join(rng.choice(list("abcdefghijklmnop"), 6)) for _ in range(200)]
    return [f"{opening} {name}" for opening in ("buy", "sell", "hold", "see") for name in names], names * 4


def test_many_classes_get_a_table_of_bounded_size(many_classes, monkeypatch):
    monkeypatch.setattr(ngram_path, "_MOST_CELLS", 400_000)
    X, y = many_classes
    pipeline = make_sentiment_pipeline(random_state=0).set_params(net__max_epochs=1).fit(X[:600], y[:600])
    assert pipeline[-1].linear_path_["coefficients"].shape == (2001, 200)
    assert pipeline.score(X[600:], y[600:]) > 0.95


def test_ctrl_c_stops_the_solver_within_a_bounded_step(many_classes, monkeypatch):
    def interrupted(rows, *arrays):
        sizes.append((len(rows), len(arrays[-1])))
        descend(rows, *arrays)
        signal.default_int_handler(signal.SIGINT, None)

    sizes, descend = [], svm._descend
    monkeypatch.setattr(svm, "_descend", interrupted)
    monkeypatch.setattr(svm, "_ROWS_PER_CALL", 100)
    with pytest.raises(KeyboardInterrupt):
        make_sentiment_pipeline().set_params(net__max_epochs=1).fit(*many_classes)
    assert sizes == [(100, svm._COLUMNS_PER_BLOCK)]
