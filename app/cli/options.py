"""The options that several commands share, and what is made of them."""

import logging
import re
from argparse import SUPPRESS, ArgumentParser, ArgumentTypeError, Namespace
from functools import partial
from pathlib import Path

from standfirst.data.corpora import scan
from standfirst.data.errors import StandfirstError
from standfirst.data.recipe import parse_assignments
from standfirst.data.store.cache import Cache
from standfirst.data.store.work_folder import WorkFolder
from standfirst.pipeline.plan import Plan, RunOptions
from standfirst.pipeline.planner import Pipeline
from standfirst.pipeline.upstream import Upstream
from standfirst.plans import resolve_recipe
from standfirst.workspace import Workspace

log = logging.getLogger(__name__)

TASKS = ["summarize", "caption"]
_NEXT_SETTING = re.compile(r"""\s+(?=["']?\w+(?:\.\w+)+\s*=)""")
_QUOTED = re.compile(r"""([^="']*=)?(["'])(.*)\2""", re.DOTALL)


def add_work_options(parser: ArgumentParser) -> None:
    """Add what a command on a work folder's corpus takes."""
    group = parser.add_argument_group("the work folder, which remembers these and the recipe")
    add = group.add_argument
    add("--work", type=Path, metavar="DIR", help="default: work")
    add("--corpus", metavar="PATH", help="a file or folder of articles")
    add("--kg", metavar="PATH", help="a knowledge graph; 'corpus', the default, builds one")
    add("--gallery", metavar="DIR", help="DIR/<Person Name>/<photos>, to name faces; or 'none'")
    add("--cache", metavar="DIR", help="keep the shards here, to share them between work folders")
    add_recipe_options(parser)
    _add_run_options(parser, max_failed=0.05)


def add_input_options(parser: ArgumentParser) -> None:
    """Add what `summarize` and `caption` take."""
    add = parser.add_argument
    add("inputs", nargs="*", metavar="INPUT", help="a file or any corpus; default: that of --work")
    add("--work", type=Path, metavar="DIR", help="resume here, and use its recipe and models")
    add("--output", type=Path, metavar="FILE", help="write a .csv, .jsonl or .parquet file")
    add("--gallery", metavar="DIR", help="DIR/<Person Name>/<photos>, to name faces")
    add_report_option(parser)
    add_json_option(parser)
    add_recipe_options(parser)
    _add_run_options(parser, max_failed=1)
    add_part_option(parser)


def add_json_option(parser: ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print the result as JSON")


def add_report_option(parser: ArgumentParser) -> None:
    parser.add_argument("--report", type=Path, metavar="FILE.html", help="a page to look at")


def add_words_option(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--words",
        type=lambda words: f"decode.words={words}",
        action="append",
        dest="set",
        metavar="MIN-MAX",
        help="the length of a summary, such as 25-30",
    )


def add_part_option(parser: ArgumentParser) -> None:
    purpose = "do part I of N, counted from 0"
    parser.add_argument("--part", type=_part, default=(0, 1), metavar="I/N", help=purpose)


def open_workspace(args: Namespace) -> Workspace:
    work = WorkFolder.open(
        args.work or Path("work"),
        args.corpus,
        args.kg,
        args.cache,
        args.recipe,
        args.set,
        args.gallery,
        getattr(args, "mix", ()),
    )
    given = parse_assignments(args.set)
    if remembered := [text for text in work.assignments if text.partition("=")[0] not in given]:
        log.info(f"remembered settings: {' '.join(remembered)} (--recipe resets them)")
    return Workspace(work, run_options(args), given)


def read_references(args: Namespace) -> tuple[Upstream, list[str]]:
    """Ingest `--corpus` in scratch space. Also return the split to score, if one is asked for."""
    settings = parse_assignments(args.set)
    recipe = resolve_recipe(None, None, args.recipe, settings)
    entries = partial(scan, args.corpus, recipe.columns)
    pipeline = Pipeline(Plan(recipe, Cache(), entries, options=RunOptions(max_failed=1)))
    pipeline.run("ingest")
    is_asked = "eval.split" in settings or recipe.eval.split != "test"
    return pipeline.upstream, [recipe.eval.split] if is_asked else []


def run_options(args: Namespace) -> RunOptions:
    part = getattr(args, "part", (0, 1))
    if part != (0, 1) and "inputs" in args and not args.work:
        raise StandfirstError("--part needs a --work folder, in which the parts come together")
    return RunOptions(args.executor, args.workers, part, args.retry, args.max_failed)


def input_paths(args: Namespace) -> list[Path]:
    """Return the inputs that were typed, or else the work folder's corpus."""
    if args.inputs:
        return list(map(Path, args.inputs))
    if args.work and (corpus := WorkFolder.open(args.work).corpus):
        return [Path(corpus)]
    raise StandfirstError("give a file or a folder to read, or a --work folder that has a corpus")


def positive(text: str) -> int:
    if not text.isdecimal() or not int(text):
        raise ArgumentTypeError(f"{text} is not a whole number above 0")
    return int(text)


def add_recipe_options(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--recipe", metavar="NAME_OR_FILE", help="default, small, paper or a TOML file")
    add("--set", action="append", default=[], metavar="KEY=VALUE", help="change one setting")
    add("--each-setting", type=_settings, action="extend", dest="set", help=SUPPRESS)  # make's SET


def _add_run_options(parser: ArgumentParser, max_failed: float) -> None:
    add = parser.add_argument_group("how stages run").add_argument
    add("--executor", choices=["local", "ray"], default="local")
    add("--workers", type=positive, metavar="N", help="default: by cores or GPUs")
    add("--retry", action="store_true", help="try failed rows again")
    purpose = f"of a stage's rows; default {max_failed}"
    add("--max-failed", type=float, default=max_failed, metavar="SHARE", help=purpose)


def _settings(text: str) -> list[str]:
    """Split `a.b=1 c.d=two words` before each setting's name. A value may be in quotes."""
    settings = []
    for setting in filter(None, _NEXT_SETTING.split(text.strip())):
        quoted = _QUOTED.fullmatch(setting)
        settings.append((quoted[1] or "") + quoted[3] if quoted else setting.replace("\\ ", " "))
    return settings


def _part(text: str) -> tuple[int, int]:
    found = re.fullmatch(r"(\d+)/(\d+)", text)
    if not found or int(found[1]) >= int(found[2]):
        raise ArgumentTypeError(f"{text} is not I/N with I from 0 to N - 1")
    return int(found[1]), int(found[2])
