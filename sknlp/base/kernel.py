"""How inner loops are run: as machine code or, while compiling would not pay, as the Python that they are written in.

A call takes the first of these that applies: machine code in memory; machine code from the cache on disk; plain
Python, inside a method that `may_run_plain` and was given little; the compiler. So a kernel must compute the same
either way. Plain numpy keeps a narrow integer narrow and refuses a Python integer that does not fit, where numba
widens and wraps: cast to `np.int64` first. A table that a prediction builds from a whole vocabulary is made with
numpy, or inside `work_on`.

This is the only module that uses numba's private dispatcher, compiler and cache, and the reason for the upper bound on
its version. Its public `cache=True` ignores a read-only cache, and fails on a full disk and on a damaged file.

The hot loops index whole arrays, since each row view costs an atomic reference count, and cast indices to
unsigned, which drops the check for negative ones.
"""

import gc
import hashlib
import math
import os
import pickle
import sys
import time
import zlib
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from contextvars import ContextVar
from functools import cache, cached_property, singledispatch, wraps
from pathlib import Path
from types import SimpleNamespace
from typing import Any, cast

import numpy as np
from llvmlite import binding as llvm
from numba import config
from numba.core import caching, compiler, serialize, types
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler_lock import global_compiler_lock
from numba.core.compiler_machinery import LoweringPass, register_pass
from numba.core.registry import CPUDispatcher, cpu_target
from numba.core.runtime._nrt_python import c_helpers
from numba.core.typed_passes import IRLegalization
from numba.misc.appdirs import user_cache_dir

import sknlp

# Sums may be reordered so that they vectorise; infinities and NaN keep their meaning.
_OPTIONS = {"nopython": True, "nogil": True, "fastmath": {"reassoc", "contract"}, "error_model": "numpy"}
# How the names begin of the functions through which Python calls compiled ones.
_WRAPPER = "_ZN7cpython"
_call = CPUDispatcher.__call__
_lock = global_compiler_lock._lock

# Plain Python reads so many characters in a second or two, where compiling takes ten or more.
_MOST_CHARACTERS = 3000
# A process that has spent so many seconds in plain kernels is taken to be one that will go on.
_patience = 3.0

if hasattr(os, "register_at_fork"):
    # A child would wait for ever for a compilation that another thread of its parent was in.
    os.register_at_fork(before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release)


@singledispatch
def size_of(inputs: Any) -> float:
    """About how many characters or numbers there are in `inputs`. What cannot be told counts as endless."""
    if isinstance(inputs, str):
        return len(inputs) + 1
    if hasattr(inputs, "__array__"):
        flat = np.ravel(np.asarray(inputs))
        return size_of(flat[: _MOST_CHARACTERS + 1].tolist()) if flat.dtype.kind in "OU" else len(flat)
    if isinstance(inputs, list | tuple):
        return len(inputs) if len(inputs) > _MOST_CHARACTERS else sum(map(size_of, inputs))
    return 1 if isinstance(inputs, int | float | None) else math.inf


class _Work:
    """One call's input. It is measured only if a kernel turns out to have no machine code."""

    has_compiled, _size = False, -1.0

    def __init__(self, inputs: Any) -> None:
        self.inputs = inputs

    def is_small(self) -> bool:
        if self._size < 0:
            self._size = size_of(self.inputs)
        return self._size <= _MOST_CHARACTERS


_work: ContextVar[_Work | None] = ContextVar("work", default=None)
_is_in_plain_kernel = ContextVar("is_in_plain_kernel", default=False)
_always_compiles = False


def may_run_plain[Method: Callable[..., Any]](method: Method) -> Method:
    """Mark a method whose kernels do work in proportion to its argument `X`. The outermost such call counts."""

    @wraps(method)
    def marked(self: Any, X: Any, *arguments: Any, **options: Any) -> Any:
        if _work.get() is not None:
            return method(self, X, *arguments, **options)
        token = _work.set(_Work(X))
        try:
            return method(self, X, *arguments, **options)
        finally:
            _work.reset(token)

    return cast(Method, marked)


@contextmanager
def work_on(inputs: Any) -> Iterator[None]:
    """A block whose kernels go through `inputs`, whatever the call around it was given."""
    token = _work.set(_Work(inputs))
    try:
        yield
    finally:
        _work.reset(token)


def compiling() -> AbstractContextManager[None]:
    """A block in which no kernel runs plain."""
    return work_on(...)


def always_compile() -> None:
    """From now on no kernel of this process runs plain, so that its results repeat bit for bit."""
    global _always_compiles
    _always_compiles = True


@contextmanager
def without_collections() -> Iterator[None]:
    """For compiling and large imports, whose many lasting objects set off collections that free nothing."""
    with _lock:
        was_enabled = gc.isenabled()
        gc.disable()
        try:
            yield
        finally:
            if was_enabled:
                gc.enable()


def processor_features() -> list[str]:
    """The instruction sets that kernels are compiled for, such as `"+avx2"`."""
    return cpu_target.target_context.codegen().magic_tuple()[2].split(",")


def cache_folders(source: str) -> list[Path]:
    """Where numba keeps what is made from this source file. All are read, and the first that allows it is written."""
    name = caching._CacheLocator.get_suitable_cache_subpath(source)
    if chosen := config.CACHE_DIR:  # type: ignore[attr-defined]
        return [Path(chosen, name)]
    return [Path(source).parent / "__pycache__", Path(user_cache_dir("numba", appauthor=False), name)]


@cache
def source_stamp(source: str) -> str:
    """By contents, since the layers of an image do not keep a file's exact time."""
    return hashlib.sha256(Path(source).read_bytes() + sknlp.__version__.encode()).hexdigest()


@cache
def _link_allocator() -> None:
    """All that machine code needs of numba's compiler, which takes 0.3 s and 50 MB to start."""
    for name, address in c_helpers.items():
        llvm.add_symbol(name if name.startswith("_") else f"NRT_{name}", address)


def _machine_code(result: Any) -> bytes:
    """A compiled kernel, less what numba would keep for linking it to others: its bitcode, and its callees' modules."""
    entry = result.fndesc.llvm_cpython_wrapper_name
    result.library._shared_module = llvm.parse_assembly(f'define void @"{entry}"() {{ ret void }}')
    return serialize.dumps((*result._replace(type_annotation=None)._reduce()[:-1], ()))


class _DiskCache(caching.NullCache):
    """A full disk or a damaged file costs a compilation, and nothing else."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function, self._absent = function, set[tuple]()

    @property
    def _files(self) -> list[Any]:
        code, version = self._function.__code__, sys.implementation.cache_tag
        name = f"{Path(code.co_filename).stem}.{code.co_name}-{code.co_firstlineno}.{version}"
        with suppress(OSError):
            stamp = source_stamp(code.co_filename)
            return [caching.IndexDataCacheFile(str(folder), name, stamp) for folder in cache_folders(code.co_filename)]
        return []

    def _key(self, signature: tuple) -> tuple:
        return signature, cpu_target.target_context.codegen().magic_tuple()

    def holds(self, signature: tuple) -> bool:
        for file in () if signature in self._absent else self._files:
            with suppress(Exception):
                if self._key(signature) in file._load_index():
                    return True
        self._absent.add(signature)
        return False

    def load_overload(self, sig: tuple, target_context: Any) -> Any:
        for file in self._files:
            with suppress(Exception):
                checksum, content = file.load(self._key(sig))
                if checksum == zlib.crc32(content):
                    _link_allocator()
                    result = compiler.CompileResult._rebuild(target_context, *pickle.loads(content))
                    # Two processes that save at once can give one file name to two signatures.
                    if result.signature.args == sig:
                        return result
        return None

    def save_overload(self, sig: tuple, cres: Any) -> None:
        for file in () if cres.library.has_dynamic_globals else self._files:
            with suppress(Exception):
                Path(file._cache_path).mkdir(parents=True, exist_ok=True)
                try:
                    file._load_index()
                except Exception:
                    file.flush()
                content = _machine_code(cres)
                file.save(self._key(sig), (zlib.crc32(content), content))
                return


class _LeanLibrary(JITCodeLibrary):
    """Leaves out the steps of compiling that do nothing for a kernel's speed."""

    _is_fragment = _holds_a_kernel = False

    def _optimize_functions(self, ll_module: Any) -> None:
        # numba's own functions and wrappers are optimised later, with the kernel that they are linked to.
        ll_module.data_layout = self._codegen._data_layout
        defined = (function.name for function in ll_module.functions if not function.is_declaration)
        if not all(name.startswith(("_ZN5numba", _WRAPPER, "cfunc.")) for name in defined):
            self._holds_a_kernel = True
            super()._optimize_functions(ll_module)

    def _optimize_final_module(self) -> None:
        if self._holds_a_kernel:
            super()._optimize_final_module()

    def _finalize_final_module(self) -> None:
        # What Python cannot call is only ever linked into its callers, and so needs no machine code of its own.
        if any(function.name.startswith(_WRAPPER) for function in self._final_module.functions):
            super()._finalize_final_module()
        else:
            self._finalize_dynamic_globals()
            self._finalized = self._is_fragment = True

    @property
    def codegen(self) -> Any:
        return SimpleNamespace(set_env=lambda *_: None) if self._is_fragment else self._codegen


@register_pass(mutates_CFG=False, analysis_only=True)
class _AsFragment(LoweringPass):
    """This comes after typing, since numba compiles its own functions anew for each set of flags that it sees there."""

    _name = "sknlp_fragment"

    def __init__(self) -> None:
        super().__init__()

    def run_pass(self, state: Any) -> bool:
        state.flags = state.flags.copy()
        state.flags.no_cpython_wrapper = state.flags.no_compile = True
        return False


class _KernelCompiler(compiler.Compiler):
    def compile_extra(self, func: Callable[..., Any]) -> Any:
        codegen = self.state.targetctx.codegen()
        usual, codegen._library_class = codegen._library_class, _LeanLibrary
        try:
            return super().compile_extra(func)
        finally:
            codegen._library_class = usual


class _FragmentCompiler(_KernelCompiler):
    def define_pipelines(self) -> list:
        (passes,) = super().define_pipelines()
        passes.add_pass_after(_AsFragment, IRLegalization)
        passes.finalize()
        return [passes]


class _Callee(CPUDispatcher):
    """A kernel as other kernels see it."""

    def get_call_template(self, args: Any, kws: Any) -> Any:
        # numba would compile anew for each constant that another kernel passes.
        return super().get_call_template([types.unliteral(type_) for type_ in args], kws)

    def add_overload(self, cres: Any) -> None:
        # An entry point is here only the key under which callers find the code.
        self.overloads[cres.signature.args] = cres._replace(
            entry_point=cres.fndesc, type_annotation=None, metadata=None
        )
        self.targetctx.insert_user_function(cres.fndesc, cres.fndesc, [cres.library])


class _Kernel(CPUDispatcher):
    """A kernel as Python sees it."""

    _cache: Any

    def __call__(self, *arguments: Any) -> Any:
        if _is_in_plain_kernel.get():
            return self.py_func(*arguments)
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

    @cached_property
    def _callee(self) -> _Callee:
        return _Callee(self.py_func, targetoptions=self.targetoptions, pipeline_class=_FragmentCompiler)

    @property
    def _numba_type_(self) -> Any:
        return types.Dispatcher(self._callee)

    def _compile_for_args(self, *arguments: Any) -> Callable[..., Any]:
        """numba asks this for something to call, where it has no machine code for such arguments."""
        work, signature = _work.get(), tuple(map(self.typeof_pyval, arguments))
        is_cached = isinstance(self._cache, _DiskCache) and self._cache.holds(signature)
        if work is None or _always_compiles or is_cached or not work.is_small():
            return self._load_or_compile(arguments)
        # One kernel a call, so that no caller waits for them all, nor for another thread's.
        if _patience <= 0 and not work.has_compiled and _lock.acquire(blocking=False):
            work.has_compiled = True
            try:
                return self._load_or_compile(arguments)
            finally:
                _lock.release()
        return self._run_plain

    def _load_or_compile(self, arguments: tuple) -> Callable[..., Any]:
        with without_collections():
            return super()._compile_for_args(*arguments)  # type: ignore[misc]

    def _run_plain(self, *arguments: Any) -> Any:
        global _patience
        token, start = _is_in_plain_kernel.set(True), time.thread_time()
        try:
            # Hashes overflow on purpose, and padding holds any bits.
            with np.errstate(all="ignore"):
                result = self.py_func(*arguments)
        finally:
            _is_in_plain_kernel.reset(token)
            _patience -= time.thread_time() - start
        return result.item() if isinstance(result, np.generic) else result


def plain(function: Callable[..., Any]) -> Callable[..., Any]:
    """A kernel's Python, which may take whole arrays where it has no branch."""
    return getattr(function, "py_func", function)


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile `function` once that pays, and keep the result on disk where that is possible."""
    if config.DISABLE_JIT:  # type: ignore[attr-defined]
        return function
    # No kernel is passed to another as a value, so none needs the wrapper that takes time to compile for that.
    compiled = _Kernel(function, targetoptions=_OPTIONS | {"no_cfunc_wrapper": True}, pipeline_class=_KernelCompiler)
    # numba's cache does not tell checked code from unchecked.
    if os.environ.get("NUMBA_BOUNDSCHECK") != "1" or "NUMBA_CACHE_DIR" in os.environ:
        compiled._cache = _DiskCache(function)
    return compiled
