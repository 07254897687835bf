"""The `sknlp` command."""

import io
import os
import signal
import sys
import warnings
from typing import Any

from sknlp.cli.commands import app
from sknlp.cli.options import as_options

__all__ = ["main"]


def _say(kind: str, message: object) -> None:
    line = " ".join(part.strip() for part in str(message).splitlines())
    print(f"{kind}: {as_options(line)}", file=sys.stderr)


def _show_warning(message: Warning | str, *_: Any, **__: Any) -> None:
    _say("Warning", message)


def _terminate(number: int, _: object) -> None:
    """End as on an error, so that no partial file stays behind."""
    raise SystemExit(128 + number)


def main() -> None:
    for name in {"SIGTERM", "SIGHUP"} & set(dir(signal)):
        if signal.getsignal(getattr(signal, name)) == signal.SIG_DFL:
            signal.signal(getattr(signal, name), _terminate)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    warnings.showwarning = _show_warning
    try:
        status = app(standalone_mode=False)
        sys.stdout.flush()
    except BrokenPipeError:
        # The reader, such as `head`, has had enough. Python would complain again when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        status = 141
    except OSError as error:
        _say("Error", f"{error.filename}: {error.strerror}" if error.filename else error)
        status = 1
    except (ValueError, ImportError) as error:
        _say("Error", error)
        status = 1
    except Exception as error:
        if not hasattr(error, "format_message"):
            raise
        _say("Error", f"{error.format_message()} See sknlp --help.")
        status = 2
    sys.exit(status)
