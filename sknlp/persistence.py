"""Model files that run no code when opened: skops archives with a format version."""

import copy
import io
import json
import os
import sys
import zipfile
from functools import cache
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils import Bunch
from sklearn.utils.validation import check_is_fitted

import sknlp
from sknlp.base.files import StrPath, replacing
from sknlp.base.kernel import without_collections
from sknlp.base.migration import FORMAT_VERSION, check_format
from sknlp.base.state import Estimator, best_of

_MANIFEST, _SCHEMA = "sknlp.json", "schema.json"
# Besides these, skops trusts builtins, arrays and scikit-learn's public estimators.
_TRUSTED = [
    *(f"sknlp.{name}" for name in sknlp.__all__ if name[0].isupper()),
    "numpy.dtype",
    "scipy.sparse._csr.csr_array",
    "scipy.sparse._csr.csr_matrix",
    "sklearn.calibration._CalibratedClassifier",
    "sklearn.calibration._SigmoidCalibration",
    "sklearn.calibration._TemperatureScaling",
    "sklearn.feature_selection._univariate_selection.chi2",
    "sklearn.feature_selection._univariate_selection.f_classif",
    "sklearn.metrics._classification.balanced_accuracy_score",
    "sklearn.metrics._scorer._CurveScorer",
    "sklearn.metrics._scorer._Scorer",
    "sklearn.neural_network._stochastic_optimizers.AdamOptimizer",
    "sklearn.neural_network._stochastic_optimizers.SGDOptimizer",
    "sklearn.utils._metadata_requests.MetadataRequest",
    "sklearn.utils._metadata_requests.MethodMetadataRequest",
    "sklearn.utils._bunch.Bunch",
]


@cache
def _skops() -> ModuleType:
    """`skops.io`. It imports all of scikit-learn, whose adapters would import torch and dask, which takes seconds."""
    adapters = (f"sklearn.externals.array_api_compat.{library}" for library in ("torch", "dask"))
    hidden = [name for name in adapters if name not in sys.modules]
    sys.modules.update(dict.fromkeys(hidden))  # type: ignore[arg-type]
    try:
        with without_collections():
            return import_module("skops.io")
    finally:
        for name in hidden:
            sys.modules.pop(name, None)


def save(model: Any, path: StrPath) -> None:
    """Write a fitted model. An older file is replaced only once the new one is complete and loads.

    Of a search, the best estimator is saved. Callbacks and a pipeline's `memory` are left out.

    Examples
    --------
    >>> from sknlp import make_sentiment_pipeline
    >>> model = make_sentiment_pipeline(random_state=0).fit(["great", "awful"], ["good", "bad"])
    >>> save(model, "reviews.sknlp")
    """
    model = best_of(model)
    check_is_fitted(model)
    with replacing(path) as temporary:
        _write_archive(_skops().dumps(_plain(model, {})), temporary)
        if unknown := _unknown_types(temporary):
            raise ValueError(
                f"The model holds {', '.join(unknown)}, which sknlp.load would not trust. "
                "Remove that, or use joblib.dump."
            )
        load(temporary)


def _write_archive(content: bytes, path: Path) -> None:
    """Write skops's archive with the format version, and with our classes under their public names."""

    def rename(node: dict[str, Any]) -> dict[str, Any]:
        module = node.get("__module__")
        is_ours = isinstance(module, str) and module.startswith("sknlp.") and node["__class__"] in sknlp.__all__
        return node | {"__module__": "sknlp"} if is_ours else node

    with zipfile.ZipFile(io.BytesIO(content)) as source, zipfile.ZipFile(path, "w") as archive:
        for name in source.namelist():
            member = source.read(name)
            archive.writestr(name, json.dumps(json.loads(member, object_hook=rename)) if name == _SCHEMA else member)
        archive.writestr(_MANIFEST, json.dumps({"format_version": FORMAT_VERSION, "sknlp": sknlp.__version__}))


def load(path: StrPath) -> Any:
    """Read a model that `save` wrote. Only known types are built, and no code from the file is run.

    Examples
    --------
    >>> from sknlp import make_sentiment_pipeline, save
    >>> model = make_sentiment_pipeline(random_state=0).fit(["great", "awful"], ["good", "bad"])
    >>> save(model, "reviews.sknlp")
    >>> load("reviews.sknlp").predict(["great soup"]).tolist()
    ['good']
    """
    with Path(path).open("rb") as file:
        opening = file.read(2)
    if opening != b"PK":
        hint = " It looks like a pickle: if you trust it, open it with joblib.load." if opening[:1] == b"\x80" else ""
        raise ValueError(f"{path} is not a model file from sknlp.save.{hint}")
    try:
        with zipfile.ZipFile(path) as archive:
            # `save` does not compress, so a file that unpacks to much more is not one of ours.
            unpacked = sum(member.file_size for member in archive.infolist())
            is_ours = _MANIFEST in archive.namelist() and unpacked <= 2 * Path(path).stat().st_size
            version = format_version(path) if is_ours else 0
        unknown = _unknown_types(path) if 0 < version <= FORMAT_VERSION else None
        if unknown == []:
            return _skops().load(path, trusted=_TRUSTED)
    except (MemoryError, Warning):
        raise
    except Exception as error:
        raise ValueError(f"{path} is damaged or truncated: {error}") from error
    check_format(version)
    if unknown:
        raise ValueError(f"{path} holds types that sknlp does not trust: {', '.join(unknown)}.")
    raise ValueError(f"{path} is not a model file from sknlp.save.")


def format_version(path: StrPath) -> int:
    """The format version of a file that `load` opens."""
    with zipfile.ZipFile(path) as archive:
        return int(json.loads(archive.read(_MANIFEST))["format_version"])


def _unknown_types(path: StrPath) -> list[str]:
    return sorted(set(_skops().get_untrusted_types(file=path)) - set(_TRUSTED))


def _plain(value: Any, copies: dict[int, Any]) -> Any:
    """A copy of the estimators in `value` that shares their arrays and has only plain parameters."""
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if type(value) in (list, tuple):
        return type(value)(_plain(item, copies) for item in value)
    if type(value) in (dict, Bunch):
        # skops mixes up False and True as keys; 0 and 1 look up the same.
        keys = (int(key) if isinstance(key, bool | np.bool_) else key for key in value)
        items: dict = dict(zip(keys, (_plain(item, copies) for item in value.values()), strict=True))
        return items if type(value) is dict else Bunch(**items)
    if not isinstance(value, BaseEstimator) and type(value).__name__ != "_CalibratedClassifier":
        return value
    if id(value) not in copies:
        twin = copy.copy(value)
        # The original is held so that its id is not used again.
        copies[id(value)] = twin, value
        if isinstance(twin, Estimator) and hasattr(twin, "callbacks"):
            twin.callbacks = None
        if isinstance(twin, Pipeline):
            twin.memory = None
        vars(twin).update(_plain(vars(twin), copies))
    return copies[id(value)][0]
