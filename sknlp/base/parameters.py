"""Checks of parameter values."""

from collections.abc import Callable
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np


class Rule(NamedTuple):
    expected: str
    accepts: Callable[[Any], bool]

    def or_else(self, *values: str | None) -> "Rule":
        other = one_of(*values)
        return Rule(f"{self.expected} or {other.expected}", lambda v: other.accepts(v) or self.accepts(v))


def one_of(*values: str | None) -> Rule:
    return Rule(" or ".join(map(repr, values)), lambda v: isinstance(v, str | None) and v in values)


COUNT = Rule("a positive integer", lambda v: isinstance(v, Integral) and int(v) > 0)
POSITIVE = Rule("a positive number", lambda v: isinstance(v, Real) and 0 < float(v) < np.inf)
NON_NEGATIVE = Rule("a number, 0 or more", lambda v: isinstance(v, Real) and 0 <= float(v) < np.inf)
SHARE = Rule("a number from 0 to below 1", lambda v: isinstance(v, Real) and 0 <= float(v) < 1)
FLAG = Rule("True or False", lambda v: isinstance(v, bool | np.bool_))
SEED = Rule(
    "None, an integer or a RandomState",
    lambda v: v is None or isinstance(v, np.random.RandomState) or (isinstance(v, Integral) and int(v) >= 0),
)


def check_parameters(estimator: Any, rules: dict[str, Rule]) -> None:
    for name, rule in rules.items():
        value = getattr(estimator, name)
        if not rule.accepts(value):
            raise ValueError(f"{type(estimator).__name__}: {name} must be {rule.expected}, got {value!r:.80}.")


def private_generator(random_state: Any) -> np.random.Generator:
    """A generator that shares no state with numpy's or torch's global ones."""
    if isinstance(random_state, np.random.RandomState):
        random_state = random_state.randint(2**31 - 1)
    return np.random.default_rng(random_state)
