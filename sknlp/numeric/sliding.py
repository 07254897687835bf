"""Sliding a window's matrix along a line of rows, with 2 multiplications where the plain way takes 5.

This is Winograd's F(4, 5). Four neighbouring windows of five places cover eight rows. Seen as the coefficients of
polynomials, the rows and the matrices are turned into values at eight points; each point takes one product; and the
eight products are turned back into four outputs. A longer window is a sum of windows of five.
"""

import numpy as np

from sknlp.base.kernel import kernel
from sknlp.numeric.dense import IDENTITY, ROWS_PER_PASS, Layers, padded_width, run_layer
from sknlp.numeric.simd import mixer

STRIDE, PLACES = 4, 5
GROUPS_PER_PASS = ROWS_PER_PASS // STRIDE
# These points, and infinity, keep the rounding error near that of the plain product.
_POINTS = np.array([0, 1, -1, 2, -2, 0.5, -0.5])
N_POINTS = len(_POINTS) + 1


def _powers(count: int) -> np.ndarray:
    """The values at each point of the first `count` powers. At infinity, only the highest counts."""
    return np.vstack([np.vander(_POINTS, count, increasing=True), np.eye(count)[-1]])


_to_points = mixer(np.linalg.inv(_powers(N_POINTS)).T.round(12))
_to_outputs = mixer(_powers(STRIDE).T)


def point_layers(matrices: np.ndarray) -> Layers:
    """A layer for each point, from a `(window_size, n_inputs, n_outputs)` matrix for each place in the window."""
    window_size, n_inputs, n_outputs = matrices.shape
    n_parts = -(-window_size // PLACES)
    padded = np.zeros((n_parts * PLACES, padded_width(n_inputs), n_outputs))
    padded[:window_size, :n_inputs] = matrices
    at_points = np.einsum("pk,wkio->pwio", _powers(PLACES), padded.reshape(n_parts, PLACES, -1, n_outputs))
    return Layers.of([(matrix.reshape(-1, n_outputs), 0.0, IDENTITY) for matrix in at_points])


@kernel
def slide(
    layers: Layers,
    line: np.ndarray,
    groups: np.ndarray,
    biases: np.ndarray,
    floor: float,
    values: np.ndarray,
    products: np.ndarray,
    out: np.ndarray,
) -> int:
    """Fill the first rows of `out` with the outputs of some groups of windows, and return how many they are.

    Each row of `groups` holds where in the `line` a group starts, how many of its four windows count, and its row of
    `biases`. `values` and `products` are working space, with `GROUPS_PER_PASS` rows for each point.
    """
    width, depth, n_outputs = line.shape[1], values.shape[1], products.shape[1]
    nothing, no_floor = np.zeros(width, np.float32), np.float32(-np.inf)
    for group in range(len(groups)):
        for part in range(depth // width):
            source, target = (groups[group, 0] + part * PLACES) * width, group * depth + part * width
            _to_points(line, source, width, nothing, 0, no_floor, values, target, GROUPS_PER_PASS * depth)
    for point in range(N_POINTS):
        run_layer(layers, point, values, products, point * GROUPS_PER_PASS, point * GROUPS_PER_PASS + len(groups))
    count, step = 0, GROUPS_PER_PASS * n_outputs
    for group in range(len(groups)):
        bias = groups[group, 2] * n_outputs
        _to_outputs(products, group * n_outputs, step, biases, bias, floor, out, count * n_outputs, n_outputs)
        count += groups[group, 1]
    return count
