"""standfirst: an illustrated article's summary, its lead image, and that image's caption."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from standfirst.api import Captioner, Summarizer, open_dataset, open_stage
    from standfirst.data.errors import StandfirstError
    from standfirst.results import Caption, Summary

__all__ = [
    "Caption",
    "Captioner",
    "StandfirstError",
    "Summarizer",
    "Summary",
    "open_dataset",
    "open_stage",
]


def __getattr__(name: str) -> Any:
    """Import a name on first use, so that the command line starts at once."""
    if name not in __all__:
        raise AttributeError(f"module 'standfirst' has no attribute '{name}'")
    return getattr(import_module("standfirst.api"), name)
