"""How closely entities are related, from the graph's edges alone."""

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

_NEIGHBOURS = 100  # an entity's most specific ones; a hub's others say nothing and cost time


class Coherence:
    def __init__(self, entities: int, edges: NDArray[np.int32]) -> None:
        ends = np.concatenate([edges, edges[:, ::-1]]).astype(np.int64)
        source, target = np.divmod(np.unique(ends[:, 0] * entities + ends[:, 1]), max(entities, 1))
        self.degree = np.bincount(source, minlength=entities)
        order = np.lexsort((self.degree[target], source))
        source, target = source[order], target[order]
        kept = np.arange(len(source)) - source.searchsorted(source) < _NEIGHBOURS
        # An entity is its own neighbour too, so that a direct edge counts as two shared ones.
        source, target = (np.concatenate([e[kept], np.arange(entities)]) for e in (source, target))
        rarity = np.log((entities + 2) / (self.degree[target] + 1))
        length = np.sqrt(np.bincount(source, rarity**2, entities))
        self._profiles = sparse.csr_array(
            (rarity / length[source], (source, target)), (entities,) * 2
        )

    def relatedness(self, entities: list[int]) -> NDArray[np.float64]:
        """Score each pair by the cosine of their neighbourhoods, and more for a direct edge."""
        rows = self._profiles[entities]
        columns, compact = np.unique(rows.indices, return_inverse=True)
        rows = sparse.csr_array((rows.data, compact, rows.indptr), (len(entities), len(columns)))
        adjacent = rows[:, columns.searchsorted(entities)].toarray() > 0
        related: NDArray[np.float64] = (rows @ rows.T).toarray() + 0.3 * (adjacent | adjacent.T)
        np.fill_diagonal(related, 0)
        return related
