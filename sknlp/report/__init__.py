"""A model's scores on labelled data, as text, as a dict and as one HTML page; and the labels that look wrong."""

from sknlp.report.checking import check
from sknlp.report.comparison import Comparison, compare
from sknlp.report.evaluation import Evaluation, evaluate
from sknlp.report.findings import Findings
from sknlp.report.suggestion import suggest
from sknlp.report.summary import Summary, summarize

__all__ = ["Comparison", "Evaluation", "Findings", "Summary", "check", "compare", "evaluate", "suggest", "summarize"]
