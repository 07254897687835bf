"""The network that reads an aspect's polarity. `sknlp.opinions.polarity` pools its outputs alike without torch."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from sknlp.features.batch import Questions, Windows
from sknlp.nn.designs import N_GUIDES
from sknlp.nn.layers import Dense, Dropout, Pool, beside, take_rows, zeros
from sknlp.nn.losses import ClassifierLoss
from sknlp.nn.modules import WindowEncoder
from sknlp.numeric.ragged import row_numbers

# Before training, nearness falls by a factor of e over so many tokens, and a token is unlikely to be a category's.
_FIRST_REACH, _FIRST_LOG_ODDS = 6, -3.0
# Detecting categories only has to show where they are. With more weight it takes the encoder over, and costs points.
_DETECTION_WEIGHT = 0.15
# So often, training hides which aspect is asked about, so that its usual polarity does not stand in for the text's.
_ASPECT_DROPOUT = 0.3
# As a logarithm, a factor that makes anything vanish.
_NEVER = 1000.0


class AspectOutput(NamedTuple):
    logits: Tensor  # for each question and polarity
    detection_loss: Tensor


class AspectModule(nn.Module):
    """Finds where each aspect is, lets nearness spread from there, and pools the tokens' votes by it.

    All aspects share the votes, so what "terrible" means is learned once. Other keywords go to `WindowEncoder`.
    """

    def __init__(self, layout: Mapping[str, int], n_categories: int, n_polarities: int, **encoder: Any) -> None:
        super().__init__()
        self.encoder = WindowEncoder(layout, **encoder)
        self.aspect_dropout = Dropout(_ASPECT_DROPOUT, self.encoder.rng)
        self.widths = [n_categories, N_GUIDES, n_polarities, n_polarities]
        self.output = Dense(self.encoder.n_outputs, sum(self.widths), self.encoder.rng)
        self.aspect_biases = zeros(max(n_categories, 1), n_polarities)
        category_biases, guide_biases, *_ = self.output.bias.data.split(self.widths)
        category_biases[:], guide_biases[:2] = _FIRST_LOG_ODDS, np.log(np.expm1(1 / _FIRST_REACH))
        self.output.weight.data.split(self.widths, dim=1)[1].zero_()

    def forward(self, X: Windows) -> AspectOutput:
        assert X.questions
        asked, outputs = X.questions, self.output(self.encoder.dropout(self.encoder(X)))
        # From here on there is a row for each question and each token that it reads.
        tokens, bounds = asked.tokens(X.bounds)
        owners = row_numbers(bounds).astype(np.int64)
        places, groups = np.arange(len(tokens)) - bounds[owners], beside(owners, outputs)
        rows = take_rows(functional.pad(outputs, (0, 0, 1, 0)), tokens.astype(np.int32) + 1)
        of_categories, guides, near_votes, own_votes = rows.split(self.widths, dim=1)

        if self.widths[0]:
            scores = of_categories.gather(1, beside(asked.categories[owners, None], rows))[:, 0]
        else:
            is_outside = (places < asked.term_starts[owners]) | (places >= asked.term_ends[owners])
            scores = -_NEVER * beside(is_outside, rows).float()
        location = _log_softmax(scores, groups)
        attention = _log_softmax(_log_nearness(location, guides[:, :2], places == 0) + guides[:, 2], groups)
        keep = self.aspect_dropout(rows.new_ones(len(asked.sentences), 1))
        votes = attention.exp()[:, None] * near_votes + (keep[groups] * location.exp()[:, None]) * own_votes
        logits = (keep * self.aspect_biases[beside(asked.categories, rows)]).index_add(0, groups, votes)
        return AspectOutput(logits, self._detection_loss(outputs, X.bounds, asked))

    def _detection_loss(self, outputs: Tensor, bounds: np.ndarray, asked: Questions) -> Tensor:
        """A text has a category if any of its tokens does. Training asks for all that it has."""
        if not self.widths[0]:
            return outputs.new_zeros(())
        highest = Pool.apply(outputs[:, : self.widths[0]], bounds)[:, 0]
        flags = np.zeros(highest.shape, np.float32)
        flags[asked.sentences, asked.categories] = 1
        return functional.binary_cross_entropy_with_logits(highest, beside(flags, highest), reduction="sum") / len(
            flags
        )


def _log_softmax(scores: Tensor, groups: Tensor) -> Tensor:
    """Within each of the `groups`, which are numbered in order."""
    nothing = scores.new_zeros(int(groups[-1]) + 1)
    scores = scores - nothing.scatter_reduce(0, groups, scores.detach(), "amax", include_self=False)[groups]
    return scores - nothing.index_add(0, groups, scores.exp()).log()[groups]


def _log_nearness(location: Tensor, barriers: Tensor, is_first: np.ndarray) -> Tensor:
    """How much of the `location` reaches each token from either side, if each step keeps `sigmoid(-barrier)` of it."""
    steps = functional.softplus(barriers).double() + _NEVER * beside(is_first, location)[:, None]
    rightward, leftward = steps.cumsum(dim=0).T
    from_left = (location + rightward).logcumsumexp(dim=0) - rightward
    from_right = (location - leftward).flip(0).logcumsumexp(dim=0).flip(0) + leftward
    return torch.logaddexp(from_left, from_right).float()


class AspectLoss(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.of_polarities = ClassifierLoss()

    def forward(self, output: AspectOutput, labels: Tensor, weights: np.ndarray | None = None) -> Tensor:
        return self.of_polarities(output.logits, labels, weights) + _DETECTION_WEIGHT * output.detection_loss

    def probabilities(self, output: AspectOutput) -> Tensor:
        return self.of_polarities.probabilities(output.logits)

    def decode(self, output: AspectOutput) -> np.ndarray:
        return self.of_polarities.decode(output.logits)
