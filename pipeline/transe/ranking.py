"""Filtered ranks for link prediction, in memory that does not grow with the graph."""

import torch
from torch import Tensor

_QUERIES_AT_ONCE = 1024
_CANDIDATES_AT_ONCE = 2048
_HEAD, _RELATION, _TAIL = 0, 1, 2


@torch.no_grad()
def filtered_ranks(entities: Tensor, relations: Tensor, triples: Tensor, known: Tensor) -> Tensor:
    """Rank each triple's tail, and its head, among the entities that make no `known` triple.

    `known` includes `triples`. A tie counts against the true entity.
    """
    ranks = []
    for given, wanted, direction in (_HEAD, _TAIL, 1), (_TAIL, _HEAD, -1):
        known_keys = known[:, given] * len(relations) + known[:, _RELATION]
        for some in triples.split(_QUERIES_AT_ONCE):
            keys = some[:, given] * len(relations) + some[:, _RELATION]
            # Triples that ask the same share a query, so that a hub's answers are listed once.
            keys, query_of = keys.unique(return_inverse=True)
            translations = direction * relations[keys % len(relations)]
            queries = entities[keys // len(relations)] + translations
            asked = torch.isin(known_keys, keys)
            answers = torch.searchsorted(keys, known_keys[asked]), known[asked, wanted]
            ranks.append(_ranks(entities, queries, query_of, some[:, wanted], *answers))
    return torch.cat(ranks)


def _ranks(
    entities: Tensor,
    queries: Tensor,  # the points h + r, or t - r
    query_of: Tensor,  # for each triple
    true_entities: Tensor,  # for each triple
    answered_queries: Tensor,  # with `answers`, the pairs that are left out
    answers: Tensor,
) -> Tensor:
    """Count the nearer entities. Each squared distance lacks |query|², which changes no order."""
    true = entities[true_entities]
    true_distances = (true * (true - 2 * queries[query_of])).sum(1, keepdim=True)
    answers, order = answers.sort()
    answered_queries = answered_queries[order]
    farther = torch.zeros(len(true), dtype=torch.long, device=entities.device)
    for start in range(0, len(entities), _CANDIDATES_AT_ONCE):
        candidates = entities[start : start + _CANDIDATES_AT_ONCE]
        distances = torch.addmm(candidates.square().sum(1), queries, candidates.T, alpha=-2)
        bounds = answers.new_tensor([start, start + len(candidates)])
        among = slice(*torch.searchsorted(answers, bounds).tolist())
        distances[answered_queries[among], answers[among] - start] = torch.inf
        farther += (distances[query_of] > true_distances).sum(1, dtype=torch.int32)
    return (1 + len(entities) - farther).cpu()
