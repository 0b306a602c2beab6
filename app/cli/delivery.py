"""Where the results of `summarize` and `caption` go: the terminal, a table and a report."""

import logging
from argparse import Namespace
from collections import deque
from collections.abc import Callable, Iterable, Iterator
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
