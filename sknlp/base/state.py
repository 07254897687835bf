"""What an estimator keeps: its saved form, and fits that complete or change nothing."""

from collections.abc import Callable, Mapping
from functools import wraps
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.frozen import FrozenEstimator
from sklearn.utils.validation import check_is_fitted

import sknlp
from sknlp.base.kernel import always_compile
from sknlp.base.migration import migrated, stamped

# The least that a divisor may be.
TINY = 1e-30


def public[T](cls: type[T]) -> type[T]:
    """Pickle `cls` by its name in `sknlp`, so that its module can move without breaking saved models."""

    def reduce(self: Any, protocol: int) -> Any:
        if type(self) is not cls:
            return object.__reduce_ex__(self, protocol)
        if isinstance(self, tuple):
            return sknlp.new_instance, (cls.__name__, *self)
        return sknlp.new_instance, (cls.__name__,), self.__getstate__()

    cls.__reduce_ex__ = reduce  # type: ignore[method-assign, assignment]
    return cls


def best_of(model: Any) -> Any:
    """The estimator that a fitted search chose; any other model as it is."""
    return getattr(model, "best_estimator_", model)


def unwrapped(model: Any) -> Any:
    """The estimator inside any searches and `FrozenEstimator`s."""
    inner = model.estimator if isinstance(model, FrozenEstimator) else best_of(model)
    return model if inner is model else unwrapped(inner)


class Array(NamedTuple):
    """What a fitted array or number must be like. A size of None is any size."""

    shape: tuple[int | None, ...]
    dtype: type = np.floating
    lowest: float = -np.inf
    highest: float = np.inf


# The fitted attributes of an estimator, or the fields of one that is a dict.
Shapes = Mapping[str, "Array | Shapes"]


def check_shapes(state: Mapping[str, Any], shapes: Shapes) -> None:
    """Raise unless the arrays in `state` are finite and as declared. Kernels index them without checks."""
    for name, declared in shapes.items():
        if not isinstance(declared, Array):
            check_shapes(state[name], declared)
            continue
        array, (shape, dtype, lowest, highest) = np.asarray(state[name]), declared
        fits = array.ndim == len(shape) and all(
            size in (None, own) for size, own in zip(shape, array.shape, strict=True)
        )
        if not (fits and np.issubdtype(array.dtype, dtype)):
            raise ValueError(f"{name} is {array.dtype} of shape {array.shape}, not {dtype.__name__} of {shape}.")
        if array.size and array.dtype.kind in "iuf":
            least, most = array.min(), array.max()
            if not (np.isfinite([least, most]).all() and lowest <= least and most <= highest):
                raise ValueError(f"{name} holds NaN, infinity or numbers out of range: from {least} to {most}.")


class Estimator(BaseEstimator):
    """Base of every sknlp estimator."""

    # Tables computed from the fitted state on first use. They are never saved, and only a fitted estimator has them.
    _derived: dict[str, Any]

    def __sklearn_is_fitted__(self) -> bool:
        return "_derived" in self.__dict__

    def _check_fitted(self) -> None:
        # scikit-learn's check builds the estimator's tags, which is slow beside one short prediction.
        if "_derived" not in self.__dict__:
            check_is_fitted(self)

    def _derive[T](self, name: str, build: Callable[[], T]) -> T:
        if name not in self._derived:
            self._derived[name] = build()
        return self._derived[name]

    def _shapes(self) -> Shapes:
        """What the fitted arrays must be like, to fit each other."""
        return {}

    def __getstate__(self) -> dict[str, Any]:
        state = {name: value for name, value in self.__dict__.items() if name not in ("net_", "_derived")}
        return stamped(state) | {"_fitted": self.__sklearn_is_fitted__()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = migrated(type(self), state)
        is_fitted = state.pop("_fitted")
        self.__dict__.update(state)
        if is_fitted:
            self._derived = {}
            try:
                check_shapes(vars(self), self._shapes())
            except (ValueError, LookupError, TypeError, AttributeError) as error:
                raise ValueError(f"The saved {type(self).__name__} is damaged: {error}") from error


def whole_fit[T](fit: Callable[..., T]) -> Callable[..., T]:
    """Make a fitting method all or nothing: if it raises, the estimator is left unfitted.

    Keeping the earlier fit would be wrong in a `Pipeline`, whose first steps have been refitted by then.
    """

    def forget(estimator: Any) -> None:
        for name in [name for name in vars(estimator) if name.endswith("_") or name == "_derived"]:
            delattr(estimator, name)

    @wraps(fit)
    def guarded(self: Any, *args: Any, **kwargs: Any) -> T:
        always_compile()
        forget(self)
        self._derived = {}
        try:
            return fit(self, *args, **kwargs)
        except BaseException:
            forget(self)
            raise

    return guarded
