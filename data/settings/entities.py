"""The knowledge graph and the linker."""

from pydantic import NonNegativeInt, PositiveFloat, PositiveInt

from standfirst.data.settings.section import PathOrName, Section, Share

NO_ENCODER = "none"


class GraphSettings(Section):
    dim: PositiveInt = 200
    epochs: PositiveInt = 20
    batch_size: PositiveInt = 512
    negatives: PositiveInt = 256
    learning_rate: PositiveFloat = 0.3
    max_entities: PositiveInt = 500_000
    max_triples: PositiveInt = 5_000_000
    rebuild_after: Share = 0.2
    vectors: PathOrName = ""
    seed: NonNegativeInt = 0


class LinkSettings(Section):
    ner: PathOrName = ""
    encoder: PathOrName = "Xenova/all-MiniLM-L6-v2"  # or NO_ENCODER
