"""Running the stages that a command needs, in order, and joining their rows for the models."""

from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from standfirst.data.corpora.entry import Entry
from standfirst.data.corpus import Corpus
from standfirst.data.detections import SOURCES, Detections
from standfirst.data.errors import StandfirstError
from standfirst.data.gallery import gallery_photos
from standfirst.data.graphs.graph import EmbeddedGraph
from standfirst.data.images import StoredImage
from standfirst.data.recipe import Recipe
from standfirst.data.samples import Shards
from standfirst.data.store.keys import bucket
from standfirst.data.store.shards import Store, read_shard
from standfirst.pipeline.jobs import JOBS
from standfirst.pipeline.review import review
from standfirst.pipeline.runner import Job, RunOptions, StageStatus, run_job
from standfirst.pipeline.stage import Stage
from standfirst.pipeline.stages.faces import enrolled
from standfirst.pipeline.stages.link import report_coverage

NEEDS = {name: needs for name, (_, needs) in JOBS.items()}
ON_DEMAND = "regions", "image_link"  # in no group: the commands that read them run them
GROUPS = {"entities": ["graph", "link"], "features": ["vision", "teacher", "ocr", "faces"]}


def require_stage(name: str, choices: Collection[str] = NEEDS) -> None:
    if name not in choices:
        raise StandfirstError(f"no stage {name}: choose from {', '.join(choices)}")


@dataclass
class Plan:
    """Jobs are made in order, since each depends on the rows of those before it."""

    recipe: Recipe
    cache: Path
    entries: Callable[[], Iterator[Entry]] | None
    kg: str | None = None
    graph_key: str | None = None  # of the graph that this corpus had before
    graph_shard: Path | None = None  # given, as a checkpoint's is, or else found by `note`
    gallery: str | None = None
    gallery_cache: Path | None = None  # where its rows outlive a temporary cache
    options: RunOptions = field(default_factory=RunOptions)
    references: bool = True
    download: bool = True
    stages: dict[str, Stage] = field(default_factory=dict)  # to share loaded models between plans
    corpus: Corpus | None = None
    stores: dict[str, Store] = field(default_factory=dict)
    surveys: dict[str, StageStatus] = field(default_factory=dict)

    def with_needs(self, names: Iterable[str]) -> list[str]:
        """No face is looked for unless there is a gallery, or `faces` itself is named."""
        wanted = set[str]()
        for name in names:
            require_stage(name, [*NEEDS, *GROUPS])
            wanted.update(filter(self.implies, GROUPS[name]) if name in GROUPS else [name])
        for stage in reversed(NEEDS):
            wanted.update(self.needs(stage) if stage in wanted else [])
        return [stage for stage in NEEDS if stage in wanted]

    def needs(self, name: str) -> list[str]:
        own_eyes = name == "regions" and self.recipe.regions.engine != "pooled"
        return [n for n in NEEDS[name] if self.implies(n) and not (own_eyes and n == "vision")]

    def implies(self, name: str) -> bool:
        return bool(self.gallery) or name not in ("gallery", "faces")

    def check(self, *names: str) -> None:
        if set(self.with_needs(names)) != {"ingest", "graph"} and self.entries is None:
            raise StandfirstError("only the graph can be made without a corpus: give --corpus PATH")

    def run(self, *names: str) -> dict[str, dict[str, int]]:
        """Run these stages or groups, and those that they need. Each runs once for a plan."""
        counts = {}
        for name in self.with_needs(names):
            counts[name] = {"computed": 0, "reused": 0, "failed": 0}
            if name not in self.surveys and (job := self.job(name)):
                survey, counts[name] = run_job(job, self._options_for(name))
                self.note(job, survey)
                if name == "link" and counts[name]["computed"] and self.references:
                    report_coverage(job.store.rows(), survey.wanted)
                review(name, self.surveys, self.corpus, self.options, counts[name]["computed"] > 0)
        return counts

    def job(self, name: str) -> Job | None:
        return JOBS[name][0](self)

    def note(self, job: Job, survey: StageStatus) -> None:
        """Take a stage's present rows as the input of the stages after it."""
        name = job.stage.name
        self.stores[name], self.surveys[name] = job.store, survey
        if name == "ingest":
            rows = job.store.rows()
            positions = rows.locate(survey.listed)
            self.corpus = Corpus(rows, positions[positions >= 0])
        elif name == "graph" and survey.done:
            self.graph_key = survey.wanted[0].decode()
            self.graph_shard = job.store.shard_with(self.graph_key)

    def graph(self) -> EmbeddedGraph | None:
        return EmbeddedGraph(read_shard(self.graph_shard)) if self.graph_shard else None

    @property
    def ingested(self) -> Corpus:
        assert self.corpus is not None, "`ingest` has not run"
        return self.corpus

    def shards(self) -> Shards:
        vision = self.stores["vision"].settings if "vision" in self.stores else {}
        read = self.stores.keys() & {"vision", "teacher", "link", "regions", "image_link"}
        return Shards(
            self.ingested,
            self.recipe.vision.max_images,
            graph=self.graph(),
            encoder={name: vision[name] for name in ("vision.model", "vision.grid") if vision},
            joined=self.recipe.model.join,
            detections=self.detections(),
            **{name: self.stores[name].rows() for name in read},  # type: ignore[arg-type]
        )

    def detections(self, only: str | None = None) -> Detections:
        sources = [only] if only else filter(self.implies, SOURCES)
        rows = {name: self.stores[name].rows() for name in sources if name in self.stores}
        if "faces" not in rows or "gallery" not in self.stores:
            return Detections(rows)
        known = self.stores["gallery"].rows()
        return Detections(rows, enrolled(self.gallery_photos, known, self.recipe.faces))

    @cached_property
    def gallery_photos(self) -> list[StoredImage]:
        return gallery_photos(Path(self.gallery)) if self.gallery else []

    def own_part(self) -> Corpus:
        """Parts divide the articles, so that a part has all the images that its teacher needs."""
        part, parts = self.options.part
        if parts == 1:
            return self.ingested
        rows = enumerate(self.ingested.read("id"))
        return self.ingested.take(
            [index for index, row in rows if bucket(row["id"], parts) == part]
        )

    def _options_for(self, name: str) -> RunOptions:
        """Every part needs the whole corpus and the one graph: the first to arrive makes them."""
        if name == "graph":
            return RunOptions()
        return replace(self.options, part=(0, 1)) if not NEEDS[name] else self.options
