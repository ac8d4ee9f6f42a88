"""Digit by digit (Spithourakis and Riedel 2018): a small recurrent decoder spells the numeral."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from numeracy.encoder.heads.base import NumberHead
from numeracy.encoder.tokens import upload

SYMBOLS, LONGEST, HIDDEN = "0123456789.-", 64, 64
END = len(SYMBOLS)
AT_ONCE = 32  # examples, each with a state for every prefix of a value


class Prefixes:
    """Numerals as a tree, so that each prefix is computed once. Level n holds those of n symbols."""

    def __init__(self, numerals: Sequence[str]) -> None:
        numerals = [numeral[:LONGEST] for numeral in numerals]
        self.levels, above, index = [], {"": 0}, {"": 0}
        for length in range(1, max(map(len, numerals)) + 1):
            level = sorted({numeral[:length] for numeral in numerals if len(numeral) >= length})
            self.levels.append(torch.tensor([(above[p[:-1]], SYMBOLS.index(p[-1])) for p in level]).T.contiguous())
            above = {prefix: at for at, prefix in enumerate(level)}
            index |= {prefix: len(index) + at for prefix, at in above.items()}
        self.ends = torch.tensor([index[numeral] for numeral in numerals])


class Digits(NumberHead):
    def __init__(self, width: int, values: Sequence[str]) -> None:
        super().__init__(width, values)
        self.start, self.next = nn.Linear(width, HIDDEN), nn.Linear(HIDDEN, END + 1)
        self.symbols, self.cell = nn.Embedding(END, 16), nn.GRUCell(16, HIDDEN)
        self._listed = Prefixes(values)

    @classmethod
    def clips(cls, numeral: str) -> bool:
        return len(numeral) > LONGEST

    def losses(self, states: Tensor, numerals: Sequence[str]) -> Tensor:
        chunks = (slice(start, start + AT_ONCE) for start in range(0, len(states), AT_ONCE))
        return -torch.cat([self._spelt(states[some], Prefixes(numerals[some])).diagonal() for some in chunks])

    def forward(self, states: Tensor) -> Tensor:
        return torch.cat([self._spelt(some, self._listed) for some in states.split(AT_ONCE)])

    def _spelt(self, states: Tensor, prefixes: Prefixes) -> Tensor:
        hidden, total = self.start(states).tanh()[:, None], states.new_zeros(len(states), 1)  # [B, prefixes, …]
        logs = self.next(hidden).log_softmax(dim=2)
        ended = [logs[..., END]]
        for level in prefixes.levels:
            parents, symbols = upload(level, states.device)
            total = total[:, parents] + logs[:, parents, symbols]
            read = self.symbols(symbols).repeat(len(states), 1)
            hidden = self.cell(read, hidden[:, parents].flatten(0, 1)).view(len(states), -1, HIDDEN)
            logs = self.next(hidden).log_softmax(dim=2)
            ended.append(total + logs[..., END])
        return torch.cat(ended, dim=1)[:, upload(prefixes.ends, states.device)]
