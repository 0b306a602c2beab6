"""Timing a whole command, with its memory."""

import subprocess
import sys
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryFile


@dataclass(frozen=True)
class Measured:
    seconds: float
    peak_mb: int  # resident, over the command and its workers
    own_mb: int  # the same without mapped files, which the system can drop at will
    output: str

    def figures(self):
        return {"seconds": round(self.seconds, 1), "peak_mb": self.peak_mb, "own_mb": self.own_mb}


def measure(*command) -> Measured:
    started, peak, own = time.perf_counter(), 0, 0
    with TemporaryFile("w+") as output:
        process = subprocess.Popen(list(map(str, command)), stdout=output)
        while process.poll() is None:
            memory = list(_memory(process.pid))
            peak, own = max(peak, sum(m[0] for m in memory)), max(own, sum(m[1] for m in memory))
            time.sleep(0.02)
        seconds = time.perf_counter() - started
        if process.returncode:
            raise subprocess.CalledProcessError(process.returncode, command)
        output.seek(0)
        return Measured(seconds, peak // 1024, own // 1024, output.read())


def standfirst(*arguments) -> Measured:
    return measure(sys.executable, "-m", "standfirst", *arguments)


def _memory(pid):
    with suppress(OSError, KeyError):  # It has just ended.
        lines = Path(f"/proc/{pid}/status").read_text().splitlines()
        sizes = {line.split()[0]: int(line.split()[1]) for line in lines if line.endswith("kB")}
        yield sizes["VmRSS:"], sizes["RssAnon:"]
        for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split():
            yield from _memory(child)
