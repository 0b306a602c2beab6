"""TransE on PyKEEN's model and loss.

Two choices make it quick and good. The distance is Euclidean and a batch shares its negatives, so
scoring them is one matrix product. The loss is a softmax over the true entity and the negatives.
"""

import json
import math
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from pykeen.losses import CrossEntropyLoss
from pykeen.models import TransE
from pykeen.nn.modules import TransEInteraction
from pykeen.triples import KGInfo
from safetensors import safe_open
from safetensors.torch import save_file
from torch import Tensor

from standfirst.data.graphs.graph import Graph, Triples
from standfirst.data.progress import progress
from standfirst.data.settings.entities import GraphSettings
from standfirst.data.store.atomic import atomic
from standfirst.pipeline.transe.ranking import filtered_ranks
from standfirst.runtime.devices import best_device, if_out_of_memory, report_device

_VALIDATION_TRIPLES = 1000
_HELD_OUT_TEST_TRIPLES = 2000
_SMALLEST_GAIN = 0.002  # in validation MRR; with less, the rate is halved
_PATIENCE = 3  # halvings


class _ProductTransE(TransEInteraction):
    """-|h + r - t|, with one side of shape [1, candidates, dim] scored by a matrix product."""

    def forward(self, h: Any, r: Any, t: Any) -> Any:
        if t.ndim == 3 and len(t) == 1:
            return -torch.cdist((h + r).flatten(0, 1), t[0]).view(-1, t.shape[1] * h.shape[1])
        if h.ndim == 3 and len(h) == 1:
            return -torch.cdist((t - r).flatten(0, 1), h[0])
        return -(h + r - t).norm(dim=-1)


@dataclass
class _Progress:
    epoch: int = 0
    halvings: int = 0
    best_mrr: float = -1.0


class TransETraining:
    def __init__(self, graph: Graph, settings: GraphSettings) -> None:
        self.settings, self.device = settings, best_device()
        report_device(self.device, "fp32")
        self.known = torch.from_numpy(graph.all_triples()).long()
        self.train, self.valid, self.test = _split(graph, settings.seed)
        self.model = TransE(
            triples_factory=KGInfo(len(graph.ids), int(self.known[:, 1].max()) + 1, False),
            embedding_dim=settings.dim,
            scoring_fct_norm=2,
            entity_initializer=_small,
            entity_constrainer=None,
            relation_initializer=_small,
            loss=CrossEntropyLoss(),
            random_seed=settings.seed,
        ).to(self.device)
        self.model.interaction = _ProductTransE(p=2)
        for module in self.model.modules():
            if isinstance(module, torch.nn.Embedding):
                module.sparse = True  # A step costs its batch, whatever the graph's size.
        self.optimizer = torch.optim.Adagrad(self.model.parameters(), settings.learning_rate)
        self.standing = _Progress()
        self.best = {name: value.clone() for name, value in self.model.state_dict().items()}

    def epochs(self) -> Iterator[float]:
        """Train until validation stops improving, yielding the validation MRR of each epoch."""
        standing, settings = self.standing, self.settings
        done, total = (count * len(self.train) for count in (standing.epoch, settings.epochs))
        with progress("TransE", total, "triples", done) as bar:
            while standing.epoch < settings.epochs and standing.halvings <= _PATIENCE:
                self.optimizer.param_groups[0]["lr"] = settings.learning_rate / 2**standing.halvings
                generator = torch.Generator().manual_seed(settings.seed * 10_000 + standing.epoch)
                self.model.train()
                order = torch.randperm(len(self.train), generator=generator)
                for rows in order.split(settings.batch_size):
                    self._step(self.train[rows].to(self.device), generator)
                    bar.update(len(rows))
                standing.epoch += 1
                # A graph too small to spare a sound validation set trains for all its epochs.
                mrr: float = standing.epoch
                if len(self.valid) >= 100:
                    mrr = self.scores(self.valid)["mrr"] or 0
                if mrr < standing.best_mrr + _SMALLEST_GAIN:
                    standing.halvings += 1
                if mrr > standing.best_mrr:
                    standing.best_mrr = mrr
                    for name, value in self.model.state_dict().items():
                        self.best[name].copy_(value)
                yield mrr

    def _step(self, batch: Tensor, generator: torch.Generator) -> None:
        model: Any = self.model
        others = torch.randint(model.num_entities, [self.settings.negatives], generator=generator)
        # One look-up, so that the sparse gradient has each of its rows once.
        ids = torch.cat([batch[:, 0], batch[:, 2], others.to(self.device)])
        h, t, negatives = model.entity_representations[0](ids).split(
            [len(batch), len(batch), len(others)]
        )
        r = model.relation_representations[0](batch[:, 1])
        wrong_tails = model.interaction(h[:, None], r[:, None], negatives[None])
        wrong_heads = model.interaction(negatives[None], r[:, None], t[:, None])
        true = model.interaction(h, r, t).repeat(2)[:, None]
        self.optimizer.zero_grad()
        model.loss.process_slcwa_scores(true, torch.cat([wrong_tails, wrong_heads])).backward()
        with torch.sparse.check_sparse_tensor_invariants(False):
            self.optimizer.step()

    def scores(self, triples: Tensor) -> dict[str, float | None]:
        """Return the filtered MRR and Hits@10, over both heads and tails."""
        if not len(triples):
            return {"mrr": None, "hits_at_10": None}
        model: Any = self.model
        ranks = filtered_ranks(
            model.entity_representations[0](),
            model.relation_representations[0](),
            triples.to(self.device),
            self.known.to(self.device),
        ).double()
        return {
            "mrr": float((1 / ranks).mean()),
            "hits_at_10": float((ranks <= 10).double().mean()),
        }

    def save(self, path: Path) -> None:
        with atomic(path) as temporary:
            save_file(self._state(), temporary, {"standing": json.dumps(vars(self.standing))})

    def resume(self, path: Path) -> None:
        with safe_open(path, "pt") as file:
            self.standing = _Progress(**json.loads(file.metadata()["standing"]))
        for name, tensor in self._state().items():
            with safe_open(path, "pt") as file:  # Anew, so that only one tensor's pages are mapped.
                tensor.copy_(file.get_tensor(name))

    def _state(self) -> dict[str, Tensor]:
        state = {f"best.{name}": value for name, value in self.best.items()}
        for name, weight in self.model.named_parameters():
            state |= {name: weight.data, f"sum.{name}": self.optimizer.state[weight]["sum"]}
        return state


@if_out_of_memory("lower graph.max_entities or graph.dim")
def train_transe(
    graph: Graph, settings: GraphSettings, state: Path
) -> tuple[NDArray[np.float32], dict[str, float | None]]:
    """Return the entities' vectors and their test scores. `state` keeps an epoch for resume."""
    training = TransETraining(graph, settings)
    if state.exists():
        training.resume(state)
    for _ in training.epochs():
        training.save(state)
    training.model.load_state_dict(training.best)
    vectors = training.model.entity_representations[0]().detach().cpu().numpy()
    return vectors, training.scores(training.test)


def _small(weights: Tensor) -> Tensor:
    return torch.nn.init.normal_(weights, std=0.05)


def _split(graph: Graph, seed: int) -> tuple[Tensor, Tensor, Tensor]:
    """Return the training, validation and test triples, of which no two are the same.

    The held-out ones are the graph's own; where it has none, up to a twentieth of the rest.
    """
    rng = np.random.default_rng(seed)
    train, given_valid, given_test = _without_repeats(graph)
    train = rng.permutation(train)
    held_out = []
    for given, most in (given_valid, _VALIDATION_TRIPLES), (given_test, _HELD_OUT_TEST_TRIPLES):
        taken = 0 if len(given) or len(train) < 5 else min(most, math.ceil(len(train) / 20))
        held_out.append(np.concatenate([given, train[:taken]]))
        train = train[taken:]
    valid = rng.permutation(held_out[0])[:_VALIDATION_TRIPLES]
    return torch.tensor(train).long(), torch.tensor(valid).long(), torch.tensor(held_out[1]).long()


def _without_repeats(graph: Graph) -> list[Triples]:
    """Return the graph's three parts, with each triple only where it first stands."""
    triples = graph.all_triples()
    order = np.lexsort(triples.T)  # It is stable, so a triple's first place comes first.
    is_first = np.ones(len(triples), bool)
    is_first[order[1:]] = np.diff(triples[order], axis=0).any(1)
    ends = np.cumsum([len(graph.train), len(graph.valid)])
    parts = zip(np.split(triples, ends), np.split(is_first, ends), strict=True)
    return [part[kept] for part, kept in parts]
