"""The `treegen` command."""

import io
import logging
import os
import re
import sys
from collections.abc import Callable, Sequence

from cyclopts import App, CycloptsError, Parameter

from treegen.cli import auditing, explaining, exporting, importing, predicting, reporting, training
from treegen.errors import TreegenError

_BAD_INPUT = 2
_INTERRUPTED = 130
_PIPE_CLOSED = 141

app = App(
    name="treegen",
    help="Turn a decision tree into code that predicts exactly as it does.",
    default_parameter=Parameter(negative=False, show_default=False),
    help_format="plaintext",
    print_error=False,
    exit_on_error=False,
    suppress_keyboard_interrupt=False,
    result_action="return_value",
)
_COMMANDS: list[Callable[..., int | None]] = [
    training.build,
    training.train,
    importing.import_model,
    predicting.predict,
    auditing.rules,
    exporting.export,
    exporting.verify,
    explaining.explain,
    reporting.report,
    auditing.diff,
]
for _order, _command in enumerate(_COMMANDS):
    app.command(_command, name=_command.__name__.removesuffix("_model"), sort_key=_order)


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command, and return its exit status."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        # Code and CSV must be the same bytes in a pipe as in a file, whatever the locale.
        sys.stdout.reconfigure(encoding="utf-8", newline="\n")
    notices = logging.StreamHandler(sys.stderr)
    logging.getLogger("treegen").addHandler(notices)
    try:
        status = app(arguments)
        sys.stdout.flush()
        return status or 0
    except CycloptsError as error:
        error.verbose = False
        return _fail(f"{' '.join(str(error).split())} See --help.")
    except TreegenError as error:
        return _fail(str(error))
    except KeyboardInterrupt:
        print("treegen: interrupted", file=sys.stderr)
        return _INTERRUPTED
    except MemoryError:
        return _fail("There is not enough memory. Use fewer rows or a smaller model.")
    except OSError as error:
        # Python flushes again as it exits, which must not fail a second time.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return _PIPE_CLOSED if isinstance(error, BrokenPipeError) else _fail(f"{error}.")
    finally:
        logging.getLogger("treegen").removeHandler(notices)


def _fail(message: str) -> int:
    # A database's URL in the wrong place would be quoted back with its password.
    message = re.sub(r"(:/+[^:/@\s]*:)\S*(?=@)|(password=)[^&\s']*", r"\1\2***", message)
    print(f"treegen: error: {message}", file=sys.stderr)
    return _BAD_INPUT
