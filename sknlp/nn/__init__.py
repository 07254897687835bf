"""The networks: their descriptions, their training, and their forward pass without torch.

The torch modules are public, and usable in any skorch net. They are imported on first use.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from sknlp.nn.data import collate
    from sknlp.nn.losses import TaggerLoss
    from sknlp.nn.modules import FeedForward, PooledModule, TaggerModule, WindowEncoder

__all__ = ["FeedForward", "PooledModule", "TaggerLoss", "TaggerModule", "WindowEncoder", "collate"]


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module 'sknlp.nn' has no attribute {name!r}")
    module = {"TaggerLoss": "losses", "collate": "data"}.get(name, "modules")
    return getattr(import_module(f"sknlp.nn.{module}"), name)
