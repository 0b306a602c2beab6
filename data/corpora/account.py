"""The account of a scan: what was read, and what was not."""

from collections import Counter, defaultdict

OUR_OWN = "standfirst's own results"
_EXAMPLES = 3


class Account:
    def __init__(self) -> None:
        self._read = Counter[str]()
        self._left_out = Counter[str]()
        self._examples: dict[str, list[str]] = defaultdict(list)

    def read(self, kind: str) -> None:
        """Count a file that holds articles."""
        self._read[kind] += 1

    def leave_out(self, what: str, name: str) -> None:
        """Count something that is no article, under a plural such as "files of unknown kinds"."""
        self._left_out[what] += 1
        if len(self._examples[what]) < _EXAMPLES:
            self._examples[what].append(name)

    def leave_out_columns(self, names: list[str]) -> None:
        known = self._examples["columns"]
        known += [name for name in names[:100] if name and name not in known][: 100 - len(known)]

    def files(self) -> Counter[str]:
        """Return the number of files that were read, by kind."""
        return self._read

    def omissions(self) -> list[str]:
        """Return a line for each kind of thing that was left out."""
        lines = []
        for what, count in self._left_out.items():
            more = ", …" if count > _EXAMPLES else ""
            lines.append(f"left out {what} ({count:,}): {', '.join(self._examples[what])}{more}")
        if columns := self._examples["columns"]:
            lines.append(f"columns not used: {', '.join(columns)[:300]}")
        return lines
