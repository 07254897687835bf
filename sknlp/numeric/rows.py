"""Kernels that gather table rows and scatter gradients back. Id 0 stands for no row."""

import numpy as np

from sknlp.base.kernel import kernel


@kernel
def _row(ids: np.ndarray, item: int, column: int) -> tuple[np.uint64, np.float32]:
    """A row number, and 1 if it counts."""
    row = np.uint64(ids[item, column] if column < ids.shape[1] else 0)
    return row, np.float32(row != 0)


@kernel
def add_rows_into(out: np.ndarray, table: np.ndarray, ids: np.ndarray) -> None:
    """Add the rows `table[ids[i]]` to the start of `out[i]`.

    This is a hot loop of training and prediction, so it takes five rows in each pass.
    """
    for item in range(len(ids)):
        for column in range(0, ids.shape[1], 5):
            a, use_a = _row(ids, item, column)
            b, use_b = _row(ids, item, column + 1)
            c, use_c = _row(ids, item, column + 2)
            d, use_d = _row(ids, item, column + 3)
            e, use_e = _row(ids, item, column + 4)
            for unit in range(table.shape[1]):
                total = out[item, unit] + use_a * table[a, unit] + use_b * table[b, unit] + use_c * table[c, unit]
                out[item, unit] = total + use_d * table[d, unit] + use_e * table[e, unit]


@kernel
def share_ids(starts: np.ndarray, line_words: np.ndarray, window_size: int, n_words: int) -> np.ndarray:
    """Each window's rows in a table that lists all words for a window's first place, then for its second, and so on."""
    ids = np.empty((len(starts), window_size), np.int32)
    for token in range(len(starts)):
        for place in range(window_size):
            ids[token, place] = line_words[np.uint64(starts[token] + place)] + place * n_words
    return ids


@kernel
def scatter_rows(gradient: np.ndarray, ids: np.ndarray, out: np.ndarray) -> np.ndarray:
    """The gradient of `add_rows_into`: add `gradient[i]` to the rows `out[ids[i]]`."""
    for item in range(len(ids)):
        for column in range(ids.shape[1]):
            row = np.uint64(ids[item, column])
            if row != 0:
                for unit in range(out.shape[1]):
                    out[row, unit] += gradient[item, unit]
    return out


@kernel
def renumber(ids: np.ndarray, id_count: int) -> tuple[np.ndarray, np.ndarray]:
    """The ids in use, 0 first, and `ids` as positions among them."""
    flat = ids.ravel()
    position_of = np.zeros(id_count, np.int32)
    used = np.zeros(min(len(flat) + 1, id_count), np.int64)
    positions = np.zeros(len(flat), np.int32)
    count = 1
    for i in range(len(flat)):
        if flat[i] and not position_of[flat[i]]:
            position_of[flat[i]] = count
            used[count] = flat[i]
            count += 1
        positions[i] = position_of[flat[i]]
    return used[:count], positions.reshape(ids.shape)


@kernel
def adagrad_rows(
    table: np.ndarray, squares: np.ndarray, rows: np.ndarray, gradient: np.ndarray, learning_rate: float
) -> None:
    """One Adagrad step on the given rows, with one accumulator a row."""
    for i in range(len(rows)):
        row, square = np.uint64(rows[i]), np.float32(0)
        for unit in range(table.shape[1]):
            square += gradient[i, unit] * gradient[i, unit]
        squares[row] += square / table.shape[1]
        step = np.float32(learning_rate / np.sqrt(squares[row] + 1e-12))
        for unit in range(table.shape[1]):
            table[row, unit] -= step * gradient[i, unit]


@kernel
def _uniform(seed: int, counter: int) -> float:
    """A number in [0, 1) from a counter, so that loops of draws vectorise and share no state."""
    bits = np.uint32((np.uint32(seed) + np.uint32(counter)) * np.uint32(0x9E3779B1))
    bits = np.uint32((bits ^ (bits >> np.uint32(15))) * np.uint32(0x85EBCA6B))
    bits = np.uint32((bits ^ (bits >> np.uint32(13))) * np.uint32(0xC2B2AE35))
    return np.float32(np.int32(bits >> np.uint32(8))) * np.float32(2.0**-24)  # type: ignore[return-value]


@kernel
def dropout_mask(size: int, rate: float, seed: int) -> np.ndarray:
    """Zeros at the given rate, and elsewhere the factor that keeps the mean."""
    mask = np.empty(size, np.float32)
    threshold, factor = np.float32(rate), np.float32(1 / (1 - rate))
    for i in range(size):
        mask[i] = factor if _uniform(seed, i) >= threshold else np.float32(0)
    return mask


@kernel
def drop_ids(ids: np.ndarray, keep: np.ndarray, is_common: np.ndarray, blanked: np.ndarray, seed: int) -> None:
    """Replace each id by 0, unless a draw falls under `keep[id]`. In `blanked` rows, only common ids can stay."""
    for row in range(len(ids)):
        for column in range(ids.shape[1]):
            id_ = np.uint32(ids[row, column])
            is_kept = _uniform(seed, row * ids.shape[1] + column) < keep[id_]
            ids[row, column] *= is_kept & (is_common[id_] | ~blanked[row])
