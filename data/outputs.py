"""Recognising the files that standfirst wrote, which are never read as articles."""

from pathlib import Path

# Every report has this policy in its head.
_REPORT_MARK = b"""content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<link rel="icon" href="data:,">"""


def is_report(path: Path) -> bool:
    with path.open("rb") as file:
        return _REPORT_MARK in file.read(1024)
