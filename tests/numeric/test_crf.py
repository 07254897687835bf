from itertools import pairwise, product

import numpy as np
import pytest
from scipy.special import logsumexp, softmax

from sknlp.entities.tags import Notation
from sknlp.ner.states import make_states
from sknlp.numeric import crf
from sknlp.numeric.likelihood import loss_and_gradients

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


def decode(scores, transitions, bounds=BOUNDS):
    return crf.viterbi(scores.astype(np.float32), bounds, *crf.Chain.of(transitions))


def lattice(scores, transitions, bounds=BOUNDS):
    return crf.lattice(scores.astype(np.float32), bounds, crf.Chain.of(transitions).tempered(1.0))[0]


def test_viterbi_finds_the_best_path(problem):
    states = decode(*problem)
    for tokens, paths, chances in sentences(problem):
        assert states[tokens].tolist() == paths[chances.argmax()].tolist()


@pytest.mark.parametrize("spread", [1, 20])
def test_skipping_steps_changes_nothing_with_many_types(spread):
    rng = np.random.default_rng(0)
    legal = make_states(list("abcdefghijkl"), Notation("IOB1"), ["B-a"], crf=True)[0].legal
    scores, transitions = (
        spread * rng.normal(size=(60, len(legal) - 1)),
        np.where(legal, rng.normal(size=legal.shape), -np.inf),
    )
    best, forward, backward, pointers = (
        [transitions[-1, :-1] + scores[0]],
        [transitions[-1, :-1] + scores[0]],
        [transitions[:-1, -1]],
        [],
    )
    for row, later in zip(scores[1:], scores[:0:-1], strict=True):
        arriving = best[-1][:, None] + transitions[:-1, :-1]
        pointers.append(arriving.argmax(axis=0))
        best.append(arriving.max(axis=0) + row)
        forward.append(logsumexp(forward[-1][:, None] + transitions[:-1, :-1], axis=0) + row)
        backward.append(logsumexp(transitions[:-1, :-1] + later + backward[-1], axis=1))
    path = [np.argmax(best[-1] + transitions[:-1, -1])]
    for pointer in reversed(pointers):
        path.append(pointer[path[-1]])
    assert decode(scores, transitions, np.array([0, 60])).tolist() == path[::-1]
    messages = lattice(scores, transitions, np.array([0, 60]))
    if spread == 1:
        expected = softmax(np.array(forward) + np.array(backward[::-1]), axis=1)
        np.testing.assert_allclose(messages.forward * messages.backward, expected, atol=1e-5)
    np.testing.assert_allclose((messages.forward * messages.backward).sum(axis=1), 1)


def test_marginals_over_classes_of_steps(problem):
    class_of_step = np.arange((STATES + 1) * STATES).reshape(-1, STATES) % 5
    marginals = crf.class_marginals(lattice(*problem), class_of_step, 5)
    for tokens, paths, chances in sentences(problem):
        classes = class_of_step[np.insert(paths[:, :-1], 0, STATES, axis=1), paths]
        np.testing.assert_allclose(marginals[tokens], np.tensordot(chances, np.eye(5)[classes], 1), atol=1e-5)


def test_span_chances(problem):
    _, paths, chances = list(sentences(problem))[1]
    found = crf.span_chances(lattice(*problem), np.array([2]), np.array([4]), np.array([[1, 0, 2, 1], [1, 1, 1, 1]]))
    is_run = (paths[:, 1:3] == 1).all(axis=1) & (paths[:, [0, 3]] != 1).all(axis=1)
    assert found[0] == pytest.approx(
        [chances[(paths[:, 1:3] == [1, 2]).all(axis=1)].sum(), chances[is_run].sum()], abs=1e-5
    )


@pytest.mark.parametrize("labels", [[0, 1, 2, 2, 0, 1, 0], [3, 1, 3, 4, 0, 1, 0], [0, 3, 3, 3, 3, 4, 3]])
def test_loss_and_gradients_sum_over_the_paths_that_agree(problem, labels):
    labels, weights, choices = np.array(labels), np.array([1.0, 9.0, 0.5, 2.0]), np.array([[1, 1, 1], [0, 1, 1]], bool)
    allowed = np.vstack([np.eye(STATES, dtype=bool), choices])[labels]

    def enumerated():
        agreeing = (
            chances[allowed[tokens][range(paths.shape[1]), paths].all(axis=1)].sum()
            for tokens, paths, chances in sentences(problem)
        )
        return -weights[[0, 2, 3]] @ np.log(list(agreeing))

    loss, *gradients = loss_and_gradients(
        *(part.astype(np.float32) for part in problem), BOUNDS, labels, weights, choices
    )
    exact = enumerated()
    assert loss == pytest.approx(exact, abs=1e-4)
    for array, gradient in zip(problem, gradients, strict=True):
        for cell in np.ndindex(array.shape):
            array[cell] += 1e-6
            moved = enumerated()
            array[cell] -= 1e-6
            assert gradient[cell] == pytest.approx((moved - exact) / 1e-6, abs=1e-4)


def test_extreme_scores_that_favour_an_illegal_path(problem):
    scores, bounds = np.array([[1e4, 0, 0], [0, 0, 1e4]]), np.array([0, 2])
    assert decode(scores, problem[1], bounds).tolist() != [0, 2]
    messages = lattice(scores, problem[1], bounds)
    np.testing.assert_allclose((messages.forward * messages.backward).sum(axis=1), 1)
