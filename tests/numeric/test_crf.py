from itertools import pairwise, product

import numpy as np
import pytest
from scipy.special import logsumexp

from sknlp.numeric import crf

STATES, BOUNDS = 3, np.array([0, 1, 1, 5, 7])


@pytest.fixture(params=range(5))
def problem(request):
    rng = np.random.default_rng(request.param)
    transitions = rng.normal(size=(STATES + 1, STATES + 1))
    transitions[[0, STATES, 1], [2, 2, STATES]] = -np.inf
    return 2 * rng.normal(size=(BOUNDS[-1], STATES)), transitions


def enumerate_paths(scores, transitions):
    """Every path with its probability."""
    paths = np.array(list(product(range(STATES), repeat=len(scores))))
    totals = np.array(
        [
            scores[range(len(p)), p].sum() + sum(transitions[step] for step in pairwise([STATES, *p, STATES]))
            for p in paths
        ]
    )
    return paths, np.exp(totals - logsumexp(totals))


def sentences(problem):
    for first, end in pairwise(BOUNDS):
        if first < end:
            yield slice(first, end), *enumerate_paths(problem[0][first:end], problem[1])


def test_viterbi_finds_the_best_path(problem):
    previous, states = crf.viterbi(*problem, BOUNDS)
    for tokens, paths, chances in sentences(problem):
        assert states[tokens].tolist() == paths[chances.argmax()].tolist()
        assert previous[tokens].tolist() == [STATES, *states[tokens][:-1]]


def test_marginals_over_classes_of_steps(problem):
    class_of_step = np.arange((STATES + 1) * STATES).reshape(-1, STATES) % 5
    marginals = crf.step_marginals(*crf.lattice(*problem, BOUNDS)[:4], BOUNDS, class_of_step, 5)
    for tokens, paths, chances in sentences(problem):
        classes = class_of_step[np.insert(paths[:, :-1], 0, STATES, axis=1), paths]
        np.testing.assert_allclose(marginals[tokens], np.tensordot(chances, np.eye(5)[classes], 1), atol=1e-12)


@pytest.mark.parametrize("in_runs", [False, True])
def test_span_probability(problem, in_runs):
    tokens, paths, chances = list(sentences(problem))[1]
    path = np.array([0, 0, 1, 1, 0, 0, 0])
    is_edge = np.isin(np.arange(8), BOUNDS) | (not in_runs)
    found = crf.span_probabilities(*crf.lattice(*problem, BOUNDS)[:4], path, np.array([2]), np.array([4]), is_edge)
    matches = (paths[:, 1:3] == path[tokens][1:3]).all(axis=1) & ~(in_runs & (paths[:, [0, 3]] == 1).any(axis=1))
    assert found == pytest.approx([chances[matches].sum()])


def test_loss_and_gradients(problem):
    gold, weights = np.array([0, 1, 2, 2, 0, 1, 0]), np.array([1.0, 9.0, 0.5, 2.0])
    loss, *gradients = crf.loss_and_gradients(*problem, BOUNDS, gold, weights)
    logs = [np.log(chances[(paths == gold[tokens]).all(axis=1)][0]) for tokens, paths, chances in sentences(problem)]
    assert loss == pytest.approx(-weights[[0, 2, 3]] @ logs)
    for array, gradient in zip(problem, gradients, strict=True):
        for cell in np.ndindex(array.shape):
            array[cell] += 1e-6
            moved = crf.loss_and_gradients(*problem, BOUNDS, gold, weights)[0]
            array[cell] -= 1e-6
            assert gradient[cell] == pytest.approx((moved - loss) / 1e-6, abs=1e-4)


def test_extreme_scores_that_favour_an_illegal_path(problem):
    scores, bounds = np.array([[1e4, 0, 0], [0, 0, 1e4]]), np.array([0, 2])
    assert crf.viterbi(scores, problem[1], bounds)[1].tolist() != [0, 2]
    messages = crf.lattice(scores, problem[1], bounds)
    np.testing.assert_allclose((messages.forward * messages.backward).sum(axis=1), 1)
