import platform

import numpy as np
import pytest
import torch

from sknlp import ContextualVectors
from sknlp.encoder import avx2, hub, precision
from sknlp.encoder.embedding import Encoder
from sknlp.encoder.passages import passages_of
from sknlp.encoder.runner import Runner
from sknlp.text.documents import Documents
from sknlp.text.scanning import scan

needs_avx2 = pytest.mark.skipif(not avx2.is_available(), reason="needs AVX2")
LAYERS = [precision.VnniLinear, pytest.param(precision.Avx2Linear, marks=needs_avx2)]


@pytest.fixture(scope="module")
def wide(build_model):
    return str(build_model(hidden_size=128, intermediate_size=256, initializer_range=0.05))


@pytest.fixture(scope="module")
def passages(reviews):
    documents = Documents.of_sentences(*scan(reviews[0][::15]))
    return passages_of(documents, documents.sentence_bounds)


def encode(encoder, passages):
    return np.concatenate([encoded.tokens for encoded in encoder.encode(passages, lambda share: None)]).astype("f")


def linear_of(weights):
    linear = torch.nn.Linear(*weights.shape[::-1]).requires_grad_(False)
    linear.weight.copy_(torch.as_tensor(weights))
    linear.bias.copy_(torch.linspace(-1, 1, len(weights)))
    return linear


@pytest.mark.parametrize("layer", LAYERS)
@pytest.mark.parametrize("n_rows", [1, 7, 203])
def test_integer_layers_cope_with_outlying_channels(layer, n_rows):
    random = np.random.default_rng(0)
    rows = torch.as_tensor(random.normal(size=(n_rows + 100, 384)), dtype=torch.float32)
    rows[:, 5] = rows[:, 5] * 20 + 300
    linear = linear_of(random.normal(size=(256, 384)))
    found = layer(linear, precision.Channels(rows[:100].mean(0), rows[:100].std(0)))(rows[None, 100:])[0]
    errors = (found - linear(rows[100:])).norm(dim=1) / linear(rows[100:] - rows.mean(0)).norm(dim=1)
    assert errors.max() < 0.03


@pytest.mark.parametrize("layer", LAYERS)
def test_a_row_of_zeros_gets_the_bias(layer):
    linear = linear_of(np.eye(128) * (np.arange(128) % 2))
    found = layer(linear, precision.Channels(torch.zeros(128), torch.zeros(128)))(torch.zeros(1, 128))
    np.testing.assert_array_equal(found[0], linear.bias)


@pytest.mark.parametrize("layer", LAYERS)
def test_no_sum_overflows_when_inputs_and_weights_line_up(layer):
    random = np.random.default_rng(0)
    # Each row meets its own copy and its opposite. They run from flat to a few large values.
    kept = random.random((64, 256)) < np.linspace(1, 0.02, 64)[:, None]
    rows = np.where(np.arange(64)[:, None] % 2, random.choice([-1, 1], (64, 256)), 1) * kept
    linear, rows = linear_of(np.vstack([rows, -rows])), torch.as_tensor(rows, dtype=torch.float32)
    found = layer(linear, precision.Channels(torch.zeros(256), torch.ones(256)))(rows)
    np.testing.assert_allclose(found, linear(rows), rtol=0.06, atol=2)


@needs_avx2
def test_the_avx2_product_is_exact_on_any_number_of_threads(monkeypatch):
    random = np.random.default_rng(0)
    # One value at each limit fixes every scale at 1, so that nothing is rounded.
    rows, weights = random.integers(-15, 16, (101, 256)), random.integers(-15, 16, (128, 256))
    rows[:, :: avx2.BLOCK], weights[:, :: avx2.BLOCK], weights[:, 2 :: avx2.BLOCK] = -127, 63, -63
    linear, rows = linear_of(weights), torch.as_tensor(rows, dtype=torch.float32)
    layer = precision.Avx2Linear(linear, precision.Channels(torch.zeros(256), torch.ones(256)))
    np.testing.assert_allclose(layer(rows), linear(rows), atol=0.01)
    monkeypatch.setattr(precision, "_PRODUCTS_PER_PART", 1)
    with precision.on_own_threads(3):
        np.testing.assert_allclose(layer(rows), linear(rows), atol=0.01)


@pytest.mark.parametrize("kind", ["int8-vnni", pytest.param("int8-avx2", marks=needs_avx2), "bfloat16", "float16"])
def test_each_arithmetic_keeps_the_vectors_whatever_the_batch(wide, passages, kind, monkeypatch):
    monkeypatch.setattr(precision, "candidates", lambda device: [kind])
    exact, fast = (Encoder(wide, None, 2, None, "cpu", choice) for choice in ("float32", "auto"))
    assert (exact._runner.arithmetic, fast._runner.arithmetic) == ("float32", kind)
    together = encode(fast, passages)
    assert 0.999 < np.sum(together * encode(exact, passages), axis=1).mean() < 1.001
    alone = np.concatenate([encode(fast, [passage]) for passage in passages])
    np.testing.assert_allclose(alone, together, atol=1e-3 if kind.startswith("int8") else 1e-2)


@pytest.mark.parametrize("kind", ["int8-vnni", pytest.param("int8-avx2", marks=needs_avx2)])
@pytest.mark.parametrize("count", [1, 20])
def test_several_threads_give_the_same_and_change_no_setting(wide, passages, kind, count, monkeypatch):
    passages = passages[:count]
    monkeypatch.setattr(precision, "candidates", lambda device: [kind])
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    encoder, before = Encoder(wide, None, 2, None, "cpu", "auto"), torch.get_num_threads()
    try:
        torch.set_num_threads(1)
        on_one = encode(encoder, passages)
        torch.set_num_threads(2)
        np.testing.assert_allclose(encode(encoder, passages), on_one, atol=5e-3)
        assert torch.get_num_threads() == 2
    finally:
        torch.set_num_threads(before)


def test_arithmetic_that_changes_the_results_is_not_used(wide, monkeypatch):
    monkeypatch.setattr(precision, "candidates", lambda device: ["float16", "bfloat16"])
    loaded = hub.load_encoder(wide, None, 2)
    # Beyond the range of float16.
    loaded.model.embeddings.word_embeddings.weight.data *= 1e7
    assert Runner(loaded, "cpu", "auto").arithmetic == "bfloat16"


@pytest.mark.parametrize(
    ("machine", "capability", "features", "limit", "expected"),
    [
        ("x86_64", "AVX512", "vnni bf16", "", ["int8-vnni", "bfloat16", "int8-avx2"]),
        ("x86_64", "AVX512", "vnni", "", ["int8-vnni", "int8-avx2"]),
        ("x86_64", "AVX512", "", "", ["int8-avx2"]),
        ("x86_64", "AVX512", "vnni bf16", "avx2", ["int8-avx2"]),
        ("x86_64", "AVX512", "vnni bf16", "AVX512_CORE_VNNI", ["int8-vnni", "int8-avx2"]),
        ("AMD64", "AVX2", "vnni bf16", "", ["int8-avx2"]),
        ("x86_64", "AVX2", "", "SSE41", []),
        ("x86_64", "DEFAULT", "vnni bf16", "", []),
        ("aarch64", "DEFAULT", "bf16", "", ["bfloat16"]),
        ("arm64", "DEFAULT", "", "", []),
    ],
)
def test_the_processor_is_asked(machine, capability, features, limit, expected, monkeypatch):
    monkeypatch.setattr(platform, "machine", lambda: machine)
    monkeypatch.setattr(torch.backends.cpu, "get_cpu_capability", lambda: capability)
    monkeypatch.setattr(torch.backends.mkldnn, "is_available", lambda: True)
    monkeypatch.setattr(
        precision, "get_host_cpu_features", lambda: {f"avx512{name}": True for name in features.split()}
    )
    monkeypatch.setattr(torch.ops.mkldnn, "_is_mkldnn_bf16_supported", lambda: "bf16" in features, raising=False)
    monkeypatch.setattr(avx2, "is_available", lambda: True)
    monkeypatch.setenv("ONEDNN_MAX_CPU_ISA", limit)
    assert precision.candidates("cpu") == expected


def test_an_unknown_precision_is_refused(wide):
    with pytest.raises(ValueError, match="precision must be 'auto' or 'float32', got 'int4'"):
        ContextualVectors(wide, precision="int4").pinned()


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_a_gpu_runs_in_half_precision(wide, passages):
    on_cpu, on_gpu = Encoder(wide, None, 2, None, "cpu", "float32"), Encoder(wide, None, 2, None, "cuda", "auto")
    assert on_gpu._runner.arithmetic == "float16"
    np.testing.assert_allclose(encode(on_gpu, passages), encode(on_cpu, passages), atol=1e-2)
