"""A cache on disk of models in the form that they run in, so that a command starts at once.

All of it can be made again from the models' own weights, so any of it may be deleted.
"""

import logging
import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory

from standfirst.data.store.atomic import atomic, locked, remove, sweep
from standfirst.data.store.keys import digest

log = logging.getLogger(__name__)
_LISTING = "listing.txt"
_MOST_BYTES = 8 << 30  # Each tuned model adds a folder, so the longest unused make way.


@contextmanager
def prepared_folder(
    name: str, key: object, libraries: list[str], prepare: Callable[[Path], None]
) -> Iterator[Path]:
    """Give the folder that `prepare` fills, which it does only if the cache lacks it.

    `key` is any JSON that decides the contents, such as the weights' identity. The versions of
    `libraries` count too. Open the files inside the block: afterwards they may be deleted.
    """
    from platformdirs import user_cache_path  # The models run without it.

    versions = {library: version(library) for library in libraries}
    folder = user_cache_path("standfirst") / "prepared" / f"{name}-{digest(key, versions)[:16]}"
    with ExitStack() as stack:
        try:
            _fill(folder, name, prepare)
        except OSError as error:  # A read-only or full disk costs time, and nothing else.
            log.warning(f"cannot keep the prepared {name} model in {folder.parent}: {error}")
            scratch = TemporaryDirectory(ignore_cleanup_errors=True)
            folder = Path(stack.enter_context(scratch))
            prepare(folder)
        yield folder


def _fill(folder: Path, name: str, prepare: Callable[[Path], None]) -> None:
    if _is_whole(folder):
        with suppress(OSError):
            os.utime(folder)  # It marks the last use.
        return
    with locked(folder.parent / ".lock"):
        if _is_whole(folder):  # Another process made it meanwhile.
            return
        log.info(f"preparing the {name} model for this machine, once")
        sweep(folder.parent)
        if folder.exists():
            remove(folder)
        _make_room(folder.parent)
        with atomic(folder) as unfinished:
            unfinished.mkdir()
            prepare(unfinished)
            (unfinished / _LISTING).write_text(_listing(unfinished), encoding="utf-8")


def _is_whole(folder: Path) -> bool:
    """Tell whether all the files are there at their sizes. A disk cleaner may have taken some."""
    try:
        return (folder / _LISTING).read_text(encoding="utf-8") == _listing(folder)
    except OSError:
        return False


def _listing(folder: Path) -> str:
    files = sorted(path for path in folder.rglob("*") if path.is_file() and path.name != _LISTING)
    return "".join(f"{path.relative_to(folder)} {path.stat().st_size}\n" for path in files)


def _make_room(cache: Path) -> None:
    """Keep the folders that were used last, as far as they fit."""
    folders = [path for path in cache.iterdir() if path.is_dir()]
    used = 0
    for folder in sorted(folders, key=lambda path: -path.stat().st_mtime_ns):
        used += sum(file.stat().st_size for file in folder.rglob("*"))
        if used > _MOST_BYTES:
            remove(folder)
