"""What an estimator keeps: its pickled form, and fits that complete or change nothing."""

from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar

from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

FORMAT_VERSION = 1

T = TypeVar("T")


def public(cls: type[T]) -> type[T]:
    """Pickle `cls` as `sknlp.<name>`, so that its module can move without breaking saved models."""
    cls.__module__ = "sknlp"
    return cls


def best_of(model: Any) -> Any:
    """The estimator that a fitted search chose; any other model as it is."""
    return getattr(model, "best_estimator_", model)


def check_format(version: int) -> None:
    if version > FORMAT_VERSION:
        raise ValueError(
            f"This model has format version {version}, but this sknlp reads up to {FORMAT_VERSION}: "
            "upgrade sknlp to open it."
        )


class Derived(dict):
    """Tables computed from fitted state on first use. They are never saved."""

    def get_or_build(self, name: str, build: Callable[[], T]) -> T:
        if name not in self:
            self[name] = build()
        return self[name]


class Estimator(BaseEstimator):
    """Base of every sknlp estimator."""

    _derived: Derived

    def __sklearn_is_fitted__(self) -> bool:
        return "_derived" in self.__dict__

    def _check_fitted(self) -> None:
        # scikit-learn's check builds the estimator's tags, which is slow beside one short prediction.
        if not self.__sklearn_is_fitted__():
            check_is_fitted(self)

    def __getstate__(self) -> dict[str, Any]:
        state = {name: value for name, value in self.__dict__.items() if name not in ("net_", "_derived")}
        return state | {"_format_version": FORMAT_VERSION, "_fitted": self.__sklearn_is_fitted__()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = dict(state)
        check_format(state.pop("_format_version"))
        if state.pop("_fitted"):
            self._derived = Derived()
        self.__dict__.update(state)


def whole_fit(fit: Callable[..., T]) -> Callable[..., T]:
    """Make a fitting method all or nothing: if it raises, the estimator is left unfitted.

    Keeping the earlier fit would be wrong in a `Pipeline`, whose first steps have been refitted by then.
    """

    def forget(estimator: Estimator) -> None:
        for name in [name for name in vars(estimator) if name.endswith("_") or name == "_derived"]:
            delattr(estimator, name)

    @wraps(fit)
    def guarded(self: Estimator, *args: Any, **kwargs: Any) -> T:
        forget(self)
        self._derived = Derived()
        try:
            return fit(self, *args, **kwargs)
        except BaseException as error:
            forget(self)
            # Ctrl-C while a kernel returns its arrays comes wrapped in SystemError, which a search would swallow.
            cause: BaseException | None = error
            while isinstance(cause, SystemError):
                cause = cause.__cause__
            if cause is not error and isinstance(cause, KeyboardInterrupt):
                raise cause from None
            raise

    return guarded
