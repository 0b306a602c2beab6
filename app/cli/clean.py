"""`standfirst clean`: shards that no work folder of this cache has a use for."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from tqdm import tqdm

from standfirst.clean import find_unused, forget
from standfirst.cli.options import (
    add_json_option,
    add_work_options,
    open_workspace,
)
from standfirst.display import print_json, print_text


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--yes", action="store_true", help="and delete them")
    purpose = "a deleted work folder, or an input of summarize or caption, whose rows may go"
    parser.add_argument(
        "--forget", type=Path, action="append", default=[], metavar="PATH", help=purpose
    )
    add_work_options(parser)
    add_json_option(parser)


def main(args: Namespace) -> None:
    work = open_workspace(args).work
    for path in args.forget:
        forget(work, path)
    unused = find_unused(work)
    sizes = {path: _size(path) for path in unused.paths}
    rewritten = [path for _, path, _ in unused.mixed]
    if args.yes:
        unused.delete()
    total = sum(sizes.values())
    if args.json:
        print_json(
            {"paths": list(sizes), "rewritten": rewritten, "bytes": total, "deleted": args.yes}
        )
        return
    for path, size in sizes.items():
        print_text(f"{tqdm.format_sizeof(size, 'B'):>8}  {path}")
    for path in rewritten:
        print_text(f"{'in part':>8}  {path}")
    if not sizes and not rewritten:
        print_text("nothing to clean")
    elif args.yes:
        print_text(f"deleted {tqdm.format_sizeof(total, 'B')}")
    else:
        print_text(f"{tqdm.format_sizeof(total, 'B')} would go: add --yes to delete it")


def _size(path: Path) -> int:
    return sum(file.stat().st_size for file in [path, *path.rglob("*")] if file.is_file())
