"""The classifiers' criteria. Each takes a weight for each sample, and can turn its module's output into labels."""

import numpy as np
from torch import Tensor, nn
from torch.nn import functional

from sknlp.nn.layers import beside, host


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


def _mean(losses: Tensor, weights: np.ndarray | None) -> Tensor:
    return (losses if weights is None else losses * beside(weights.astype(np.float32), losses)).mean()
