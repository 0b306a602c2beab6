"""Timing whole commands, with their memory."""

import json
import os
import subprocess
import sys
import time
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory, TemporaryFile


@dataclass(frozen=True)
class Measured:
    seconds: float
    peak_mb: int  # resident, over the command and its workers
    own_mb: int  # the same without mapped files, which the system can drop at will
    output: str
    cpu_seconds: float = 0  # which other work on the machine hardly changes

    def figures(self):
        times = {"seconds": round(self.seconds, 1), "cpu_seconds": round(self.cpu_seconds, 1)}
        return times | {"peak_mb": self.peak_mb, "own_mb": self.own_mb}

    def rows(self):
        return list(map(json.loads, self.output.splitlines()))

    def working(self):
        """Only the time after loading, which the command printed as its last line."""
        return replace(self, seconds=float(self.output.splitlines()[-1]))

    def scaled(self, times: float):
        """As if a slow peer that was given a part of the input had worked on it all."""
        return replace(self, seconds=self.seconds + (times - 1) * self.working().seconds)


def measure(*command) -> Measured:
    started, peak, own = time.perf_counter(), 0, 0
    cpu_before = _children_cpu()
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
        cpu = _children_cpu() - cpu_before
        return Measured(seconds, peak // 1024, own // 1024, output.read(), cpu)


def standfirst(*arguments) -> Measured:
    return measure(sys.executable, "-m", "standfirst", *arguments)


def assignments(settings):
    return [part for setting in settings for part in ("--set", setting)]


def side_by_side(rounds: int, **commands):
    """Each command in turn, with an empty folder, for so many rounds. The first is ours.

    Returns each one's median time, with its ratio to ours, and each one's last run.
    """
    runs = {name: [] for name in commands}
    for _ in range(rounds):
        for name, command in commands.items():
            with TemporaryDirectory() as folder:
                runs[name].append(command(Path(folder)))
    seconds = {name: median(run.seconds for run in own) for name, own in runs.items()}
    ours = next(iter(seconds.values()))
    figures = {
        name: {
            "seconds": round(seconds[name], 2),
            "times_ours": round(seconds[name] / ours, 2),
            "peak_mb": max(run.peak_mb for run in own),
        }
        for name, own in runs.items()
    }
    return figures | {"rounds": rounds}, {name: own[-1] for name, own in runs.items()}


def _memory(pid):
    with suppress(OSError, KeyError):  # It has just ended.
        lines = Path(f"/proc/{pid}/status").read_text().splitlines()
        sizes = {line.split()[0]: int(line.split()[1]) for line in lines if line.endswith("kB")}
        yield sizes["VmRSS:"], sizes["RssAnon:"]
        for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split():
            yield from _memory(child)


def _children_cpu():
    return os.times().children_user + os.times().children_system
