"""The torch modules behind the estimators, usable in any skorch net."""

from sknlp.nn.data import collate
from sknlp.nn.modules import FeedForward, PooledModule, TaggerModule, WindowEncoder
from sknlp.nn.tagger_loss import TaggerLoss

__all__ = ["FeedForward", "PooledModule", "TaggerLoss", "TaggerModule", "WindowEncoder", "collate"]
