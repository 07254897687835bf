"""The criteria. Each takes a weight for each sample, and can turn its module's output into labels."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from sknlp.nn.layers import beside, host
from sknlp.numeric import crf
from sknlp.numeric.likelihood import loss_and_gradients

# Detecting categories only has to show where they are. With more weight it takes the encoder over, and costs points.
_DETECTION_WEIGHT = 0.15


class _NegativeLogLikelihood(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, scores: Tensor, transitions: Tensor, arrays: tuple[np.ndarray, ...]) -> Tensor:
        loss, *gradients = loss_and_gradients(host(scores), host(transitions), *arrays)
        ctx.gradients = [beside(gradient.astype(np.float32, copy=False), scores) for gradient in gradients]
        return scores.new_tensor(loss)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        return *(own * gradient for own in ctx.gradients), None


class TaggerLoss(nn.Module):
    """The loss for each token of `TaggerModule`'s output, against one flat array of labels.

    It is the CRF's negative log-likelihood or, without `crf`, each token's cross-entropy. Outside training,
    scores are divided by `temperature`, so that early stopping does not mistake wide margins for overfitting.

    A label is a state. Where that is not known, it is the number of states plus a row of `choices`, a boolean matrix
    that flags the possible states.
    """

    def __init__(self, crf: bool = True, temperature: float = 1.0, choices: np.ndarray | None = None) -> None:
        super().__init__()
        self.crf, self.temperature, self.choices = crf, temperature, choices

    def forward(self, output: tuple[Tensor, ...], states: Tensor, weights: np.ndarray | None = None) -> Tensor:
        scores, transitions, bounds = output[0], output[1], host(output[2])
        if not self.training:
            scores, transitions = scores / self.temperature, transitions / self.temperature
        labels = self._checked(host(states), *scores.shape)
        weights = (np.ones(len(bounds) - 1) if weights is None else weights) / max(len(labels), 1)
        if self.crf:
            return _NegativeLogLikelihood.apply(scores, transitions, (bounds, labels, weights, self.choices))
        by_token = beside(np.repeat(weights, np.diff(bounds)).astype(np.float32), scores)
        return -(by_token * self._log_likelihoods(scores.log_softmax(dim=1), labels)).sum()

    def _checked(self, labels: np.ndarray, n_tokens: int, n_states: int) -> np.ndarray:
        if labels.shape != (n_tokens,) or labels.dtype.kind not in "iu":
            raise ValueError(f"Expected {n_tokens} integer labels, got {labels.dtype} of shape {labels.shape}.")
        n_labels = n_states + (0 if self.choices is None else len(self.choices))
        for token in np.flatnonzero((labels < 0) | (labels >= n_labels))[:1]:
            raise ValueError(f"Token {token} has the label {labels[token]}, but labels run from 0 to {n_labels - 1}.")
        return labels.astype(np.int64, copy=False)

    def _log_likelihoods(self, log_probabilities: Tensor, labels: np.ndarray) -> Tensor:
        n_states = log_probabilities.shape[1]
        if self.choices is None or labels.max(initial=0) < n_states:
            return log_probabilities.gather(1, beside(labels, log_probabilities)[:, None])[:, 0]
        allowed = beside(np.vstack([np.eye(n_states, dtype=np.bool_), self.choices])[labels], log_probabilities)
        return log_probabilities.masked_fill(~allowed, -torch.inf).logsumexp(dim=1)

    def probabilities(self, output: tuple[Tensor, ...]) -> Tensor:
        scores, transitions, bounds = map(host, output)
        lattice = crf.lattice(scores, bounds, crf.Chain.of(transitions).tempered(self.temperature))[0]
        return torch.from_numpy(lattice.forward * lattice.backward)

    def decode(self, output: tuple[Tensor, ...]) -> np.ndarray:
        scores, transitions, bounds = map(host, output)
        return crf.viterbi(scores, bounds, *crf.Chain.of(transitions))


class ClassifierLoss(nn.Module):
    """Cross-entropy. A single logit stands for the second of two classes."""

    def forward(self, logits: Tensor, labels: Tensor, weights: np.ndarray | None = None) -> Tensor:
        return _mean(functional.cross_entropy(self._per_class(logits), labels, reduction="none"), weights)

    def _per_class(self, logits: Tensor) -> Tensor:
        return functional.pad(logits, (1, 0)) if logits.shape[1] == 1 else logits

    def probabilities(self, logits: Tensor) -> Tensor:
        return self._per_class(logits).softmax(dim=1)

    def decode(self, logits: Tensor) -> np.ndarray:
        return host(self._per_class(logits)).argmax(axis=1)


class MultiLabelLoss(nn.Module):
    """Binary cross-entropy against a matrix of 0 and 1, summed over each row's labels."""

    def forward(self, logits: Tensor, labels: Tensor, weights: np.ndarray | None = None) -> Tensor:
        return _mean(functional.binary_cross_entropy_with_logits(logits, labels, reduction="none").sum(dim=1), weights)

    def probabilities(self, logits: Tensor) -> Tensor:
        return logits.sigmoid()

    def decode(self, logits: Tensor) -> np.ndarray:
        return (host(logits) > 0).astype(np.int64)


class AspectLoss(ClassifierLoss):
    """For `AspectModule`, which gives a loss of its own beside the logits."""

    def forward(self, output: Any, labels: Tensor, weights: np.ndarray | None = None) -> Tensor:
        return super().forward(output, labels, weights) + _DETECTION_WEIGHT * output[1]

    def _per_class(self, output: Any) -> Tensor:
        return output[0]


def _mean(losses: Tensor, weights: np.ndarray | None) -> Tensor:
    return (losses if weights is None else losses * beside(weights.astype(np.float32), losses)).mean()
