"""Telling charts, screenshots and other graphics from photos, by the model's next word."""

from collections.abc import Mapping
from dataclasses import dataclass

QUESTION, ANSWER = "Describe the image in detail.", " The image is a"
_LIKELY = 0.3  # The rest of the probability is spread over adjectives, also for a plain graphic.
_CERTAIN = 0.55  # The model calls many other charts bar charts, but less surely.


@dataclass(frozen=True)
class Kind:
    name: str  # with which the caption begins
    words: tuple[str, ...]  # by which the model calls it
    heading: str  # the word before its heading
    described: bool  # Asked to describe a chart or a table, the model invents what it shows.


_BAR_CHART = Kind("A bar chart", ("bar",), "titled", False)
_KINDS = [
    Kind("A screenshot", ("screenshot", "web", "webpage", "document", "page"), "headed", True),
    Kind("A chart", ("bar", "pie", "graph", "chart", "scatter"), "titled", False),
    Kind("A table", ("table", "spreadsheet"), "headed", False),
    Kind("A slide", ("slide", "presentation"), "titled", False),
    Kind("A diagram", ("diagram", "flow", "schematic"), "headed", False),
    Kind("A map", ("map",), "headed", True),
    Kind("A cartoon", ("cartoon", "comic"), "with the text", True),
    Kind("A logo", ("logo",), "with the text", False),
]
_ANY_GRAPHIC = "line"  # A line chart or a line drawing: it does not say which kind.
WORDS = [_ANY_GRAPHIC, *(word for kind in _KINDS for word in kind.words)]


def kind_of(probabilities: Mapping[str, float]) -> Kind | None:
    """Choose by the probability of each of `WORDS` after `ANSWER`. None stands for a picture."""
    if probabilities["bar"] >= _CERTAIN:
        return _BAR_CHART
    totals = {kind: sum(probabilities[word] for word in kind.words) for kind in _KINDS}
    if sum(totals.values()) + probabilities[_ANY_GRAPHIC] < _LIKELY:
        return None
    return max(totals, key=totals.__getitem__)
