"""A linear-chain CRF on flat arrays.

`scores` is `(n_tokens, n_states)`. `transitions` is `(n_states + 1, n_states + 1)`, from row to column;
the extra state is the edge of the sentence, and `-inf` forbids a step. Only legal steps are visited.
"""

from typing import NamedTuple

import numpy as np

from sknlp.base.kernel import kernel

# No state falls further than this behind a token's best, so that a legal path never underflows to zero.
_FLOOR = -200.0


class Lattice(NamedTuple):
    """Scaled messages, such that `forward * backward` are the marginals.

    A path's probability is the product of its `emissions` and `steps`.
    """

    forward: np.ndarray
    backward: np.ndarray
    emissions: np.ndarray
    steps: np.ndarray
    log_norms: np.ndarray  # over a sentence, these sum to the log of the partition function
    expected_steps: np.ndarray


def lattice(
    scores: np.ndarray, transitions: np.ndarray, bounds: np.ndarray, weights: np.ndarray | None = None
) -> Lattice:
    """Run forward-backward. Sentences count in `expected_steps` by their `weights`."""
    emissions, shifts = _shift(scores)
    np.exp(emissions, out=emissions)
    steps = np.exp(transitions, dtype=np.float64)
    weights = np.ones(len(bounds) - 1) if weights is None else weights
    forward, backward, norms, expected_steps = _forward_backward(emissions, steps, bounds, weights)
    return Lattice(forward, backward, emissions, steps, np.log(norms) + shifts, expected_steps)


@kernel
def _shift(scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    shifted, shifts = np.empty(scores.shape), np.empty(len(scores))
    for token in range(len(scores)):
        best = scores[token, 0]
        for state in range(1, scores.shape[1]):
            best = max(best, scores[token, state])
        for state in range(scores.shape[1]):
            difference = scores[token, state] - best
            shifted[token, state] = _FLOOR if difference < _FLOOR else difference
        shifts[token] = best
    return shifted, shifts


@kernel
def _legal_steps(table: np.ndarray, forbidden: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The steps between states, grouped by target: the groups' bounds, the sources and the values."""
    edge = len(table) - 1
    groups = np.zeros(edge + 1, np.uint32)
    sources, values = np.empty(edge * edge, np.uint32), np.empty(edge * edge, table.dtype)
    count = 0
    for state in range(edge):
        for previous in range(edge):
            if table[previous, state] != forbidden:
                sources[count], values[count] = previous, table[previous, state]
                count += 1
        groups[state + 1] = count
    return groups, sources, values


@kernel
def _forward_backward(
    emissions: np.ndarray, steps: np.ndarray, bounds: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, ...]:
    """Also divides each row of `emissions` by its norm."""
    edge = emissions.shape[1]
    groups, sources, values = _legal_steps(steps, 0.0)
    forward, backward = np.empty(emissions.shape), np.zeros(emissions.shape)
    norms, expected, taken = np.empty(len(emissions)), np.zeros(steps.shape), np.zeros(len(values))
    for sentence in range(len(bounds) - 1):
        first, last, weight = bounds[sentence], bounds[sentence + 1] - 1, weights[sentence]
        if last < first:
            continue
        for token in range(first, last + 1):
            here, before, norm = np.uint64(token), np.uint64(max(token - 1, 0)), 0.0
            for state in range(edge):
                arriving = steps[edge, state]
                if token > first:
                    arriving, step = 0.0, groups[state]
                    while step < groups[state + 1]:
                        arriving += forward[before, sources[step]] * values[step]
                        step += np.uint32(1)
                forward[here, state] = arriving = arriving * emissions[here, state]
                norm += arriving * steps[state, edge] if token == last else arriving
            norms[token] = norm
            for state in range(edge):
                forward[here, state] *= 1 / norm
                emissions[here, state] *= 1 / norm
        for state in range(edge):
            backward[last, state] = steps[state, edge]
        for token in range(last, first, -1):
            here, before = np.uint64(token), np.uint64(token - 1)
            for state in range(edge):
                onward, step = backward[here, state] * emissions[here, state], groups[state]
                while step < groups[state + 1]:
                    through = values[step] * onward
                    backward[before, sources[step]] += through
                    taken[step] += weight * forward[before, sources[step]] * through
                    step += np.uint32(1)
        for state in range(edge):
            expected[edge, state] += weight * forward[first, state] * backward[first, state]
            expected[state, edge] += weight * forward[last, state] * backward[last, state]
    for state in range(edge):
        for step in range(groups[state], groups[state + 1]):
            expected[sources[step], state] = taken[step]
    return forward, backward, norms, expected


def loss_and_gradients(
    scores: np.ndarray, transitions: np.ndarray, bounds: np.ndarray, states: np.ndarray, weights: np.ndarray
) -> tuple[float, np.ndarray, np.ndarray]:
    """The weighted sum of each sentence's negative log-likelihood, and its two gradients."""
    forward, backward, _, _, log_norms, expected_steps = lattice(scores, transitions, bounds, weights)
    return _against_gold(scores, transitions, bounds, states, weights, forward, backward, log_norms, expected_steps)


@kernel
def _against_gold(
    scores: np.ndarray,
    transitions: np.ndarray,
    bounds: np.ndarray,
    states: np.ndarray,
    weights: np.ndarray,
    forward: np.ndarray,
    backward: np.ndarray,
    log_norms: np.ndarray,
    transition_gradient: np.ndarray,
) -> tuple[float, np.ndarray, np.ndarray]:
    edge = scores.shape[1]
    score_gradient = np.empty_like(scores)
    loss = 0.0
    for sentence in range(len(bounds) - 1):
        previous, weight = edge, weights[sentence]
        for token in range(bounds[sentence], bounds[sentence + 1]):
            for state in range(edge):
                # Denormal numbers would slow down the matrix products that follow.
                marginal = forward[token, state] * backward[token, state]
                score_gradient[token, state] = 0.0 if marginal < 1e-12 else weight * marginal
            state = states[token]
            loss += weight * (log_norms[token] - scores[token, state] - transitions[previous, state])
            score_gradient[token, state] -= weight
            transition_gradient[previous, state] -= weight
            previous = state
        if previous != edge:
            loss -= weight * transitions[previous, edge]
            transition_gradient[previous, edge] -= weight
    return loss, score_gradient, transition_gradient


@kernel
def viterbi(scores: np.ndarray, transitions: np.ndarray, bounds: np.ndarray) -> np.ndarray:
    """The best legal path of each sentence: for each token, the state before it (row 0) and its own (row 1)."""
    edge = scores.shape[1]
    groups, sources, values = _legal_steps(transitions, -np.inf)
    path = np.empty((2, len(scores)), np.int32)
    best = np.empty(scores.shape, np.float32)
    for sentence in range(len(bounds) - 1):
        first, end = bounds[sentence], bounds[sentence + 1]
        for token in range(first, end):
            here, before = np.uint64(token), np.uint64(max(token - 1, 0))
            # Scores stay relative to state 0, so that float32 lasts through a long document.
            for state in range(edge):
                arriving = transitions[edge, state]
                if token > first:
                    arriving, step = np.float32(-np.inf), groups[state]
                    while step < groups[state + 1]:
                        arriving = max(arriving, best[before, sources[step]] + values[step])
                        step += np.uint32(1)
                    arriving -= best[before, 0]
                best[here, state] = arriving + scores[here, state]
        later = edge
        for token in range(end - 1, first - 1, -1):
            choice, top = 0, best[token, 0] + transitions[0, later]
            for state in range(1, edge):
                score = best[token, state] + transitions[state, later]
                if score > top:
                    choice, top = state, score
            path[0, token], path[1, token] = edge, choice
            if later != edge:
                path[0, token + 1] = choice
            later = choice
    return path


@kernel
def step_marginals(
    forward: np.ndarray,
    backward: np.ndarray,
    emissions: np.ndarray,
    steps: np.ndarray,
    bounds: np.ndarray,
    class_of_step: np.ndarray,
    n_classes: int,
) -> np.ndarray:
    """Each token's distribution over classes, where a class depends on the state and the one before."""
    edge = emissions.shape[1]
    groups, sources, values = _legal_steps(steps, 0.0)
    marginals = np.zeros((len(emissions), n_classes))
    for sentence in range(len(bounds) - 1):
        for token in range(bounds[sentence], bounds[sentence + 1]):
            for state in range(edge):
                if token == bounds[sentence]:
                    marginals[token, class_of_step[edge, state]] += forward[token, state] * backward[token, state]
                    continue
                onward = emissions[token, state] * backward[token, state]
                for step in range(groups[state], groups[state + 1]):
                    previous = sources[step]
                    share = forward[token - 1, previous] * values[step] * onward
                    marginals[token, class_of_step[previous, state]] += share
    return marginals


@kernel
def span_probabilities(
    forward: np.ndarray,
    backward: np.ndarray,
    emissions: np.ndarray,
    steps: np.ndarray,
    path: np.ndarray,
    starts: np.ndarray,
    ends: np.ndarray,
    is_edge: np.ndarray,
) -> np.ndarray:
    """The probability that each span has the path's states, and does not run on in the same state.

    Only a state that can follow itself within an entity can run on, so callers pass `is_edge` true for
    every gap between tokens where that is no concern.
    """
    probabilities = np.empty(len(starts))
    for span in range(len(starts)):
        first, last = starts[span], ends[span] - 1
        state = path[first]
        total = forward[first, state]
        if not is_edge[first]:
            total -= forward[first - 1, state] * steps[state, state] * emissions[first, state]
        for token in range(first + 1, last + 1):
            total *= steps[state, path[token]] * emissions[token, path[token]]
            state = path[token]
        onward = backward[last, state]
        if not is_edge[last + 1]:
            onward -= steps[state, state] * emissions[last + 1, state] * backward[last + 1, state]
        probabilities[span] = min(max(total * onward, 0.0), 1.0)
    return probabilities
