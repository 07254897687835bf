"""A linear-chain CRF on flat arrays.

`scores` has a row for each token and a column for each state; further columns are ignored. `transitions` is
`(n_states + 1, n_states + 1)`, from row to column: the extra state is the edge of the sentence, and `-inf` forbids
a step. From each state, the loops visit only the range of states that may follow it.
"""

from typing import NamedTuple

import numpy as np

from sknlp.base.kernel import kernel
from sknlp.numeric.simd import exp

# A state whose paths carry less than this share of the leader's paths, whatever follows, is not followed.
_NEGLIGIBLE = 1e-9


class Chain(NamedTuple):
    """Transitions, with what lets the loops skip steps.

    At each token, the leader is the best of the states that could end the sentence. A state that trails it by more
    than it can make up in one step cannot be on the best path.
    """

    transitions: np.ndarray
    reach: np.ndarray  # for each state, the first and the end of the states that may follow
    margins: np.ndarray  # by how much a column's state can gain on a row's in one step

    @classmethod
    def of(cls, transitions: np.ndarray) -> "Chain":
        transitions = np.ascontiguousarray(transitions, np.float32)
        return cls(transitions, *_survey(transitions))

    def tempered(self, temperature: float) -> "Odds":
        # A negligible share of the leader's is still kept where the state can reach what the leader cannot.
        least_shares = _NEGLIGIBLE * np.exp(-self.margins.astype(np.float64).clip(-100, None) / temperature)
        return Odds(np.exp(self.transitions.astype(np.float64) / temperature), self.reach, least_shares, temperature)


class Odds(NamedTuple):
    """A chain as factors, for sums over paths."""

    steps: np.ndarray
    reach: np.ndarray
    least_shares: np.ndarray
    temperature: float


class Lattice(NamedTuple):
    """Scaled messages, such that `forward * backward` are the marginals.

    A path's probability is the product of its `emissions` and `steps`.
    """

    forward: np.ndarray
    backward: np.ndarray
    emissions: np.ndarray
    steps: np.ndarray
    reach: np.ndarray
    bounds: np.ndarray


@kernel
def _states_above(values: np.ndarray, least: float) -> np.ndarray:
    states, count = np.empty(len(values), np.uint32), 0
    for state in range(len(values)):
        states[count] = state
        count += values[state] > least
    return states[:count]


@kernel
def _survey(transitions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    edge = len(transitions) - 1
    reach, margins = np.zeros((edge, 2), np.uint32), np.full((edge, edge), -np.inf, np.float32)
    for state in range(edge):
        following = _states_above(transitions[state, :edge], -np.inf)
        if len(following):
            reach[state, 0], reach[state, 1] = following[0], following[-1] + 1
        for leader in range(edge):
            margin = np.float32(-np.inf if transitions[leader, edge] > -np.inf else np.inf)
            for target in following if margin < 0 else following[:0]:
                margin = max(margin, transitions[state, target] - transitions[leader, target])
            margins[leader, state] = margin
    return reach, margins


@kernel
def viterbi(
    scores: np.ndarray, bounds: np.ndarray, transitions: np.ndarray, reach: np.ndarray, margins: np.ndarray
) -> np.ndarray:
    """The state of each token on the best legal path of its sentence."""
    edge = len(reach)
    path = np.empty(bounds[-1], np.int32)
    best = np.empty((_longest(bounds), edge), np.float32)
    closers = _states_above(transitions[:edge, edge], -np.inf)
    for sentence in range(len(bounds) - 1):
        first, length = np.uint64(bounds[sentence]), np.uint64(bounds[sentence + 1] - bounds[sentence])
        if length == 0:
            continue
        for state in range(edge):
            best[0, state] = transitions[edge, state] + scores[first, state]
        for here in range(np.uint64(1), length):
            before = here - np.uint64(1)
            leader, top = np.uint32(0), np.float32(-np.inf)
            for closer in closers:
                leader, top = (closer, best[before, closer]) if best[before, closer] > top else (leader, top)
            for state in range(edge):
                best[here, state] = -np.inf
            for source in range(edge):
                # Scores stay relative to the leader, so that float32 lasts through a long sentence.
                lead = best[before, source] - top
                if lead + margins[leader, source] >= 0:
                    for target in range(reach[source, 0], reach[source, 1]):
                        arriving, held = lead + transitions[source, target], best[here, target]
                        best[here, target] = arriving if arriving > held else held
            for state in range(edge):
                best[here, state] += scores[first + here, state]
        later = np.uint64(edge)
        for steps_back in range(length):
            token = length - np.uint64(1) - steps_back
            choice, top = 0, best[token, 0] + transitions[0, later]
            for state in range(1, edge):
                score = best[token, state] + transitions[state, later]
                choice, top = (state, score) if score > top else (choice, top)
            path[first + token] = later = np.uint64(choice)
    return path


@kernel
def step_numbers(path: np.ndarray, bounds: np.ndarray, n_states: int) -> np.ndarray:
    """For each token, the step that led to it, as a place in a flat `(n_states + 1, n_states)` table."""
    numbers = np.empty(len(path), np.int64)
    for sentence in range(len(bounds) - 1):
        previous = n_states
        for token in range(bounds[sentence], bounds[sentence + 1]):
            numbers[token], previous = previous * n_states + path[token], path[token]
    return numbers


@kernel
def _longest(bounds: np.ndarray) -> int:
    longest = 0
    for sentence in range(len(bounds) - 1):
        longest = max(longest, bounds[sentence + 1] - bounds[sentence])
    return longest


def lattice(scores: np.ndarray, bounds: np.ndarray, odds: Odds) -> tuple[Lattice, np.ndarray]:
    """Run forward-backward. Also gives the log of each sentence's sum over all paths."""
    forward, backward, emissions, log_totals = _forward_backward(scores, bounds, *odds)
    return Lattice(forward, backward, emissions, odds.steps, odds.reach, bounds), log_totals


@kernel
def _emit(scores: np.ndarray, n_states: int, temperature: float) -> tuple[np.ndarray, np.ndarray]:
    """Each score as a factor relative to its token's highest, and those highest scores. No factor is quite zero."""
    relative, highest = np.empty((len(scores), n_states), np.float32), np.empty(len(scores), np.float32)
    scale = np.float32(1 / temperature)
    for token in range(len(scores)):
        top = scores[token, 0]
        for state in range(1, n_states):
            top = scores[token, state] if scores[token, state] > top else top
        for state in range(n_states):
            relative[token, state] = (scores[token, state] - top) * scale
        highest[token] = top * scale
    flat, emissions = relative.reshape(-1), np.empty(relative.size)
    for i in range(len(flat)):
        emissions[i] = exp(flat[i])
    return emissions.reshape(relative.shape), highest


@kernel
def _forward_backward(
    scores: np.ndarray,
    bounds: np.ndarray,
    steps: np.ndarray,
    reach: np.ndarray,
    least_shares: np.ndarray,
    temperature: float,
) -> tuple[np.ndarray, ...]:
    edge = len(reach)
    emissions, highest = _emit(scores, edge, temperature)
    forward, backward = np.zeros(emissions.shape), np.zeros(emissions.shape)
    log_totals, onward = np.zeros(len(bounds) - 1), np.empty(edge)
    closers = _states_above(steps[:edge, edge], 0.0)
    for sentence in range(len(bounds) - 1):
        if bounds[sentence] == bounds[sentence + 1]:
            continue
        first, last = np.uint64(bounds[sentence]), np.uint64(bounds[sentence + 1] - 1)
        for state in range(edge):
            forward[first, state] = steps[edge, state]
        for here in range(first, last + np.uint64(1)):
            norm = 0.0
            for state in range(edge):
                forward[here, state] *= emissions[here, state]
                norm += forward[here, state] * (steps[state, edge] if here == last else 1.0)
            for state in range(edge):
                forward[here, state] *= 1 / norm
                emissions[here, state] *= 1 / norm
            log_totals[sentence] += np.log(norm) + highest[here]
            if here == last:
                break
            after, leader, top = here + np.uint64(1), np.uint32(0), 0.0
            for closer in closers:
                leader, top = (closer, forward[here, closer]) if forward[here, closer] > top else (leader, top)
            for source in range(edge):
                share = forward[here, source]
                if share > top * least_shares[leader, source]:
                    for target in range(reach[source, 0], reach[source, 1]):
                        forward[after, target] += share * steps[source, target]
                else:
                    forward[here, source] = 0
        for state in range(edge):
            backward[last, state] = steps[state, edge]
        for steps_back in range(last - first):
            later = last - steps_back
            before = later - np.uint64(1)
            for state in range(edge):
                onward[state] = backward[later, state] * emissions[later, state]
            for source in range(edge):
                if forward[before, source]:
                    total = 0.0
                    for target in range(reach[source, 0], reach[source, 1]):
                        total += steps[source, target] * onward[target]
                    backward[before, source] = total
    return forward, backward, emissions, log_totals


@kernel
def class_marginals(lattice: Lattice, class_of_step: np.ndarray, n_classes: int) -> np.ndarray:
    """Each token's distribution over classes, where a class depends on the state and the one before."""
    forward, backward, emissions, steps, reach, bounds = lattice
    edge = len(reach)
    marginals = np.zeros((len(emissions), n_classes))
    for sentence in range(len(bounds) - 1):
        for token in range(bounds[sentence], bounds[sentence + 1]):
            for source in range(edge):
                if token == bounds[sentence]:
                    marginals[token, class_of_step[edge, source]] += forward[token, source] * backward[token, source]
                elif forward[token - 1, source]:
                    for target in range(reach[source, 0], reach[source, 1]):
                        arriving = forward[token - 1, source] * steps[source, target] * emissions[token, target]
                        marginals[token, class_of_step[source, target]] += arriving * backward[token, target]
    return marginals


@kernel
def span_chances(lattice: Lattice, starts: np.ndarray, ends: np.ndarray, spellings: np.ndarray) -> np.ndarray:
    """For each span and each row of `spellings`, the probability that exactly that span is spelled so.

    A spelling is four states: for a span's first, inner and last tokens, and for its only one. State 0 means that
    there is none. Where all four are one state, the run of it must not go on beyond the span.
    """
    forward, backward, emissions, steps, _, bounds = lattice
    chances = np.zeros((len(starts), len(spellings)), np.float32)
    is_edge = np.zeros(len(forward) + 1, np.bool_)
    is_edge[bounds] = True
    for span in range(len(starts)):
        first, last = starts[span], ends[span] - 1
        for kind in range(len(spellings)):
            inner = spellings[kind, 1]
            is_run = inner == spellings[kind, 3]
            state = spellings[kind, 3 if first == last else 0]
            total = forward[first, state] if state else 0.0
            if is_run and not is_edge[first]:
                total -= forward[first - 1, state] * steps[state, state] * emissions[first, state]
            for token in range(first + 1, last + 1):
                following = spellings[kind, 2] if token == last else inner
                total *= steps[state, following] * emissions[token, following] if following else 0.0
                state = following
            onward = backward[last, state]
            if is_run and not is_edge[last + 1]:
                onward -= steps[state, state] * emissions[last + 1, state] * backward[last + 1, state]
            chances[span, kind] = min(max(total * onward, 0.0), 1.0)
    return chances
