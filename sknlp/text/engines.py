"""Private instances of the two segmenters, built from dictionary entries."""

import os
import sys
import warnings
from collections.abc import Callable, Iterator
from functools import cache, lru_cache
from importlib import import_module
from importlib.machinery import PathFinder
from importlib.util import find_spec, module_from_spec, spec_from_file_location
from threading import Lock
from types import ModuleType

from sknlp.text.dictionary import jieba_folder, refolded_entries, standard_entries

Cut = Callable[[str], list[str]]
_building = Lock()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_building.acquire, after_in_parent=_building.release, after_in_child=_building.release)


def _parse(entries: str) -> Iterator[tuple[str, int | None]]:
    for line in entries.split("\n")[:-1]:
        word, frequency = line.split(" ")[:2]
        yield word, None if frequency == "-" else int(frequency)


def _merged(entries: str) -> dict[str, int]:
    """Folding makes some entries equal; the most frequent stands for them."""
    frequencies: dict[str, int] = {}
    for word, frequency in _parse(entries):
        frequencies[word] = max(frequency or 0, frequencies.get(word, 0))
    return frequencies


def _rjieba_extension() -> ModuleType:
    """rjieba without its `__init__`, which builds a shared segmenter of 57 MB. A later `import rjieba` still works."""
    name, package = "rjieba.rjieba", find_spec("rjieba")
    spec = package and PathFinder.find_spec(name, package.submodule_search_locations)
    if "rjieba" in sys.modules or not (spec and spec.loader):
        return import_module("rjieba")
    if name not in sys.modules:
        module = module_from_spec(spec)
        spec.loader.exec_module(module)
        sys.modules[name] = module
    return sys.modules[name]


def _rjieba(main: str, user: str) -> Cut:
    rjieba = _rjieba_extension()
    segmenter = rjieba.Jieba.empty() if main else rjieba.Jieba()
    for word, count in _merged(main or refolded_entries()).items():
        if not segmenter.has_word(word):
            segmenter.add_word(word, count, None)
    for word, frequency in _parse(user):
        segmenter.add_word(word, frequency, None)
    return segmenter.cut


@cache
def _own_jieba() -> ModuleType:
    """A second copy of the package, since jieba's tokenizers share module-level state."""
    spec = spec_from_file_location("_sknlp_jieba", jieba_folder() / "__init__.py")
    assert spec is not None and spec.loader is not None
    module = sys.modules[spec.name] = module_from_spec(spec)
    with warnings.catch_warnings(action="ignore"):
        spec.loader.exec_module(module)
    return module


def _jieba(main: str, user: str) -> Cut:
    segmenter = _own_jieba().Tokenizer()
    # Marked as ready, it neither logs nor reads its cache from the temp folder.
    segmenter.initialized = True
    for word, frequency in (*_merged(main or standard_entries()).items(), *_parse(user)):
        segmenter.add_word(word, frequency)
    # This set is shared by all instances; the tokenizer itself splits the words of frequency 0.
    _own_jieba().finalseg.Force_Split_Words.clear()
    return segmenter.lcut


ENGINES = {"rjieba": _rjieba, "jieba": _jieba}


@lru_cache(maxsize=8)
def segmenter(engine: str, main: str, user: str) -> Cut:
    """The cutting function for these entries; an empty `main` means jieba's own dictionary."""
    with _building:
        return ENGINES[engine](main, user)
