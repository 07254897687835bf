"""The tagger's criterion. It takes a weight for each sample, and can turn its module's output into labels."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from sknlp.nn.class_loss import ClassifierLoss
from sknlp.nn.layers import beside, host
from sknlp.numeric import crf


class _NegativeLogLikelihood(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, scores: Tensor, transitions: Tensor, *arrays: np.ndarray) -> Tensor:
        loss, *gradients = crf.loss_and_gradients(host(scores), host(transitions), *arrays)
        ctx.gradients = [beside(gradient.astype(np.float32, copy=False), scores) for gradient in gradients]
        return scores.new_tensor(loss)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        return *(own * gradient for own in ctx.gradients), None, None, None


class TaggerLoss(nn.Module):
    """The loss for each token of `TaggerModule`'s output, against one flat array of states.

    It is the CRF's negative log-likelihood or, without `crf`, each token's cross-entropy. Outside training,
    scores are divided by `temperature`, so that early stopping does not mistake wide margins for overfitting.
    """

    def __init__(self, crf: bool = True, temperature: float = 1.0) -> None:
        super().__init__()
        self.crf, self.temperature = crf, temperature

    def forward(self, output: tuple[Tensor, ...], states: Tensor, weights: np.ndarray | None = None) -> Tensor:
        scores, transitions, bounds = output[0], output[1], host(output[2])
        if not self.training:
            scores, transitions = scores / self.temperature, transitions / self.temperature
        gold = host(states)
        weights = np.ones(len(bounds) - 1) if weights is None else weights
        if not self.crf:
            return ClassifierLoss().forward(scores, states, np.repeat(weights, np.diff(bounds)))
        return _NegativeLogLikelihood.apply(scores, transitions, bounds, gold, weights / max(len(gold), 1))

    def probabilities(self, output: tuple[Tensor, ...]) -> Tensor:
        messages = crf.lattice(host(output[0]) / self.temperature, host(output[1]) / self.temperature, host(output[2]))
        return torch.from_numpy(messages.forward * messages.backward)

    def decode(self, output: tuple[Tensor, ...]) -> np.ndarray:
        return crf.viterbi(*map(host, output))[1]
