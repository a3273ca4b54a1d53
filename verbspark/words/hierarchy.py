"""Agglomerative clustering of words, by single, complete or average linkage."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy.cluster import hierarchy
from scipy.spatial.distance import squareform

from verbspark.base.errors import UsageError
from verbspark.words.measures import to_distances
from verbspark.words.sources import Similarity

MAX_WORDS = 5000
MAX_PLOTTED_WORDS = 500


@dataclass(frozen=True)
class Tree:
    words: list[str]
    merges: np.ndarray  # SciPy's linkage matrix, (words - 1, 4)

    @classmethod
    def of(
        cls, words: Sequence[str], similarity: Similarity, measure: str, linkage: str = "average"
    ) -> Self:
        """Cluster `words` with `linkage`. `measure` names the measure that `similarity` uses."""
        if not 2 <= len(words) <= MAX_WORDS:
            raise UsageError(f"clustering takes 2 to {MAX_WORDS:,} known words, not {len(words):,}")
        distances = to_distances(similarity.compute_similarity_matrix(words), measure)
        return cls(list(words), hierarchy.linkage(squareform(distances, checks=False), linkage))

    def cut(self, clusters: int | None = None, distance: float | None = None) -> list[list[str]]:
        """Return `clusters` groups, or if that is None, those merged at up to `distance`."""
        if clusters is None:
            clusters = 1 + int((self.merges[:, 2] > distance).sum())
        groups = {index: [index] for index in range(len(self.words))}
        for step, (left, right) in enumerate(self.merges[: max(len(groups) - clusters, 0), :2]):
            groups[len(self.words) + step] = groups.pop(int(left)) + groups.pop(int(right))
        return [[self.words[i] for i in group] for group in sorted(map(sorted, groups.values()))]

    def format_lines(self) -> Iterator[str]:
        """Yield the dendrogram as text, with the distance of each merge."""
        stack = [(2 * len(self.words) - 2, "", "")]
        while stack:
            node, prefix, indent = stack.pop()
            if node < len(self.words):
                yield prefix + self.words[node]
                continue
            left, right, distance, _ = self.merges[node - len(self.words)]
            yield f"{prefix}{distance:.3f}"
            stack.append((int(right), indent + "└ ", indent + "  "))
            stack.append((int(left), indent + "├ ", indent + "│ "))

    def plot_dendrogram(self, axes: Any) -> None:
        """Draw the tree on the Matplotlib `axes`."""
        if len(self.words) > MAX_PLOTTED_WORDS:
            raise UsageError(
                f"a plot takes at most {MAX_PLOTTED_WORDS} words, not {len(self.words):,}"
            )
        axes.figure.set_size_inches(7, 1.5 + 0.2 * len(self.words))
        hierarchy.dendrogram(
            self.merges, labels=self.words, orientation="left", leaf_font_size=9, ax=axes
        )
        axes.set_xlabel("distance")
