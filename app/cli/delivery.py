"""Where the results of `summarize` and `caption` go: the terminal, a table and a report."""

import logging
import sys
from argparse import Namespace
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from importlib.abc import MetaPathFinder
from typing import TypeVar

import pyarrow as pa

from standfirst.data.outputs import require_report_path
from standfirst.display import print_each
from standfirst.publish.tables import ResultTable
from standfirst.report.page import listed
from standfirst.results import Caption, Summary

log = logging.getLogger(__name__)

R = TypeVar("R", Summary, Caption)


def deliver(
    args: Namespace,
    results: Iterable[R],
    columns: pa.Schema,
    described: Callable[[R], str],
    report: tuple[str, Callable[[R, bool], str]],  # its title, and a result's HTML
) -> None:
    """Check the files' names, and only then take the results, which are computed on demand."""
    _spare_arrow_pandas()
    require_report_path(args.report)
    table = ResultTable(args.output, columns, args.work) if args.output else None
    passing: Iterator[R] = iter(results)
    if args.json:
        passing = print_each(passing, lambda result: result.as_json())
    elif not table:
        passing = print_each(passing, described)
    if args.report:
        passing = listed(passing, args.report, *report)
    if table:
        log.info(f"wrote {table.write(passing):,} rows to {args.output}")
    else:
        deque(passing, maxlen=0)


def _spare_arrow_pandas() -> None:
    """Stop Arrow from importing pandas, a quarter of a second, to see if each list is a series.

    It asks once, and imports pandas later if a call needs it.
    """
    sys.meta_path.insert(0, finder := _WithoutPandas())
    try:
        pa.array([])
    finally:
        sys.meta_path.remove(finder)


class _WithoutPandas(MetaPathFinder):
    def find_spec(self, name: str, *_: object) -> None:
        if name == "pandas":
            raise ModuleNotFoundError(name)
