"""The classifiers' criterion. It takes a weight for each sample, and can turn its module's output into labels."""

import numpy as np
from torch import Tensor, nn
from torch.nn import functional

from sknlp.nn.layers import beside, host


class ClassifierLoss(nn.Module):
    """Cross-entropy. A single logit stands for the second of two classes."""

    def forward(self, logits: Tensor, labels: Tensor, weights: np.ndarray | None = None) -> Tensor:
        losses = functional.cross_entropy(self._per_class(logits), labels, reduction="none")
        return (losses if weights is None else losses * beside(weights.astype(np.float32), losses)).mean()

    def _per_class(self, logits: Tensor) -> Tensor:
        return functional.pad(logits, (1, 0)) if logits.shape[1] == 1 else logits

    def probabilities(self, logits: Tensor) -> Tensor:
        return self._per_class(logits).softmax(dim=1)

    def decode(self, logits: Tensor) -> np.ndarray:
        return host(self._per_class(logits)).argmax(axis=1)
