"""The commands and their options. Each command is the module of its name in `commands`."""

import argparse
import re
from pathlib import Path

_TASKS = ["summarize", "caption"]


def parser() -> argparse.ArgumentParser:
    root = argparse.ArgumentParser(
        "standfirst",
        description="Summaries of illustrated articles, with their lead images and captions.",
    )
    commands = root.add_subparsers(dest="command", required=True, metavar="COMMAND")
    work, output = [_work_options(), _recipe_options(), _run_options()], [_json_option()]

    def command(
        name: str, purpose: str, parents: list[argparse.ArgumentParser]
    ) -> argparse.ArgumentParser:
        return commands.add_parser(name, help=purpose, description=purpose, parents=parents)

    run = command("run", "compute what stages lack", work + output)
    run.add_argument(
        "stages",
        nargs="+",
        metavar="STAGE",
        help="ingest, graph, link, vision, teacher, ocr, faces, regions; or entities, features",
    )
    run.add_argument(
        "--part", type=_part, default=(0, 1), metavar="I/N", help="do part I of N, counted from 0"
    )

    train = command("train", "train the summarizer or the captioner, or resume", work + output)
    train.add_argument(
        "--restart", action="store_true", help="discard an earlier run of this recipe"
    )
    evaluate = command("eval", "score a model on the test split, beside baselines", work + output)
    evaluate.add_argument(
        "--checkpoint", metavar="DIR", help="default: the last training run's best"
    )
    train.add_argument("--task", choices=_TASKS, default="summarize")
    evaluate.add_argument("--task", choices=_TASKS, help="default: the checkpoint's, or summarize")
    train.add_argument(
        "--mix",
        type=_mixed,
        action="append",
        default=[],
        metavar="PATH[=RATIO]",
        help="also draw captions from this corpus, RATIO for each of the main one; or 'none'",
    )

    use = [_recipe_options(), _use_options(), *output]
    summarize = command("summarize", "summarise new articles and pick their images", use)
    summarize.add_argument("inputs", nargs="+", metavar="INPUT", help="a file, or any corpus")
    summarize.add_argument("--checkpoint", metavar="DIR", help="default: the pretrained models")
    summarize.add_argument("--captioner", metavar="DIR", help="its checkpoint, to write alt text")
    summarize.add_argument(
        "--top", type=_positive, metavar="K", help="pick up to K distinct images"
    )

    caption = command("caption", "caption images, naming people and reading signs", use)
    caption.add_argument("inputs", nargs="+", metavar="IMAGE", help="a file, or any corpus")
    caption.add_argument("--checkpoint", metavar="DIR", help="default: the work folder's")

    for reporting in evaluate, summarize, caption:
        reporting.add_argument("--report", type=Path, metavar="FILE.html", help="a page to look at")

    picker = command("picker", "fit the image picker to gold images, and test it", work + output)
    picker.add_argument("--checkpoint", metavar="DIR", help="default: the last training run's best")
    command("status", "show what is done, to do and failed", work + output)
    command("failed", "list failed rows and missing images", work + output)
    command("export", "print a stage's rows as JSON Lines", work + output).add_argument(
        "stage", metavar="STAGE"
    )
    clean = command("clean", "show the shards that nothing uses", work + output)
    clean.add_argument("--yes", action="store_true", help="and delete them")
    neighbours = command("neighbours", "show an entity's nearest neighbours", work + output)
    neighbours.add_argument("entity", help="its id, label or alias")
    neighbours.add_argument("--top", type=_positive, default=10, metavar="K")

    reproduce = command(
        "reproduce", "run the paper's experiments and write its tables", work + output
    )
    reproduce.add_argument(
        "--alphas",
        type=float,
        nargs="*",
        default=[0.1, 0.5, 2.0, 5.0],
        metavar="A",
        help="for Figure 4, beside the recipe's own",
    )
    compare = command(
        "compare", "test two evaluations against each other, paired by article", output
    )
    compare.add_argument(
        "predictions", type=Path, nargs=2, metavar="PREDICTIONS", help="as saved by eval"
    )
    sheet = command(
        "sheet", "write a blind rating sheet for the systems that reproduce ran", work + output
    )
    sheet.add_argument("--articles", type=_positive, default=120, metavar="N")
    tally = command("tally", "average the raters' filled sheets by system", work + output)
    tally.add_argument("sheets", type=Path, nargs="+", metavar="SHEET.csv")
    command("demo", "run everything on the sample corpus, by default in work/demo", work)
    return root


def _work_options() -> argparse.ArgumentParser:
    options = argparse.ArgumentParser(add_help=False)
    add = options.add_argument_group(
        "the work folder, which remembers these and the recipe"
    ).add_argument
    add("--work", type=Path, metavar="DIR", help="default: work")
    add("--corpus", metavar="PATH", help="a file or folder of articles")
    add("--kg", metavar="PATH", help="a knowledge graph; 'corpus', the default, builds one")
    add("--gallery", metavar="DIR", help="DIR/<Person Name>/<photos>, to name faces; or 'none'")
    add("--cache", metavar="DIR", help="keep the shards here, to share them between work folders")
    return options


def _recipe_options() -> argparse.ArgumentParser:
    options = argparse.ArgumentParser(add_help=False)
    options.add_argument(
        "--recipe", metavar="NAME_OR_FILE", help="default, small, paper or a TOML file"
    )
    options.add_argument(
        "--set", action="append", default=[], metavar="KEY=VALUE", help="change one setting"
    )
    return options


def _use_options() -> argparse.ArgumentParser:
    options = argparse.ArgumentParser(add_help=False)
    add = options.add_argument
    add("--work", type=Path, metavar="DIR", help="use its recipe, graph, gallery and captioner")
    add("--gallery", metavar="DIR", help="DIR/<Person Name>/<photos>, to name faces")
    return options


def _run_options() -> argparse.ArgumentParser:
    options = argparse.ArgumentParser(add_help=False)
    add = options.add_argument_group("how stages run").add_argument
    add("--executor", choices=["local", "ray"], default="local")
    add("--workers", type=_positive, metavar="N", help="default: by cores or GPUs")
    add("--retry", action="store_true", help="try failed rows again")
    add(
        "--max-failed",
        type=float,
        default=0.05,
        metavar="SHARE",
        help="of a stage's rows; default 0.05",
    )
    return options


def _json_option() -> argparse.ArgumentParser:
    options = argparse.ArgumentParser(add_help=False)
    options.add_argument("--json", action="store_true", help="print the result as JSON")
    return options


def _positive(text: str) -> int:
    if not text.isdecimal() or not int(text):
        raise argparse.ArgumentTypeError(f"{text} is not a whole number above 0")
    return int(text)


def _mixed(text: str) -> tuple[str, float]:
    found = re.fullmatch(r"(.+)=(\d*\.?\d+)", text)
    return (found[1], float(found[2])) if found else (text, 1.0)


def _part(text: str) -> tuple[int, int]:
    found = re.fullmatch(r"(\d+)/(\d+)", text)
    if not found or int(found[1]) >= int(found[2]):
        raise argparse.ArgumentTypeError(f"{text} is not I/N with I from 0 to N - 1")
    return int(found[1]), int(found[2])
