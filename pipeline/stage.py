"""What a stage is. Each declares itself in full, so nothing else needs to know its name."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import fields, is_dataclass
from typing import Any, ClassVar, Self

import pyarrow as pa
from pydantic import TypeAdapter, ValidationError

from standfirst.data.errors import StandfirstError
from standfirst.data.images import StoredImage
from standfirst.data.records import Article, Labels
from standfirst.data.store.rows import Rows
from standfirst.data.store.shards import Failure, Store
from standfirst.pipeline.plan import Plan
from standfirst.pipeline.upstream import Upstream

Keyed = Iterable[tuple[str, Any]]  # inputs, each with the key of its row
Exported = Iterator[dict[str, Any]]


class Stage:
    """A function from keyed inputs to rows. It knows nothing of shards, resume or executors.

    A stage is pickled to workers, so its fields are settings and paths only. What `load` makes
    has a name with a leading underscore, and stays behind.
    """

    name: ClassVar[str]
    version: ClassVar[int] = 1  # Raise it when the same input and settings give another row.
    group: ClassVar[str | None] = None  # such as "features"; with none it runs on demand
    reads: ClassVar[Sequence[str]] = ("ingest",)
    unit: ClassVar[str] = "articles"

    batch_size: ClassVar[int] = 256
    chunk_size: ClassVar[int] = 256  # the most inputs that a worker takes at once
    uses_model: bool = False  # Then one process fills all cores, or one GPU.
    rows_per_process: ClassVar[int] = 2000  # Fewer do not pay for starting one.
    typical_row: ClassVar[tuple[float, int]] = (0.01, 1000)  # seconds and bytes, until measured
    divided: ClassVar[bool] = True  # among `--part`s; if not, the first to arrive does it all
    one_row_a_shard: ClassVar[bool] = False  # Then it runs in this process, and is never merged.
    may_all_fail: ClassVar[bool] = False  # Then `--max-failed` does not count for it.
    is_personal: ClassVar[bool] = False  # Then `clean` deletes every row that is out of use.

    # Planning, before any row is computed.

    @classmethod
    def needs(cls, plan: Plan) -> Sequence[str]:
        """List the stages that it reads under this plan."""
        return cls.reads

    @classmethod
    def is_wanted(cls, plan: Plan) -> bool:
        """Tell whether it runs when it is not named: for its group, or for another stage."""
        return True

    @classmethod
    def has_input(cls, upstream: Upstream) -> bool:
        """Tell whether there is anything to do. If not, no model is fetched for it."""
        return upstream.ingested is not None

    @classmethod
    def create(cls, upstream: Upstream) -> Self:
        """Build it from the recipe: by default, a dataclass's fields from `stages.NAME.FIELD`."""
        given = upstream.plan.recipe.stages.get(cls.name, {})
        known = _field_names(cls)
        for key in given.keys() - known:
            choices = ", ".join(known) or "no setting"
            raise StandfirstError(f"unknown setting stages.{cls.name}.{key}: it has {choices}")
        try:
            return TypeAdapter(cls).validate_python(given) if given else cls()
        except ValidationError as error:
            fault = error.errors()[0]
            setting = f"stages.{cls.name}.{fault['loc'][0]}"
            raise StandfirstError(f"{setting}={fault['input']}: {fault['msg']}") from None

    def settings(self) -> dict[str, Any]:
        """Return all that changes the output: weights' identity and settings, never batch size."""
        names = _field_names(type(self))
        return {f"stages.{self.name}.{name}": getattr(self, name) for name in names}

    def store(self, plan: Plan) -> Store:
        return plan.cache.store(self.name, self.fingerprint())

    def fingerprint(self) -> dict[str, Any]:
        return {"version": self.version, **self.settings()}

    def inputs(self, upstream: Upstream) -> Keyed:
        """Yield each input with a hash of its content. It is called twice, so nothing piles up."""
        raise NotImplementedError

    # Computing, perhaps in a worker.

    def load(self) -> None:
        """Load what `prepare` and `compute` need, unless it is loaded."""

    def prepare(self, item: Any) -> Any:
        """Ready one input, or raise `BadInput` to fail its row alone."""
        return item

    def compute(self, prepared: list[Any]) -> pa.RecordBatch:
        """Make a row for each input. Any exception here is the system's fault and ends the run."""
        raise NotImplementedError

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if not name.startswith("_")}

    # Using its rows.

    def provide(self, upstream: Upstream) -> Upstream:
        """Add what later stages get from it beside its rows, as `ingest` adds the corpus."""
        return upstream

    def review(self, upstream: Upstream, changed: bool) -> None:
        """Tell the user what is worth knowing after a run. `changed` is whether it made a row."""

    def problems(self, upstream: Upstream) -> Iterator[Failure]:
        """Yield what `standfirst failed` lists for it."""
        yield from upstream.statuses[self.name].failures.values()

    @classmethod
    def describe(cls, upstream: Upstream) -> str | None:
        """Return a line for `run` to print under its table."""
        return None

    @classmethod
    def export(cls, upstream: Upstream) -> Exported:
        """Yield its rows for JSON, under the names that the corpus gave."""
        raise NotImplementedError

    @classmethod
    def keys_for(
        cls, upstream: Upstream, article: Article, labels: Labels, images: list[int]
    ) -> str | list[str] | None:
        """Return the key of an article's row, or of each of these images', for `open_dataset`."""
        return None


class ArticleStage(Stage):
    """A stage with a row for each title and text. `prepare` gets an `Article`."""

    def inputs(self, upstream: Upstream) -> Keyed:
        return ((article.text_key, article) for article in upstream.part.articles())

    @classmethod
    def export(cls, upstream: Upstream) -> Exported:
        rows = upstream.rows(cls.name)
        for article in upstream.corpus.read("id", "text_key"):
            if row := row_values(rows, article["text_key"]):
                yield {"id": article["id"], **row}

    @classmethod
    def keys_for(
        cls, upstream: Upstream, article: Article, labels: Labels, images: list[int]
    ) -> str:
        return article.text_key


class ImageStage(Stage):
    """A stage with a row for each image. `prepare` gets a `StoredImage`."""

    unit = "images"

    @classmethod
    def images(cls, upstream: Upstream) -> Iterator[StoredImage]:
        return upstream.part.images(upstream.plan.max_images)

    @classmethod
    def named_images(cls, upstream: Upstream) -> Iterable[tuple[str, str]]:
        """List each image's key with each of its names, once."""
        return dict.fromkeys((image.key, image.name) for image in cls.images(upstream))

    @classmethod
    def has_input(cls, upstream: Upstream) -> bool:
        return upstream.ingested is not None and any(cls.images(upstream))

    def inputs(self, upstream: Upstream) -> Keyed:
        return ((image.key, image) for image in self.images(upstream))

    @classmethod
    def export(cls, upstream: Upstream) -> Exported:
        rows = upstream.rows(cls.name)
        for key, name in cls.named_images(upstream):
            if row := row_values(rows, key):
                yield {"image": name, **row}

    @classmethod
    def keys_for(
        cls, upstream: Upstream, article: Article, labels: Labels, images: list[int]
    ) -> list[str] | None:
        return [article.image_keys[index] for index in images]


def row_values(rows: Rows, key: str) -> dict[str, Any]:
    """Return a row's columns beside its key; none if there is no such row."""
    row = rows.get(key)
    return row.drop_columns("key").to_pylist()[0] if row else {}


def _field_names(stage: type) -> list[str]:
    return [field.name for field in fields(stage)] if is_dataclass(stage) else []
