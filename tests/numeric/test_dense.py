"""The vector loops against plain numpy, on this processor and on the older ones that numba can target."""

import os
import platform

import numpy as np
import pytest

from sknlp.numeric import sliding
from sknlp.numeric.dense import IDENTITY, RELU, ROWS_PER_PASS, TANH, Layers, apply_layers, padded_width
from sknlp.numeric.simd import exp

rng = np.random.default_rng(0)


@pytest.mark.parametrize(("n_rows", "depth", "width"), [(0, 3, 2), (1, 1, 1), (7, 0, 9), (13, 33, 17), (200, 160, 96)])
def test_layers(n_rows, depth, width):
    rows = rng.normal(size=(n_rows, depth)).astype(np.float32)
    first, bias, second = rng.normal(size=(depth, width)) / 5, rng.normal(size=width), rng.normal(size=(width, 5))
    for activation, plain in (RELU, lambda sums: np.maximum(sums, 0)), (TANH, np.tanh):
        found = apply_layers(Layers.of([(first, bias, activation), (second, 1.0, IDENTITY)]), rows)
        np.testing.assert_allclose(found[:, :5], plain(rows @ first + bias) @ second + 1, atol=1e-4)


@pytest.mark.parametrize("window_size", [1, 5, 7])
def test_sliding(window_size):
    matrices, width, n_parts = rng.normal(size=(window_size, 16, 20)), padded_width(20), -(-window_size // 5)
    line, biases = rng.normal(size=(30, 16)).astype(np.float32), rng.normal(size=(2, width)).astype(np.float32)
    space = [np.empty((sliding.N_POINTS * sliding.GROUPS_PER_PASS, size), np.float32) for size in (16 * n_parts, width)]
    out, groups = np.empty((ROWS_PER_PASS, width), np.float32), np.array([[0, 4, 0], [4, 1, 0], [11, 3, 1]])
    assert sliding.slide(sliding.point_layers(matrices), line, groups, biases, np.float32(0), *space, out) == 8
    expected = [
        np.einsum("pi,pio", line[start : start + window_size], matrices) + biases[int(start > 10), :20]
        for start in (0, 1, 2, 3, 4, 11, 12, 13)
    ]
    np.testing.assert_allclose(out[:8, :20], np.maximum(expected, 0), atol=2e-4)


def test_exp():
    for value in np.linspace(-79, 79, 1001, dtype=np.float32):
        assert exp(value) == pytest.approx(np.exp(float(value)), rel=1e-5)
    assert 0 < exp(np.float32(-np.inf)) < 1e-34


@pytest.mark.skipif(platform.machine() != "x86_64", reason="names x86 processors")
@pytest.mark.parametrize(
    ("name", "features", "lanes"), [("x86-64", "", ""), ("haswell", "+avx,+avx2,+fma", ""), ("x86-64", "", "16, 12")]
)
def test_other_processors(name, features, lanes, python, tmp_path):
    """LLVM's vectors are portable, so the widest tile is tested on any machine."""
    if features and not np._core._multiarray_umath.__cpu_features__["AVX2"]:
        pytest.skip("needs AVX2")
    widen = f"s.LANES, s.TILE_ROWS = {lanes}; s.PANEL = 2 * s.LANES" if lanes else ""
    code = f"""
import runpy, sknlp.numeric.simd as s
{widen}
tests = runpy.run_path(sys.argv[1])
tests["test_layers"](13, 33, 17), tests["test_layers"](200, 160, 96), tests["test_sliding"](7), tests["test_exp"]()
"""
    target = {"NUMBA_CPU_NAME": name, "NUMBA_CPU_FEATURES": features, "NUMBA_CACHE_DIR": str(tmp_path)}
    python("-c", "import sys" + code, __file__, env=os.environ | target)
