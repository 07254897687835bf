"""Training a fast model on a slow one's answers."""

from sknlp.distillation.teachers import as_teacher
from sknlp.distillation.training import distill

__all__ = ["as_teacher", "distill"]
