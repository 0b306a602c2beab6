"""What the command line, which owns its process, changes in the libraries for speed."""

import os
import sys
from importlib.abc import MetaPathFinder


def limit_spinning() -> None:
    """Make torch's idle threads sleep after some 100 microseconds, and not after several thousand.

    Beside another busy program, a thread that spins keeps the core from the one that it waits for.
    """
    if "OMP_WAIT_POLICY" not in os.environ:
        os.environ.setdefault("GOMP_SPINCOUNT", "5000")


def spare_arrow_pandas() -> None:
    """Stop Arrow from importing pandas, a quarter of a second, to see if each list is a series.

    It asks once, and imports pandas later if a call needs it.
    """
    if not (arrow := sys.modules.get("pyarrow")):
        return
    sys.meta_path.insert(0, finder := _WithoutPandas())
    try:
        arrow.array([])
    finally:
        sys.meta_path.remove(finder)


class _WithoutPandas(MetaPathFinder):
    def find_spec(self, name: str, *_: object) -> None:
        if name == "pandas":
            raise ModuleNotFoundError(name)
