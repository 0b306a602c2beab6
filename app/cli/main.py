"""The command line: results on standard output, all else on standard error."""

import atexit
import gc
import io
import logging
import os
import signal
import sys
import warnings
from collections.abc import Sequence
from importlib import import_module

from standfirst.cli.arguments import parser
from standfirst.data.errors import StandfirstError, one_line


def main(arguments: Sequence[str] | None = None) -> int:
    args = parser().parse_args(arguments)
    _report_on_stderr(quiet=os.environ.get("RANK", "0") != "0")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # for terminals that lack a letter
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # A scheduler's stop saves too.
    gc.set_threshold(100_000)  # Imports make objects by the million, and few are garbage.
    atexit.register(gc.freeze)  # Collecting them on the way out would take a second.
    try:
        import_module(f"standfirst.cli.{args.command}").main(args)
        sys.stdout.flush()
    except KeyboardInterrupt:
        return _fail("interrupted: run the same command to go on", 130)
    except BrokenPipeError:  # as in `standfirst export ingest | head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except StandfirstError as error:
        return _fail(str(error))
    except OSError as error:
        return _fail(f"{error.filename}: {error.strerror}" if error.filename else one_line(error))
    except Exception as error:
        # PyTorch and safetensors report these two with exception types of their own.
        text = "out of memory" if isinstance(error, MemoryError) else one_line(error)
        if not any(
            fault in text for fault in ("out of memory", "allocate memory", "No space left")
        ):
            raise
        return _fail(f"{text[:160]}: what was done is kept; free some room and run again")
    return 0


def _fail(message: str, status: int = 1) -> int:
    print("standfirst:", " ".join(message.splitlines()), file=sys.stderr)
    return status


class _AboveProgressBars(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        from tqdm import tqdm

        prefix = "warning: " if record.levelno >= logging.WARNING else ""
        tqdm.write(prefix + " ".join(record.getMessage().splitlines()), file=sys.stderr)


def _report_on_stderr(quiet: bool) -> None:
    logger = logging.getLogger("standfirst")
    logger.handlers, logger.propagate = [_AboveProgressBars()], False
    logger.setLevel(logging.ERROR if quiet else logging.INFO)
    if not sys.warnoptions:
        warnings.simplefilter("ignore")  # The libraries' notes to their programmers.
