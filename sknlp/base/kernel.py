"""How inner loops are compiled.

This is the only module that uses numba's private dispatcher, cache and target, and the reason for the upper bound on
its version. Its public `cache=True` fails in a read-only install, on a full disk and on a damaged file.

The hot loops index whole arrays, since each row view costs an atomic reference count, and cast indices to
unsigned, which drops the check for negative ones.
"""

import os
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from numba import config
from numba.core.caching import FunctionCache
from numba.core.registry import CPUDispatcher, cpu_target
from numba.core.types import unliteral

# Sums may be reordered so that they vectorise; infinities and NaN keep their meaning.
_OPTIONS = {"nopython": True, "nogil": True, "fastmath": {"reassoc", "contract"}, "error_model": "numpy"}
_call = CPUDispatcher.__call__


def processor_features() -> list[str]:
    """The instruction sets that kernels are compiled for, such as `"+avx2"`."""
    return cpu_target.target_context.codegen().magic_tuple()[2].split(",")


class _OptionalCache(FunctionCache):
    """A full disk or a damaged cache file costs a compilation, and nothing else."""

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        with suppress(Exception):
            return super().load_overload(sig, target_context)
        # An empty index lets the next save mend the cache.
        with suppress(OSError):
            self.flush()
        return None

    def save_overload(self, sig: Any, data: Any) -> None:
        with suppress(Exception):
            super().save_overload(sig, data)


class _Kernel(CPUDispatcher):
    def __call__(self, *arguments: Any) -> Any:
        try:
            return _call(self, *arguments)
        except SystemError as error:
            # Ctrl-C while a kernel returns its arrays comes wrapped in SystemError, which a search would swallow.
            cause: BaseException | None = error
            while isinstance(cause, SystemError):
                cause = cause.__cause__
            if isinstance(cause, KeyboardInterrupt):
                raise cause from None
            raise

    def get_call_template(self, args: Any, kws: Any) -> Any:
        # numba would compile anew for each constant that another kernel passes.
        return super().get_call_template([unliteral(type_) for type_ in args], kws)

    def enable_caching(self) -> None:
        # numba raises this where no folder is writable.
        with suppress(RuntimeError):
            self._cache = _OptionalCache(self.py_func)


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile `function` on first use, and keep the result on disk where that is possible."""
    if config.DISABLE_JIT:  # type: ignore[attr-defined]
        return function
    # No kernel is passed to another as a value, so none needs the wrapper that takes time to compile for that.
    compiled = _Kernel(function, targetoptions=_OPTIONS | {"no_cfunc_wrapper": True})
    # numba's cache does not tell checked code from unchecked.
    if os.environ.get("NUMBA_BOUNDSCHECK") != "1" or "NUMBA_CACHE_DIR" in os.environ:
        compiled.enable_caching()
    return compiled
