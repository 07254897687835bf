"""A model's scores on labelled data, as text, as a dict and as one HTML page."""

from sknlp.report.evaluation import Evaluation, evaluate

__all__ = ["Evaluation", "evaluate"]
