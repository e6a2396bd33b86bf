"""The `trivet` command. Each subcommand is the `command` of the module with its name."""

import atexit
import gc
import os
import shlex
import signal
import sys
import threading
from collections.abc import Sequence
from importlib import import_module

import click

from trivet.errors import TrivetError, within_memory
from trivet.system.provenance import recording

COMMANDS = ("demo", "check", "compare", "fit", "baseline", "export", "ladder", "sbc", "calibrate", "doctor")
FAILED = 2
INTERRUPTED = 130


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return import_module(f"trivet.cli.{cmd_name}").command if cmd_name in COMMANDS else None


@click.group(
    cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110}
)
@click.version_option(package_name="trivet", prog_name="trivet")
def trivet() -> None:
    """Is this posterior right? Fit one model in independent ways, and see whether they agree.

    Exit status: 0 agree, 1 disagree, 2 bad input or a failure to run, 3 inconclusive.
    """


def _reserve_stdout() -> None:
    """Keep standard output for results, in UTF-8. What compiled code and children print goes to stderr."""
    sys.stdout = os.fdopen(os.dup(1), "w", buffering=1, encoding="utf-8", errors="backslashreplace")
    os.dup2(2, 1)


def _repeat_lost_interrupt(lost: "sys.UnraisableHookArgs") -> None:
    """Python drops a Ctrl-C that lands in a finalizer, and compiling runs thousands of those."""
    if lost.exc_type is KeyboardInterrupt:  # sent later, or it would land in this hook
        threading.Timer(0.05, os.kill, (os.getpid(), signal.SIGINT)).start()
    else:
        sys.__unraisablehook__(lost)


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command and return its exit status. Only a disagreement gives 1, never a crash."""
    if arguments is None:
        _reserve_stdout()
        sys.unraisablehook = _repeat_lost_interrupt
        # Importing PyMC makes a million lasting objects. Collecting them, then and at exit, takes a second.
        gc.set_threshold(50_000)
        atexit.register(gc.freeze)
    typed = shlex.join(["trivet", *map(str, sys.argv[1:] if arguments is None else arguments)])
    try:
        with within_memory(), recording(typed):
            return trivet.main(arguments, prog_name="trivet", standalone_mode=False) or 0
    except click.Abort:
        click.echo("Interrupted.", err=True)
        return INTERRUPTED
    except click.ClickException as error:
        error.show()
    except TrivetError as error:
        from trivet.system.text import printable

        click.echo("\n".join(map(printable, f"Error: {error}".split("\n"))), err=True)
    except SystemExit:  # click's, on a closed pipe. Its status is 1, which would read as "disagree"
        pass
    except Exception as error:
        sys.excepthook(type(error), error, error.__traceback__)
    return FAILED
