"""Every command but the models' own work: on tiny models, and a small and a large site."""

import json
import sys
from pathlib import Path

from measure import measure, standfirst

sys.path.append(str(Path(__file__).parents[1] / "tests"))


def on_sites(data: Path, scratch: Path, sizes=(40, 1_000)):
    """Return each command's seconds, for each number of posts."""
    recipe, figures = tiny_recipe(scratch), {}
    for posts in sizes:
        folder = scratch / str(posts)
        site = _write_labelled_site(data, folder / "site", posts)
        for name, command in _commands(site, folder, recipe).items():
            figures.setdefault(name, {})[posts] = command().figures()
    return figures


def _commands(site: Path, folder: Path, recipe: Path):
    """List them in an order in which each finds what it reads."""
    work, corpus = ("--work", folder / "work"), ("--corpus", site)
    posts, images, rows = folder / "posts.csv", folder / "images.csv", folder / "posts.jsonl"
    summarize = "summarize", site, "--recipe", recipe, *work
    caption = "caption", site, "--missing", "--recipe", recipe, *work, "--output", images

    def command(*arguments):
        return lambda: standfirst(*arguments)

    def python(call):
        code = f"import standfirst; work, site = {str(work[1])!r}, {str(site)!r}; {call}"
        return lambda: measure(sys.executable, "-c", code)

    return {
        "--help": command("--help"),
        "summarize": command(*summarize, "--output", posts),
        "summarize again": command(*summarize, "--output", rows),
        "summarize again, to Parquet": command(*summarize, "--output", folder / "posts.parquet"),
        "summarize again, with a report": command(*summarize, "--report", folder / "report.html"),
        "Summarizer again": python(
            f"standfirst.Summarizer(work=work, recipe={str(recipe)!r}).summarize(site)"
        ),
        "caption": command(*caption),
        "caption again": command(*caption),
        "score": command("score", rows, *corpus),
        "compare": command("compare", rows, rows, *corpus),
        "run vision": command("run", "vision", *corpus, "--recipe", recipe, *work),
        "picker": command("picker", *work),
        "status": command("status", *work),
        "failed": command("failed", *work),
        "clean": command("clean", *work),
        "export": command("export", "vision", *work),
        "open_stage": python("standfirst.open_stage('vision', work)"),
        "open_dataset": python("standfirst.open_dataset(work)"),
        "apply": command("apply", posts, images, *corpus),
        "apply --yes": command("apply", posts, images, *corpus, "--yes"),
    }


def tiny_recipe(folder: Path) -> Path:
    from builders import save_bart, save_clip, save_smolvlm

    save_bart(folder / "bart")
    save_clip(folder / "clip")
    save_smolvlm(folder / "smolvlm")
    settings = [
        'vision.model = "clip"',
        'model.text = "bart"',
        'caption = { pretrained = "smolvlm", max_characters = 40 }',
        "decode = { max_length = 8, beams = 1, edit = false }",
    ]
    (folder / "tiny.toml").write_text("\n".join(settings))
    return folder / "tiny.toml"


def _write_labelled_site(data: Path, site: Path, posts: int) -> Path:
    """Write news with two images a post. Half have a description and a lead image, and one image
    in fifty lacks alt text."""
    from builders import photo

    news = [json.loads(line) for line in (data / "news/cnn_train_1000.jsonl").open()]
    for number in range(posts):
        folder, row = site / "content" / f"post-{number}", news[number % len(news)]
        folder.mkdir(parents=True)
        for place in range(2):
            (folder / f"{place}.jpg").write_bytes(photo(2 * number + place, size=(160, 120)))
        fields = {"title": f"Report {number}"}
        if number % 2:
            fields |= {"description": row["summary"], "image": f"{number // 2 % 2}.jpg"}
        front = "".join(f"{key}: {json.dumps(value)}\n" for key, value in fields.items())
        alt = "A pattern" if number % 25 else ""
        images = f"![Some stripes](0.jpg)\n\n![{alt}](1.jpg)"
        post = f"---\n{front}---\nNumber {number}. {row['text']}\n\n{images}\n"
        (folder / "index.md").write_text(post, encoding="utf-8")
    return site
