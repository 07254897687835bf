"""A model's scores on labelled data, as text, as a dict and as one HTML page; and the labels that look wrong."""

from sknlp.report.checking import Findings, check
from sknlp.report.evaluation import Comparison, Evaluation, compare, evaluate
from sknlp.report.suggestion import suggest
from sknlp.report.summary import Summary, summarize

__all__ = ["Comparison", "Evaluation", "Findings", "Summary", "check", "compare", "evaluate", "suggest", "summarize"]
