"""Knowing the files that standfirst wrote, since it replaces no other."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

from platformdirs import user_cache_path

from standfirst.data.errors import StandfirstError
from standfirst.data.store.atomic import atomic, write_text
from standfirst.data.store.cache import is_writable
from standfirst.data.store.keys import hash_file

# Every report has this policy in its head.
_REPORT_MARK = b"""content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<link rel="icon" href="data:,">"""


def is_report(path: Path) -> bool:
    """Tell whether a page is one of ours, and so is no article."""
    with path.open("rb") as file:
        return _REPORT_MARK in file.read(1024)


def require_report_path(path: Path | None) -> None:
    """Refuse to write a report over anything but an earlier one."""
    if path and path.exists() and not (path.is_file() and is_report(path)):
        raise StandfirstError(f"{path} exists and is no report of ours: give --report another name")
    if path:
        _require_writable(path)


class OutputFile:
    """A table of results, which replaces only what we wrote and no one has changed since.

    The hash of each written file is noted in the user's cache and in the work folder.
    """

    def __init__(self, path: Path, work: Path | None) -> None:
        self.path = path
        self._ledgers: Sequence[Path] = [
            folder / "outputs" for folder in (user_cache_path("standfirst"), work) if folder
        ]
        _require_writable(path)
        if not self._may_replace():
            raise StandfirstError(
                f"{path} was not written by standfirst, or has been changed since: "
                "move it, or give --output another name"
            )

    @contextmanager
    def writing(self) -> Iterator[Path]:
        """Give a temporary path, which becomes the file. If that has been edited, both stay."""
        with atomic(self.path) as temporary:
            yield temporary
            for ledger in self._ledgers:
                with suppress(OSError):  # Then the next run refuses, which loses nothing.
                    write_text(ledger / hash_file(temporary), "")
            if not self._may_replace():
                names = (self.path.with_stem(f"{self.path.stem}-{n}") for n in count(2))
                free = next(name for name in names if not name.exists())
                temporary.rename(free)
                raise StandfirstError(
                    f"{self.path} changed during the run, so the results are in {free}"
                )

    def _may_replace(self) -> bool:
        if not self.path.exists():
            return True
        if not self.path.is_file():
            return False
        content = hash_file(self.path)
        return any((ledger / content).exists() for ledger in self._ledgers)


def _require_writable(path: Path) -> None:
    if not is_writable(path.parent):
        raise StandfirstError(f"cannot write {path}: its folder is read-only")
