"""Turn a decision tree into code that predicts exactly as the tree does."""

from treegen.audit.rules import Rule, extract_rules
from treegen.errors import TreegenError
from treegen.importers import load
from treegen.learn import train
from treegen.model.model import Model
from treegen.targets import export
from treegen.verification import Verification, verify

__all__ = [
    "Model",
    "Rule",
    "TreegenError",
    "Verification",
    "export",
    "extract_rules",
    "load",
    "train",
    "verify",
]
