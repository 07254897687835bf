"""A model's scores on labelled data, as text, as a dict and as one HTML page; and the labels that look wrong."""

from sknlp.report.checking import check
from sknlp.report.evaluation import Evaluation, evaluate
from sknlp.report.findings import Findings
from sknlp.report.summary import Summary, summarize

__all__ = ["Evaluation", "Findings", "Summary", "check", "evaluate", "summarize"]
