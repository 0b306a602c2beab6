"""The command line: results on standard output, all else on standard error."""

import atexit
import gc
import io
import logging
import os
import signal
import sys
import threading
import warnings
from argparse import SUPPRESS, Action, ArgumentParser, Namespace
from collections.abc import Sequence
from importlib import import_module
from typing import Any, NoReturn

from standfirst.cli.startup import limit_spinning, spare_arrow_pandas
from standfirst.data.errors import StandfirstError, one_line
from standfirst.display import printable
from standfirst.runtime.memory import allow_allocator_tuning

# Each is the module of its name in this folder, with `add_arguments` and `main`.
COMMANDS = {
    "summarize": "summarise articles, and pick their images",
    "caption": "write alt text for images, naming people and reading signs",
    "apply": "fill in a site's posts from the tables of summarize and caption",
    "run": "compute what stages lack",
    "train": "train the summarizer or the captioner, or resume",
    "eval": "score a model on the test split, beside baselines",
    "picker": "fit the image picker to gold images, and test it",
    "status": "show what is done, to do and failed, and the training runs",
    "failed": "list failed rows and missing images",
    "export": "print a stage's rows as JSON Lines",
    "clean": "show the shards that nothing uses",
    "neighbours": "show an entity's nearest neighbours",
    "reproduce": "run the paper's experiments and write its tables",
    "score": "score any system's results against a corpus",
    "compare": "test two systems' results against each other, paired by article",
    "sheet": "write a blind rating sheet for the systems that reproduce ran",
    "tally": "average the raters' filled sheets by system",
    "demo": "run everything on the sample corpus, by default in work/demo",
}
_OUT_OF_ROOM = "out of memory", "allocate memory", "No space left"


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command, and return its exit status."""
    gc.set_threshold(100_000)  # Imports make objects by the million, and few are garbage.
    atexit.register(gc.freeze)  # Collecting them on the way out would take a second.
    _report_on_stderr(quiet=os.environ.get("RANK", "0") != "0")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # for terminals that lack a letter
    _handle_stop_signals()
    allow_allocator_tuning()
    limit_spinning()
    try:
        args = parse(sys.argv[1:] if arguments is None else arguments)
        spare_arrow_pandas()
        args.main(args)
        sys.stdout.flush()
    except KeyboardInterrupt:
        return _fail("interrupted: run the same command to go on", 130)
    except BrokenPipeError:  # as in `standfirst export ingest | head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except StandfirstError as error:
        return _fail(str(error))
    except Exception as error:
        # PyTorch, Arrow and safetensors report a lack of room with exception types of their own.
        text = "out of memory" if isinstance(error, MemoryError) else one_line(error)
        if isinstance(error, OSError) and error.filename:
            return _fail(f"{error.filename}: {error.strerror}")
        if any(fault in text for fault in _OUT_OF_ROOM):
            return _fail(f"{text[:160]}: what was done is kept; free some room and run again")
        if isinstance(error, OSError):
            return _fail(text)
        raise
    return 0


def parse(arguments: Sequence[str]) -> Namespace:
    """Parse a command line. Only that command's module is imported, so that it starts quickly."""
    purpose = "Summaries of illustrated articles, with their lead images and captions."
    root = ArgumentParser("standfirst", description=purpose)
    root.add_argument("--version", action=_Version, nargs=0, default=SUPPRESS, help="print it")
    commands = root.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, purpose in COMMANDS.items():
        parser = commands.add_parser(name, help=purpose, description=purpose)
        if name in arguments[:1]:
            module = import_module(f"standfirst.cli.{name}")
            module.add_arguments(parser)
            parser.set_defaults(main=module.main)
    return root.parse_args(arguments)


class _Version(Action):
    def __call__(self, parser: ArgumentParser, *_: Any, **__: Any) -> NoReturn:
        from importlib.metadata import version

        print("standfirst", version("standfirst"))
        parser.exit()


def _handle_stop_signals() -> None:
    """Save what is done on Ctrl-C, a scheduler's stop or a hang-up. A second one ends it."""
    received: list[int] = []

    def stop(number: int, _: object) -> None:
        if received:
            os._exit(130)  # Every write is atomic, and workers end with their parent.
        received.append(number)
        raise KeyboardInterrupt

    def resend(lost: "sys.UnraisableHookArgs") -> None:
        """Send the signal again if it came during a destructor, where Python drops an exception."""
        if lost.exc_type is KeyboardInterrupt and received:
            threading.Timer(0.01, os.kill, [os.getpid(), received.pop()]).start()
        else:
            sys.__unraisablehook__(lost)

    sys.unraisablehook = resend

    for name in "SIGINT", "SIGTERM", "SIGHUP":
        number = getattr(signal, name, None)
        if number and signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
            signal.signal(number, stop)


def _fail(message: str, status: int = 1) -> int:
    print("standfirst:", _on_one_line(message), file=sys.stderr)
    return status


def _on_one_line(message: str) -> str:
    return printable(" ".join(message.splitlines()))


class _AboveProgressBars(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        from standfirst.data.progress import above_progress_bars

        prefix = "warning: " if record.levelno >= logging.WARNING else ""
        with above_progress_bars():
            print(prefix + _on_one_line(record.getMessage()), file=sys.stderr)


def _report_on_stderr(quiet: bool) -> None:
    logger = logging.getLogger("standfirst")
    logger.handlers, logger.propagate = [_AboveProgressBars()], False
    logger.setLevel(logging.ERROR if quiet else logging.INFO)
    if not sys.warnoptions:
        warnings.simplefilter("ignore")  # The libraries' notes to their programmers.
