"""Choosing the fastest arithmetic that this machine has and that keeps a model's results."""

import os
import platform
from collections.abc import Callable
from copy import deepcopy
from typing import NamedTuple

import torch
from llvmlite.binding import get_host_cpu_features

from sknlp.encoder import avx2
from sknlp.encoder.int8 import Avx2Linear, Channels, Int8Linear, VnniLinear, multiplies_bfloat16

# Runs a model on a fixed text, and gives the last hidden state of each piece.
Probe = Callable[[torch.nn.Module], torch.Tensor]

_LEAST_COSINE = 0.997
_FEWEST_ROWS = 32
# oneDNN, which multiplies for torch, can be told to leave instructions unused.
_LIMITS_WITHOUT_AVX2 = {"SSE41", "AVX"}
_LIMITS_WITHOUT_VNNI = _LIMITS_WITHOUT_AVX2 | {"AVX2", "AVX2_VNNI", "AVX2_VNNI_2", "AVX512_CORE"}
_LIMITS_WITHOUT_BFLOAT16 = _LIMITS_WITHOUT_VNNI | {"AVX512_CORE_VNNI"}


def candidates(device: str) -> list[str]:
    """The kinds of arithmetic that beat float32 here, the fastest first."""
    if device != "cpu":
        return ["float16", "bfloat16"] if torch.cuda.is_bf16_supported(including_emulation=False) else ["float16"]
    has_onednn = torch.backends.mkldnn.is_available() and torch.backends.mkldnn.enabled
    if platform.machine().lower() not in ("x86_64", "amd64"):
        return ["bfloat16"] if has_onednn and multiplies_bfloat16() else []

    capability = torch.backends.cpu.get_cpu_capability()
    limit = (os.environ.get("ONEDNN_MAX_CPU_ISA") or os.environ.get("DNNL_MAX_CPU_ISA", "")).upper()
    has_avx512 = capability == "AVX512" and has_onednn
    features, found = get_host_cpu_features(), []
    if has_avx512 and limit not in _LIMITS_WITHOUT_VNNI and features.get("avx512vnni"):
        found.append("int8-vnni")
    if capability in ("AVX2", "AVX512") and limit not in _LIMITS_WITHOUT_AVX2 and avx2.is_available():
        found.append("int8-avx2")
    if has_avx512 and limit not in _LIMITS_WITHOUT_BFLOAT16 and features.get("avx512bf16"):
        # It is faster than the product for AVX2, and nearer to float32.
        found.insert(found.count("int8-vnni"), "bfloat16")
    return found


class Converted(NamedTuple):
    model: torch.nn.Module
    arithmetic: str


@torch.no_grad()
def fastest(model: torch.nn.Module, device: str, probe: Probe) -> Converted:
    """A float32 model in the first of the `candidates` that leaves its results on the probe as they are."""
    kinds = candidates(device)
    if not kinds:
        return Converted(model, "float32")
    expected, channels = _observe(model, probe)
    for kind in kinds:
        converted = _convert(model, kind, channels)
        if converted is None:
            continue
        try:
            found = probe(converted)
        except (AttributeError, TypeError, RuntimeError):
            # The model reaches into its layers' weights, or uses an operation that this type lacks.
            continue
        if torch.cosine_similarity(found.float(), expected, dim=-1).mean() >= _LEAST_COSINE:
            return Converted(converted, kind)
    return Converted(model, "float32")


def _observe(model: torch.nn.Module, probe: Probe) -> tuple[torch.Tensor, dict[torch.nn.Linear, Channels]]:
    """The model's results on the probe, and what went into each linear layer that can take integers."""
    channels = {}

    def record(linear: torch.nn.Linear, arguments: tuple[torch.Tensor, ...]) -> None:
        rows = arguments[0].reshape(-1, linear.in_features)
        # A layer that reads one row for a whole text, such as a classifier's, is cheap and gives too few to go by.
        if len(rows) > _FEWEST_ROWS:
            channels[linear] = Channels(rows.mean(dim=0), rows.std(dim=0))

    layers = [layer for layer in model.modules() if type(layer) is torch.nn.Linear and Int8Linear.suits(layer)]
    hooks = [layer.register_forward_pre_hook(record) for layer in layers]
    try:
        return probe(model), channels
    finally:
        for hook in hooks:
            hook.remove()


def _convert(model: torch.nn.Module, kind: str, channels: dict[torch.nn.Linear, Channels]) -> torch.nn.Module | None:
    """A copy of the model, or None if nothing in it would change."""
    if kind in ("float16", "bfloat16"):
        return deepcopy(model).to(getattr(torch, kind))
    replacement = VnniLinear if kind == "int8-vnni" else Avx2Linear
    # Whatever `deepcopy` finds in its memo, it takes as the copy.
    memo: dict[int, object] = {id(parameter): parameter for parameter in model.parameters()}
    memo |= {id(linear): replacement(linear, seen) for linear, seen in channels.items()}
    return deepcopy(model, memo) if channels else None
