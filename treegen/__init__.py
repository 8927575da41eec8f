"""Turn a decision tree into code that predicts exactly as the tree does."""

from treegen.errors import TreegenError
from treegen.importers import load
from treegen.learn import train
from treegen.model.model import Model

__all__ = ["Model", "TreegenError", "load", "train"]
