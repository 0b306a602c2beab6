"""TransE on PyKEEN's model, loss and evaluator.

Two choices make it quick and good. The distance is Euclidean and a batch shares its negatives, so
scoring them is one matrix product. The loss is a softmax over the true entity and the negatives.
"""

import json
import logging
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from pykeen.evaluation import RankBasedEvaluator
from pykeen.losses import CrossEntropyLoss
from pykeen.models import TransE
from pykeen.nn.modules import TransEInteraction
from pykeen.triples import KGInfo
from safetensors import safe_open
from safetensors.torch import load_file, save_file
from torch import Tensor

from standfirst.data.graphs.graph import Graph
from standfirst.data.progress import progress
from standfirst.data.settings.entities import GraphSettings
from standfirst.data.store.atomic import atomic
from standfirst.runtime.devices import best_device

logging.getLogger("torch_max_mem").setLevel(logging.ERROR)  # It warns of every run on a CPU.
_VALIDATION_TRIPLES = 1000
_HELD_OUT_TEST_TRIPLES = 2000
_SMALLEST_GAIN = 0.002  # in validation MRR; with less, the rate is halved
_PATIENCE = 3  # halvings
_SCORES_AT_ONCE = 1 << 23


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
                for rows in torch.randperm(len(self.train), generator=generator).split(
                    settings.batch_size
                ):
                    self._step(self.train[rows].to(self.device), generator)
                    bar.update(len(rows))
                standing.epoch += 1
                # A graph too small to spare a sound validation set trains for all its epochs.
                judged = len(self.valid) >= 100
                mrr = self.scores(self.valid)["mrr"] or 0 if judged else standing.epoch
                standing.halvings += mrr < standing.best_mrr + _SMALLEST_GAIN
                if mrr > standing.best_mrr:
                    standing.best_mrr = mrr
                    self.best = {name: v.clone() for name, v in self.model.state_dict().items()}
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
        """Filtered MRR and Hits@10, over both heads and tails."""
        if not len(triples):
            return {"mrr": None, "hits_at_10": None}
        # The evaluator searches all known triples for each batch: give it those that can matter.
        relations = self.model.num_relations
        pairs = [[t[:, end] * relations + t[:, 1] for t in (self.known, triples)] for end in (0, 2)]
        result = RankBasedEvaluator(metrics=["mrr", "hits_at_k"], add_defaults=False).evaluate(
            self.model,
            triples[triples[:, 1].argsort()],
            batch_size=max(1, min(256, _SCORES_AT_ONCE // self.model.num_entities)),
            additional_filter_triples=self.known[torch.isin(*pairs[0]) | torch.isin(*pairs[1])],
            use_tqdm=False,
        )
        return {"mrr": result.get_metric("mrr"), "hits_at_10": result.get_metric("hits@10")}

    def save(self, path: Path) -> None:
        with atomic(path) as temporary:
            save_file(self._state(), temporary, {"standing": json.dumps(vars(self.standing))})

    def resume(self, path: Path) -> None:
        with safe_open(path, "pt") as file:
            self.standing = _Progress(**json.loads(file.metadata()["standing"]))
        saved = load_file(path)
        for name, tensor in self._state().items():
            tensor.copy_(saved[name])

    def _state(self) -> dict[str, Tensor]:
        state = {f"best.{name}": value for name, value in self.best.items()}
        for name, weight in self.model.named_parameters():
            state |= {name: weight.data, f"sum.{name}": self.optimizer.state[weight]["sum"]}
        return state


def train_transe(
    graph: Graph, settings: GraphSettings, state: Path
) -> tuple[NDArray[np.float32], dict[str, float | None]]:
    """The entities' vectors and their test scores. `state` is where an epoch is kept for resume."""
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
    """The graph's own held-out triples; where it has none, up to a twentieth of the rest."""
    rng = np.random.default_rng(seed)
    train, held_out = rng.permutation(graph.train), []
    for own, most in (graph.valid, _VALIDATION_TRIPLES), (graph.test, _HELD_OUT_TEST_TRIPLES):
        taken = 0 if len(own) or len(train) < 5 else min(most, -(-len(train) // 20))
        held_out.append(np.concatenate([own, train[:taken]]))
        train = train[taken:]
    valid = rng.permutation(held_out[0])[:_VALIDATION_TRIPLES]
    return torch.tensor(train).long(), torch.tensor(valid).long(), torch.tensor(held_out[1]).long()
