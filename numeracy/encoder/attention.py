"""Self-attention over sequences laid end to end."""

from dataclasses import dataclass

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel

from numeracy.encoder.tokens import upload

# Padding that a group of sequences may gather before a new group, with its own kernel calls, is cheaper.
WASTE = {"cpu": 96}
WASTE_ON_ACCELERATORS = 8192
FULL = 256  # tokens of equal-length sequences that are worth a group on the CPU
# Not cuDNN's, which an H100 would prefer: it plans anew for each shape, and nearly every batch has a new one.
KERNELS = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]
ALIGNMENT = 16  # of the rows of a bias, without which a GPU's kernel pads it again in every layer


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
            self.groups.append(Group(len(members), members[0], None if real.all() else _bias(sizes, device)))
        self.padded = slot > token
        self.gather, self.kept = upload(torch.from_numpy(np.concatenate(gathers + kept)), device).split([slot, token])

    def _split(self, x: Tensor, *shape: int) -> list[Tensor]:
        """[T, ...] to [count, length, *shape] for each group."""
        x = x.index_select(0, self.gather) if self.padded else x
        parts = x.split([group.count * group.length for group in self.groups])
        return [part.view(group.count, group.length, *shape) for part, group in zip(parts, self.groups, strict=True)]

    def _join(self, outputs: list[Tensor], unpad: bool) -> Tensor:
        """[count, heads, length, H / heads] for each group to [T, H]."""
        rows = [output.transpose(1, 2).reshape(-1, output.shape[1] * output.shape[3]) for output in outputs]
        joined = torch.cat(rows) if rows[1:] else rows[0]
        return joined.index_select(0, self.kept) if self.padded and unpad else joined

    def attend(self, q: Tensor, k: Tensor, v: Tensor, heads: int, p: float, one_query: bool) -> Tensor:
        """On a CPU. `k` and `v` are [T, H]. `q` and the result are [T, H], or [B, H] with `one_query`."""
        if one_query:
            queries = [part.view(len(part), 1, heads, -1) for part in q.split([group.count for group in self.groups])]
        else:
            queries = self._split(q, heads, -1)
        groups = zip(self.groups, queries, self._split(k, heads, -1), self._split(v, heads, -1), strict=True)
        outputs = [
            _on_cpu(query.transpose(1, 2), key.transpose(1, 2), value.transpose(1, 2), group.bias, p)
            for group, query, key, value in groups
        ]
        return self._join(outputs, unpad=not one_query)

    def attend_jointly(self, qkv: Tensor, heads: int, p: float) -> Tensor:
        """On an accelerator: [T, 3 H] to [T, H]."""
        outputs = []
        with sdpa_kernel(KERNELS):
            for group, part in zip(self.groups, self._split(qkv, 3, heads, -1), strict=True):
                q, k, v = (each.transpose(1, 2) for each in part.unbind(2))
                bias = None if group.bias is None else group.bias.to(q.dtype)
                outputs.append(F.scaled_dot_product_attention(q, k, v, bias, p))
        return self._join(outputs, unpad=True)


def product_dtype(device: torch.device) -> torch.dtype | None:
    """The type in which autocast multiplies, if it is on."""
    return torch.get_autocast_dtype(device.type) if torch.is_autocast_enabled(device.type) else None


def _bias(sizes: np.ndarray, device: torch.device) -> Tensor:
    length = int(sizes[0, 0])
    real = np.arange(-(-length // ALIGNMENT) * ALIGNMENT) < sizes
    bias = torch.from_numpy(np.where(real, 0, -np.inf)).to(product_dtype(device) or torch.float32)
    return upload(bias, device)[:, None, None, :length]


def _on_cpu(q: Tensor, k: Tensor, v: Tensor, bias: Tensor | None, p: float) -> Tensor:
    bias = None if bias is None else bias.to(q.dtype)
    # The CPU's fused kernel has no dropout, and in bf16 without AMX it is half as fast as two plain products.
    if p == 0 and (q.dtype == torch.float32 or torch.cpu._is_amx_tile_supported()):
        return F.scaled_dot_product_attention(q, k, v, bias)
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
