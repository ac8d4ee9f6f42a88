"""The fast path for the BERT and RoBERTa families: transformers' own weights, run without padding."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint

from numeracy.encoder.attention import Layout, dropout
from numeracy.encoder.plain import Encoder
from numeracy.encoder.stock import change_to, layout_of
from numeracy.encoder.tokens import Batch
from numeracy.system.terminal import note

FAMILIES = ("bert", "roberta", "xlm-roberta", "camembert")


def can_pack(model: Any) -> bool:
    config = model.config
    return (
        type(model).__module__.startswith("transformers.models.")
        and config.model_type in FAMILIES
        and config.hidden_act == "gelu"
        and not getattr(config, "is_decoder", False)
    )


class PackedEncoder(Encoder):
    """Also computes the last layer that is needed only where it is read, and heads only for what is asked."""

    def __init__(self, model: Any) -> None:
        super().__init__(model)
        self.is_bert = model.config.model_type == "bert"
        self._prepared: dict[nn.Linear, tuple[tuple, Tensor, Tensor]] = {}
        self._layout, self._said = layout_of(model), False

    def steps_aside(self) -> bool:
        """It reads the weights past the layers' own code, so it cannot run a model that has been changed."""
        if (change := change_to(self.model, self._layout)) and not self._said:
            note(f"The model has {change}, so transformers runs it, and not the fast path.")
            self._said = True
        return bool(change)

    def train(self, mode: bool = True) -> "PackedEncoder":
        self._prepared.clear()
        return super().train(mode)

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_prepared": {}}  # oneDNN's tensors cannot be copied or pickled

    def classify(self, batch: Batch) -> Tensor:
        if self.steps_aside():
            return super().classify(batch)
        first = self._at_mask(batch, self.depth)[:, None]
        with torch.autocast(first.device.type, enabled=False):
            if self.is_bert:
                first = self.model.dropout(self.model.bert.pooler(first))
            return self.model.classifier(first)

    def fill_mask(
        self, batch: Batch, token_ids: Tensor | None = None, layer: int | None = None
    ) -> tuple[Tensor, Tensor | None]:
        if self.steps_aside():
            return super().fill_mask(batch, token_ids, layer)
        layout = Layout(batch.lengths, batch.ids.device)
        shared = self.depth - 1 if layer is None else layer
        tied = self.model.get_output_embeddings().weight is self.model.get_input_embeddings().weight
        states = self._run(self._embed(batch, tied), layout, range(shared))
        x = self._finish(states, layout, range(shared, self.depth), batch.read)
        with torch.autocast(x.device.type, enabled=False):
            if self.is_bert:
                head = self.model.cls.predictions
                x = head.transform(x)
            else:
                head = self.model.lm_head
                x = head.layer_norm(F.gelu(head.dense(x)))
            weight, bias = head.decoder.weight, head.decoder.bias
            logits = F.linear(x, weight, bias) if token_ids is None else F.linear(x, weight[token_ids], bias[token_ids])
        return logits, None if layer is None else states

    def states(self, batch: Batch, layer: int) -> Tensor:
        if self.steps_aside():
            return super().states(batch, layer)
        return self._run(self._embed(batch), Layout(batch.lengths, batch.ids.device), range(layer))

    def at_mask(self, batch: Batch, layer: int) -> Tensor:
        return super().at_mask(batch, layer) if self.steps_aside() else self._at_mask(batch, layer)

    def _at_mask(self, batch: Batch, layer: int) -> Tensor:
        return self._finish(self._embed(batch), Layout(batch.lengths, batch.ids.device), range(layer), batch.read)

    def _embed(self, batch: Batch, tied: bool = False) -> Tensor:
        tables = self.model.base_model.embeddings
        # RoBERTa counts positions from just after its padding id.
        positions = batch.positions if self.is_bert else batch.positions + tables.padding_idx + 1
        # A sparse gradient is cheaper to add to the dense one that a tied LM head has made already.
        words = tables.word_embeddings
        sparse = tied and batch.ids.device.type == "cpu"
        x = F.embedding(batch.ids, words.weight, words.padding_idx, sparse=sparse) + tables.token_type_embeddings(
            batch.types
        )
        return self._drop(tables.LayerNorm(x + tables.position_embeddings(positions)), tables.dropout)

    def _finish(self, x: Tensor, layout: Layout, layers: range, read: Tensor) -> Tensor:
        """[T, H] to [B, H]."""
        return self._run(self._run(x, layout, layers[:-1]), layout, layers[-1:], read) if layers else x[read]

    def _run(self, x: Tensor, layout: Layout, layers: range, read: Tensor | None = None) -> Tensor:
        for index in layers:
            layer = self.model.base_model.encoder.layer[index]
            if self.training and self.recomputes:
                x = checkpoint(self._layer, layer, x, layout, read, use_reentrant=False)
            else:
                x = self._layer(layer, x, layout, read)
        return x

    def _layer(self, layer: Any, x: Tensor, layout: Layout, read: Tensor | None) -> Tensor:
        """The residual stream `x` stays in fp32; products take the autocast type."""
        device = x.device.type
        dtype = torch.get_autocast_dtype(device) if torch.is_autocast_enabled(device) else x.dtype
        attention, mixed, output = layer.attention.self, layer.attention.output, layer.output
        low = x.to(dtype)
        k, v = self._linear(attention.key, low), self._linear(attention.value, low)
        if read is not None:
            x, low = x[read], low[read]
        p = attention.dropout.p if self.training else 0.0
        heads = self.model.config.num_attention_heads
        context = layout.attend(self._linear(attention.query, low), k, v, heads, p, one_query=read is not None)
        x = mixed.LayerNorm(x + self._drop(self._linear(mixed.dense, context), mixed.dropout))
        wide = self._linear(layer.intermediate.dense, x.to(dtype), gelu=True)
        return output.LayerNorm(x + self._drop(self._linear(output.dense, wide), output.dropout))

    def _drop(self, x: Tensor, module: nn.Dropout) -> Tensor:
        return dropout(x, module.p) if self.training else x

    def _linear(self, linear: nn.Linear, x: Tensor, gelu: bool = False) -> Tensor:
        if self.training or torch.is_grad_enabled():
            y = linear(x)
        else:
            weight, bias = self._prepare(linear, x.dtype)
            if weight.is_mkldnn:
                return torch.ops.mkldnn._linear_pointwise(x, weight, bias, "gelu" if gelu else "none", [], "none")
            y = F.linear(x, weight, bias)
        return F.gelu(y) if gelu else y

    def _prepare(self, linear: nn.Linear, dtype: torch.dtype) -> tuple[Tensor, Tensor]:
        """Cast the weights, and on the CPU lay them out for oneDNN, once for all batches."""
        weight, bias = linear.weight, linear.bias
        stamp = (
            dtype,
            weight.data_ptr(),
            *(0 if part.is_inference() else part._version for part in (weight, bias)),
        )
        if linear not in self._prepared or self._prepared[linear][0] != stamp:
            laid_out = weight.detach().to(dtype)
            if weight.device.type == "cpu" and _onednn_multiplies(dtype):
                laid_out = torch.ops.mkldnn._reorder_linear_weight(laid_out, 1024)
            self._prepared[linear] = (stamp, laid_out, bias.detach().to(dtype))
        return self._prepared[linear][1:]


def _onednn_multiplies(dtype: torch.dtype) -> bool:
    if not torch.backends.mkldnn.is_available() or not torch.backends.cpu.get_cpu_capability().startswith("AVX"):
        return False
    return dtype == torch.float32 or (dtype == torch.bfloat16 and torch.ops.mkldnn._is_mkldnn_bf16_supported())
