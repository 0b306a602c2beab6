"""Walking a corpus folder, and telling what belongs to it.

A linked subfolder is part of the corpus, wherever it leads, unless it leads back up to the corpus.
A linked file is so only if its target lies in the corpus folder, or in such a subfolder.
"""

import os
from collections.abc import Callable, Iterator
from pathlib import Path

from standfirst.data.corpora.entry import natural_order

_NEVER_ENTERED = {"__MACOSX", "node_modules", "__pycache__"}
Listing = tuple[Path, list[str], list[str]]  # a folder, its subfolders and its files


def walk(root: Path, on_skip: Callable[[str, Path], None]) -> Iterator[Listing]:
    """Yield each folder once, from the top down. Remove a subfolder from its list to skip it."""
    real_root = Path(os.path.realpath(root))
    followed = [real_root]

    def unreadable(error: OSError) -> None:
        on_skip("folders that cannot be read", Path(error.filename))

    for top, folders, files in os.walk(root, onerror=unreadable, followlinks=True):
        folder = Path(top)
        if folder != root and folder.is_symlink():
            target = Path(os.path.realpath(folder))
            if real_root.is_relative_to(target) or any(map(target.is_relative_to, followed)):
                on_skip("links that lead back to the corpus", folder)
                folders.clear()
                continue
            followed.append(target)
        elif len(followed) > 1 and Path(os.path.realpath(folder)) in followed[1:]:
            folders.clear()  # An earlier link led here.
            continue
        folders[:] = sorted(n for n in folders if n[0] != "." and n not in _NEVER_ENTERED)
        yield folder, folders, sorted(files, key=natural_order)


def belongs_to(root: Path, path: Path | str) -> bool:
    """Tell whether a file is part of the corpus folder, once `..` and links are followed."""
    real, real_root = os.path.realpath(path), Path(os.path.realpath(root))
    if real.startswith(os.path.join(real_root, "")):
        return True
    # The hub's client keeps a snapshot's files as links into the repository's blobs.
    for snapshot in [real_root, *real_root.parents]:
        if (
            snapshot.parent.name == "snapshots"
            and Path(real).parent == snapshot.parents[1] / "blobs"
        ):
            return True
    for folder in Path(os.path.normpath(path)).parents:
        if not folder.is_relative_to(root) or folder == root:
            break
        target = Path(os.path.realpath(folder))
        if Path(real).is_relative_to(target) and not real_root.is_relative_to(target):
            return True
    return False
