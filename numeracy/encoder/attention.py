"""Self-attention over sequences laid end to end."""

from dataclasses import dataclass

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from numeracy.encoder.tokens import upload

# Padding that a group of sequences may gather before a new group, with its own kernel calls, is cheaper.
WASTE = {"cpu": 96}
WASTE_ON_ACCELERATORS = 8192
FULL = 256  # tokens of equal-length sequences that are worth a group on the CPU


def dropout(x: Tensor, p: float) -> Tensor:
    """`F.dropout`, but on the CPU one random draw serves four elements, which is several times faster."""
    if p == 0 or x.device.type != "cpu":
        return F.dropout(x, p)
    generator = np.random.SFC64(int(torch.randint(2**62, ())))
    keep = generator.random_raw((x.numel() + 3) // 4).view(np.uint16)[: x.numel()] >= round(p * 2**16)
    return (x * torch.from_numpy(keep.view(np.uint8)).view(x.shape).to(x.dtype)).mul_(1 / (1 - p))


@dataclass
class Group:
    count: int
    length: int
    bias: Tensor | None  # [count, 1, 1, length]: minus infinity at padding, if there is any


class Layout:
    """Sequences of similar length form groups, and only attention sees them padded, group by group."""

    def __init__(self, lengths: list[int], device: torch.device) -> None:
        self.groups: list[Group] = []
        gathers, kept, token, slot = [], [], 0, 0
        for members in _grouped(lengths, device):
            sizes = np.array(members)[:, None]
            steps = np.arange(members[0])
            real = steps < sizes
            gathers.append((token + np.cumsum(sizes, axis=0) - sizes + np.minimum(steps, sizes - 1)).ravel())
            kept.append(slot + np.flatnonzero(real))
            token, slot = token + sum(members), slot + real.size
            bias = torch.from_numpy(np.where(real, 0, -np.inf).astype(np.float32))[:, None, None]
            self.groups.append(Group(len(members), members[0], None if real.all() else upload(bias, device)))
        self.padded = slot > token
        self.gather = upload(torch.from_numpy(np.concatenate(gathers)), device)
        self.kept = upload(torch.from_numpy(np.concatenate(kept)), device)

    def _split(self, x: Tensor, heads: int) -> list[Tensor]:
        """[T, H] to [count, heads, length, H / heads] for each group."""
        parts = (x.index_select(0, self.gather) if self.padded else x).split(
            [group.count * group.length for group in self.groups]
        )
        return [
            part.view(group.count, group.length, heads, -1).transpose(1, 2)
            for part, group in zip(parts, self.groups, strict=True)
        ]

    def attend(self, q: Tensor, k: Tensor, v: Tensor, heads: int, p: float, one_query: bool) -> Tensor:
        """`k` and `v` are [T, H]. `q` and the result are [T, H], or [B, H] with `one_query`."""
        if one_query:
            parts = q.split([group.count for group in self.groups])
            queries = [part.view(len(part), heads, 1, -1) for part in parts]
        else:
            queries = self._split(q, heads)
        groups = zip(self.groups, queries, self._split(k, heads), self._split(v, heads), strict=True)
        outputs = [
            _attention(query, key, value, group.bias, p).transpose(1, 2).reshape(-1, q.shape[1])
            for group, query, key, value in groups
        ]
        joined = torch.cat(outputs) if len(outputs) > 1 else outputs[0]
        return joined.index_select(0, self.kept) if self.padded and not one_query else joined


def _attention(q: Tensor, k: Tensor, v: Tensor, bias: Tensor | None, p: float) -> Tensor:
    bias = None if bias is None else bias.to(q.dtype)
    # The CPU's fused kernel has no dropout, and in bf16 without AMX it is half as fast as two plain products.
    if q.device.type != "cpu" or (p == 0 and (q.dtype == torch.float32 or torch.cpu._is_amx_tile_supported())):
        return F.scaled_dot_product_attention(q, k, v, bias, p)
    scores = (q * q.shape[-1] ** -0.5) @ k.transpose(2, 3)
    return dropout((scores if bias is None else scores.add_(bias)).softmax(dim=-1), p) @ v


def _grouped(lengths: list[int], device: torch.device) -> list[list[int]]:
    """Cut lengths, which descend, into runs."""
    allowed = WASTE.get(device.type, WASTE_ON_ACCELERATORS)
    groups, waste = [[lengths[0]]], 0
    for length in lengths[1:]:
        group = groups[-1]
        gap = group[0] - length
        full = device.type == "cpu" and waste == 0 and len(group) * group[0] >= FULL
        if gap and (full or waste + gap > allowed):
            groups.append([length])
            waste = 0
        else:
            group.append(length)
            waste += gap
    return groups
