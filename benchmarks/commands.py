"""The commands that should answer at once, on the sample corpus."""

from pathlib import Path
from statistics import median

from measure import standfirst


def quick(data: Path, scratch: Path, rounds: int):
    from standfirst.cli.demo import SAMPLE

    work = "--work", scratch
    standfirst("run", "entities", "features", "--corpus", SAMPLE / "articles.jsonl", *work)
    commands = [["status"], ["failed"], ["clean"], ["run", "features"], ["export", "ocr"]]
    return {
        " ".join(command[:2]).removesuffix(" --work"): round(
            median(standfirst(*command).seconds for _ in range(3 * rounds)), 2
        )
        for command in [["--help"], *([*command, *work] for command in commands)]
    }
