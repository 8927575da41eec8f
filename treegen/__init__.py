"""Turn a decision tree into code that predicts exactly as the tree does."""

from treegen.audit.comparison import Comparison
from treegen.audit.diff import diff
from treegen.audit.reasons import explain
from treegen.audit.report import report
from treegen.audit.rules import Rule, extract_rules
from treegen.errors import TreegenError
from treegen.importers import load
from treegen.learn import train
from treegen.learn.measures import entropy, gain_ratio, gini, information_gain
from treegen.model.model import Model
from treegen.targets import export
from treegen.verification import Verification, verify

__all__ = [
    "Comparison",
    "Model",
    "Rule",
    "TreegenError",
    "Verification",
    "diff",
    "entropy",
    "explain",
    "export",
    "extract_rules",
    "gain_ratio",
    "gini",
    "information_gain",
    "load",
    "report",
    "train",
    "verify",
]
