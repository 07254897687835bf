"""Layers that draw from a private generator, and the bridges from autograd to the numba kernels.

The kernels run on the host. On a GPU their inputs and results are copied there and back.
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn

from sknlp.numeric.pooling import pool, pool_gradient
from sknlp.numeric.rows import adagrad_rows, add_rows_into, dropout_mask, renumber, scatter_rows

ACTIVATIONS = {"relu": torch.relu, "tanh": torch.tanh}


def host(tensor: Tensor) -> np.ndarray:
    return tensor.detach().cpu().contiguous().numpy()


def beside(array: np.ndarray, tensor: Tensor) -> Tensor:
    """`array` on the device of `tensor`."""
    return torch.from_numpy(array).to(tensor.device)


def uniform(rng: np.random.Generator, limit: float, *shape: int) -> nn.Parameter:
    return nn.Parameter(torch.from_numpy((rng.random(shape, np.float32) * 2 - 1) * np.float32(limit)))


def zeros(*shape: int) -> nn.Parameter:
    return nn.Parameter(torch.zeros(shape, dtype=torch.float32))


class Matrix(nn.Module):
    """A weight matrix with Xavier initialisation. `torch.nn.Linear` would draw from the global generator."""

    def __init__(self, n_inputs: int, n_outputs: int, rng: np.random.Generator) -> None:
        super().__init__()
        self.weight = uniform(rng, np.sqrt(6 / (n_inputs + n_outputs)), n_inputs, n_outputs)

    def forward(self, rows: Tensor) -> Tensor:
        return rows @ self.weight


class Dense(Matrix):
    """A linear layer with a bias."""

    def __init__(self, n_inputs: int, n_outputs: int, rng: np.random.Generator) -> None:
        super().__init__(n_inputs, n_outputs, rng)
        self.bias = zeros(n_outputs)

    def forward(self, rows: Tensor) -> Tensor:
        return torch.addmm(self.bias, rows, self.weight)


class Dropout(nn.Module):
    def __init__(self, rate: float, rng: np.random.Generator) -> None:
        super().__init__()
        self.rate, self.rng = float(rate), rng

    def forward(self, rows: Tensor) -> Tensor:
        if not (self.training and self.rate):
            return rows
        mask = dropout_mask(rows.numel(), self.rate, self.rng.integers(2**32))
        return rows * beside(mask.reshape(rows.shape), rows)


class HiddenLayers(nn.Module):
    """Dense layers through the given sizes, each with dropout on its input but the first."""

    def __init__(self, sizes: Sequence[int], activation: str, dropout: Dropout) -> None:
        super().__init__()
        self.layers = nn.ModuleList(Dense(*pair, dropout.rng) for pair in pairwise(sizes))
        self.activation, self.dropout = activation, dropout

    def forward(self, rows: Tensor) -> Tensor:
        for depth, layer in enumerate(self.layers):
            rows = ACTIVATIONS[self.activation](layer(self.dropout(rows) if depth else rows))
        return rows


class SumRows(torch.autograd.Function):
    """`table[ids].sum(1)`, skipping id 0. An `owner` takes the gradient of the touched rows itself."""

    @staticmethod
    def forward(ctx: Any, table: Tensor, ids: np.ndarray, owner: "FeatureTable | None") -> Tensor:
        ctx.ids, ctx.owner, ctx.shape = ids, owner, table.shape
        sums = np.zeros((len(ids), table.shape[1]), np.float32)
        add_rows_into(sums, host(table), ids)
        return beside(sums, table)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, None, None]:
        if ctx.owner is None:
            summed = scatter_rows(host(gradient), ctx.ids, np.zeros(ctx.shape, np.float32))
            return beside(summed, gradient), None, None
        rows, positions = renumber(ctx.ids, ctx.shape[0])
        summed = scatter_rows(host(gradient), positions, np.zeros((len(rows), ctx.shape[1]), np.float32))
        ctx.owner.pending.append((rows, summed))
        return None, None, None


def take_rows(table: Tensor, rows: np.ndarray) -> Tensor:
    """`table[rows.ravel()]`, for rows other than 0, with a faster gradient than torch's."""
    return SumRows.apply(table, rows.reshape(-1, 1), None)


class FeatureTable(nn.Module):
    """A row for each feature id; an item is the sum of its features' rows.

    The table stays on the host. With `sparse` set, it gets no gradient from autograd: `step` updates
    the rows that were used, at `rate` times the learning rate.
    """

    def __init__(self, n_features: int, width: int, limit: float, rate: float, rng: np.random.Generator) -> None:
        super().__init__()
        self.weight = uniform(rng, limit, n_features, width) if limit else zeros(n_features, width)
        self.rate = rate
        self.sparse = False
        self.pending: list[tuple[np.ndarray, np.ndarray]] = []
        self.squares = np.zeros(n_features, np.float32)

    def _apply(self, fn: Any, recurse: bool = True) -> Self:
        return self

    def forward(self, ids: np.ndarray) -> Tensor:
        return SumRows.apply(self.weight, ids, self if self.sparse else None)

    def step(self, learning_rate: float) -> None:
        while self.pending:
            adagrad_rows(host(self.weight), self.squares, *self.pending.pop(), self.rate * learning_rate)


class Pool(torch.autograd.Function):
    """Each sentence's maxima and means."""

    @staticmethod
    def forward(ctx: Any, hidden: Tensor, bounds: np.ndarray) -> Tensor:
        rows = host(hidden)
        pooled = pool(rows, bounds)
        ctx.arrays = rows, bounds, pooled
        return beside(pooled, hidden)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:
        return beside(pool_gradient(*ctx.arrays, host(gradient)), gradient), None
