"""The errors that a user can put right. Each message is one line, shown with no traceback."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


class StandfirstError(Exception):
    """The command cannot go on."""


class BadInput(StandfirstError):
    """One article or image is unusable. A stage records it and goes on with the rest."""


class PartlyRead(BadInput):
    """A file of many articles broke off. The command fails, since the rest would be lost."""


class NoArticles(BadInput):
    """A file holds something other than articles. In a folder it is left out, with a note."""


def one_line(error: BaseException) -> str:
    """Return a library's exception as part of one of our messages."""
    return " ".join(str(error).split())[:300] or type(error).__name__


@contextmanager
def utf8_required(path: Path | str) -> Iterator[None]:
    try:
        yield
    except UnicodeDecodeError:
        raise BadInput(f"{path} is not UTF-8 text: save it with the UTF-8 encoding") from None
