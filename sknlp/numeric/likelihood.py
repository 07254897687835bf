"""The CRF's loss and its gradients, for paths that are known whole or in part.

The loss of a sentence is the log of the sum over all paths, less that of the sum over the paths that agree with its
labels. Each sum's gradient is how often its paths use each score and each step.
"""

import numpy as np

from sknlp.base.kernel import kernel
from sknlp.numeric import crf
from sknlp.numeric.ragged import expand, row_numbers

# Denormal numbers would slow down the matrix products that follow.
_SMALLEST_MARGINAL = 1e-12


def loss_and_gradients(
    scores: np.ndarray,
    transitions: np.ndarray,
    bounds: np.ndarray,
    labels: np.ndarray,
    weights: np.ndarray,
    choices: np.ndarray | None = None,
) -> tuple[float, np.ndarray, np.ndarray]:
    """The weighted sum of each sentence's negative log-likelihood, and its gradients for scores and transitions.

    A label is a state, or the number of states plus a row of `choices`, which flags the states allowed.
    """
    n_states, odds = scores.shape[1], crf.Chain.of(transitions).tempered(1.0)
    loss, score_gradient, step_gradient = _sum_over_paths(scores, bounds, odds, weights)
    is_whole = np.ones(len(weights), np.bool_)
    if choices is not None:
        is_whole[row_numbers(bounds)[labels >= n_states]] = False
    if choices is not None and not is_whole.all():
        tokens, partial_bounds = expand(bounds[:-1][~is_whole], bounds[1:][~is_whole])
        allowed = np.vstack([np.eye(n_states, dtype=np.bool_), choices])[labels[tokens]]
        agreeing = np.where(allowed, scores[tokens], np.float32(-np.inf))
        log_total, by_score, by_step = _sum_over_paths(agreeing, partial_bounds, odds, weights[~is_whole])
        loss -= log_total
        score_gradient[tokens] -= by_score
        step_gradient -= by_step
    loss -= _take_known_paths(scores, transitions, bounds, labels, weights * is_whole, score_gradient, step_gradient)
    return loss, score_gradient, step_gradient


def _sum_over_paths(
    scores: np.ndarray, bounds: np.ndarray, odds: crf.Odds, weights: np.ndarray
) -> tuple[float, np.ndarray, np.ndarray]:
    lattice, log_totals = crf.lattice(scores, bounds, odds)
    by_score, by_step = _expected_uses(lattice, weights)
    return float((weights * log_totals).sum()), by_score, by_step


@kernel
def _expected_uses(lattice: crf.Lattice, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    forward, backward, emissions, steps, reach, bounds = lattice
    edge = len(reach)
    by_score, by_step, onward = np.empty(forward.shape, np.float32), np.zeros(steps.shape), np.empty(edge)
    for sentence in range(len(bounds) - 1):
        first, end, weight = np.uint64(bounds[sentence]), np.uint64(bounds[sentence + 1]), weights[sentence]
        for here in range(first, end):
            for state in range(edge):
                marginal = forward[here, state] * backward[here, state]
                by_score[here, state] = 0.0 if marginal < _SMALLEST_MARGINAL else weight * marginal
                onward[state] = weight * emissions[here, state] * backward[here, state]
            for source in range(edge if here > first else 0):
                share = forward[here - np.uint64(1), source]
                if share:
                    for target in range(reach[source, 0], reach[source, 1]):
                        by_step[source, target] += share * onward[target]
        for state in range(edge if end > first else 0):
            by_step[edge, state] += weight * emissions[first, state] * backward[first, state]
            by_step[state, edge] += weight * forward[end - np.uint64(1), state]
    return by_score, by_step * steps


@kernel
def _take_known_paths(
    scores: np.ndarray,
    transitions: np.ndarray,
    bounds: np.ndarray,
    states: np.ndarray,
    weights: np.ndarray,
    score_gradient: np.ndarray,
    step_gradient: np.ndarray,
) -> float:
    """The weighted score of the sentences' own paths. Their uses are taken off the gradients."""
    edge, total = scores.shape[1], 0.0
    for sentence in range(len(bounds) - 1):
        previous, weight = edge, weights[sentence]
        if weight == 0 or bounds[sentence] == bounds[sentence + 1]:
            continue
        for token in range(bounds[sentence], bounds[sentence + 1]):
            state = states[token]
            total += weight * (scores[token, state] + transitions[previous, state])
            score_gradient[token, state] -= weight
            step_gradient[previous, state] -= weight
            previous = state
        total += weight * transitions[previous, edge]
        step_gradient[previous, edge] -= weight
    return total
