"""Our results laid out as the EGMS paper's tables and figure, beside its published figures."""

from pathlib import Path
from typing import Any

from standfirst.data.store.atomic import atomic
from standfirst.display import table, with_interval

Report = dict[str, Any]
UNTRAINED = "untrained"  # the recipe's text model as it is published
# The paper picks with its scorers alone, so that is the IP to set beside its own.
_COLUMNS = {"rouge1": "R-1", "rouge2": "R-2", "rougeLsum": "R-L", "ip_scorer": "IP"}
_PUBLISHED = {
    "BART": (42.93, 19.95, 39.97, None),
    "UniMS": (42.94, 20.50, 40.96, 69.38),
    "EGMS": (44.47, 21.20, 41.43, 75.81),
    "w/o IS": (44.25, 21.05, 41.21, None),
    "w/o EI": (44.29, 21.10, 41.22, 75.65),
    "w/o TI": (44.35, 21.07, 41.35, 62.88),
}


def tables(results: dict[str, Report], corpus: str, recipe: str) -> str:
    egms = results["EGMS"]
    header = ["", *_COLUMNS.values(), *(f"paper {name}" for name in _COLUMNS.values())]

    def row(name: str) -> list[object]:
        ours = results.get(name)
        cells = [
            with_interval(ours[metric], ours["intervals"][metric]) if ours else None
            for metric in _COLUMNS
        ]
        return [name, *cells, *_PUBLISHED.get(name, [None] * 4)]

    def paired(name: str) -> list[object]:
        tests = map(results[name]["against_egms"].get, _COLUMNS)
        gaps = [f"{t['difference']:+.2f} (p = {t['p']:.3f})" if t else None for t in tests]
        return [name, *gaps]

    baselines = [
        [
            name.replace("_", " "),
            *(scores.get(m.removesuffix("_scorer")) for m in _COLUMNS),
            *[None] * 4,
        ]
        for name, scores in egms["baselines"].items()
    ]
    kept = len(egms["checkpoints"])
    scored = f"the mean of the best {kept} checkpoints" if kept > 1 else "the best checkpoint"
    return "\n\n".join(
        [
            f"Ours: `{Path(corpus).name}` with the recipe `{Path(recipe).name}`; "
            f"{egms['articles']:,} {egms['split']} articles; {egms['rouge_scorer']}; "
            f"{scored}; 95% intervals. The paper's figures "
            "are on MSMO, and can be compared with ours only if this corpus is MSMO.",
            "## Table 2",
            table(header, [*baselines, *map(row, [UNTRAINED, "BART", "UniMS", "EGMS"])]),
            "## Table 3",
            table(header, map(row, ["EGMS", "w/o IS", "w/o EI", "w/o TI"])),
            "## Each run minus EGMS, paired by article",
            table(header[:5], (paired(name) for name in results if name != "EGMS")),
        ]
    )


def plot_alphas(results: dict[float, Report], reference: Report, path: Path) -> None:
    """Draw Figure 4: each score over that of the recipe's own alpha."""
    from matplotlib.figure import Figure

    figure, alphas = Figure(figsize=(6, 4), layout="constrained"), sorted(results)
    axes = figure.subplots()
    for metric, label in _COLUMNS.items():
        if reference[metric]:
            scores = [results[alpha][metric] for alpha in alphas]
            ratios = [float("nan") if s is None else s / reference[metric] for s in scores]
            axes.plot([f"{alpha:g}" for alpha in alphas], ratios, marker="o", label=label)
            axes.legend()
    axes.set(xlabel="α, the weight of the image selection loss", ylabel="relative score")
    with atomic(path) as temporary:
        figure.savefig(temporary, format="png", dpi=150)
