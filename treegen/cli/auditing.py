"""The commands that show rules."""

from typing import Literal

import treegen
from treegen.audit.rules import rules_text
from treegen.cli.arguments import AllowPickle, ModelFile
from treegen.cli.output import Output, emit, protect
from treegen.compiler.rules import RuleList


def rules(
    model: ModelFile,
    /,
    *,
    format: Literal["text"] = "text",
    output: Output = None,
    allow_pickle: AllowPickle = False,
) -> None:
    """Print a model's rules.

    Parameters
    ----------
    format
        How to lay the rules out.
    output
        The file to write, in place of standard output.
    """
    protect([model], [output])
    emit(rules_text(RuleList(treegen.load(model, allow_pickle=allow_pickle))), output)
