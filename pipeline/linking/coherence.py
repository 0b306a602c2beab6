"""How closely entities are related, from the graph's edges alone."""

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

_NEIGHBOURS = 100  # an entity's most specific ones; a hub's others say nothing and cost time


class Coherence:
    """The graph's edges, without their direction or their relation."""

    def __init__(self, entities: int, edges: NDArray[np.int32]) -> None:
        ends = np.concatenate([edges, edges[:, ::-1]]).astype(np.int64)
        source, target = np.divmod(np.unique(ends[:, 0] * entities + ends[:, 1]), max(entities, 1))
        shape = entities, entities
        self.adjacency = sparse.csr_array((np.ones(len(source), bool), (source, target)), shape)
        self.degree = np.bincount(source, minlength=entities)
        order = np.lexsort((self.degree[target], source))
        source, target = source[order], target[order]
        kept = np.arange(len(source)) - source.searchsorted(source) < _NEIGHBOURS
        # An entity is its own neighbour too, so that a direct edge counts as two shared ones.
        source = np.concatenate([source[kept], np.arange(entities)])
        target = np.concatenate([target[kept], np.arange(entities)])
        rarity = np.log((entities + 2) / (self.degree[target] + 1))
        length = np.sqrt(np.bincount(source, rarity**2, entities))
        self._profiles = sparse.csr_array((rarity / length[source], (source, target)), shape)

    def shared_neighbours(
        self, entities: NDArray[np.int64], others: NDArray[np.int64]
    ) -> NDArray[np.float64]:
        """Return the cosine of the two neighbourhoods, for each of `entities` with each other."""
        cosines: NDArray[np.float64] = (
            self._profiles[entities] @ self._profiles[others].T
        ).toarray()
        return cosines

    def joined(self, entities: NDArray[np.int64], others: NDArray[np.int64]) -> NDArray[np.bool_]:
        """Tell whether an edge joins them, for each of `entities` with each other."""
        joined: NDArray[np.bool_] = self.adjacency[entities][:, others].toarray()
        return joined
