"""Clustered keys that stand in for real ones at sizes no corpus at hand reaches."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch

from numeracy.system.storage import written_aside

WIDTH, TOPICS, CLUSTERS, BLOCK = 768, 64, 4096, 8192
DESCRIPTION = "synthetic keys (overlapping anisotropic clusters of Zipf-distributed sizes)"


class Mixture:
    """Like hidden states: a common mean, variance that falls as 1/rank, and clusters within topics.

    Half of the variance lies within clusters, so a cluster is as wide as the gap to its neighbours.
    """

    def __init__(self) -> None:
        random = torch.Generator().manual_seed(0)
        spectrum = torch.arange(1, WIDTH + 1) ** -0.5
        rotation = torch.linalg.qr(torch.randn(WIDTH, WIDTH, generator=random)).Q
        self.axes = 14 * (spectrum / spectrum.norm())[:, None] * rotation
        self.mean = 0.3 * torch.randn(WIDTH, generator=random)
        self.mean[:3] = torch.tensor([-9.0, 5.0, 3.0])
        topics = torch.randn(TOPICS, WIDTH, generator=random).repeat(CLUSTERS // TOPICS, 1)
        self.centres = 0.5 * topics + 0.5 * torch.randn(CLUSTERS, WIDTH, generator=random)
        self.spreads = 0.6 * (0.4 * torch.randn(CLUSTERS, WIDTH, generator=random)).exp()
        self.shares = 1 / torch.arange(1, CLUSTERS + 1)

    def draw(self, count: int, seed: int) -> np.ndarray:
        """[count, WIDTH]"""
        random = torch.Generator().manual_seed(seed)
        clusters = torch.multinomial(self.shares, count, replacement=True, generator=random)
        points = torch.randn(count, WIDTH, generator=random)
        points.mul_(self.spreads[clusters]).add_(self.centres[clusters])
        return torch.addmm(self.mean, points, self.axes).numpy()


def queries(count: int) -> np.ndarray:
    """Fresh draws, none of them a key."""
    return Mixture().draw(count, seed=1)


def blocks(count: int) -> Iterator[np.ndarray]:
    mixture = Mixture()
    for start in range(0, count, BLOCK):
        yield mixture.draw(BLOCK, seed=2 + start)[: count - start]


def keys(count: int, folder: Path) -> np.ndarray:
    """A read-only memory map of `count` keys, written to `folder` unless a large enough file is there."""
    path = folder / "synthetic-keys.npy"
    if not path.exists() or len(np.load(path, mmap_mode="r")) < count:
        with written_aside(path) as aside, aside.open("wb") as file:
            header = {"descr": "<f4", "fortran_order": False, "shape": (count, WIDTH)}
            np.lib.format.write_array_header_1_0(file, header)
            file.writelines(block.data for block in blocks(count))
    return np.load(path, mmap_mode="r")[:count]
