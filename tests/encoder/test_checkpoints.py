"""Checkpoints in the older layouts that the Hub still serves."""

import shutil
from unittest.mock import Mock

import sentencepiece
import torch
import transformers
from safetensors.torch import load_file

from numeracy.encoder.source import ModelSource
from tests.conftest import DEMO, metrics_of


def test_a_bin_checkpoint_from_the_hub_starts_no_conversion(models, tmp_path, monkeypatch):
    folder, thread = shutil.copytree(models["bert"], tmp_path / "old"), Mock()
    torch.save(load_file(folder / "model.safetensors"), folder / "pytorch_model.bin")
    (folder / "model.safetensors").unlink()

    def from_the_hub(_, name, **__):
        return str(folder / name) if (folder / name).exists() else None

    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)  # nothing is asked of the real one
    stand_ins = {"cached_file": from_the_hub, "has_file": lambda *_, **__: False, "is_offline_mode": lambda: False}
    for name, stand_in in (stand_ins | {"Thread": thread}).items():
        monkeypatch.setattr(transformers.modeling_utils, name, stand_in)
    monkeypatch.setenv("DISABLE_SAFETENSORS_CONVERSION", "")
    monkeypatch.delenv("DISABLE_SAFETENSORS_CONVERSION")
    config = ModelSource(folder).load(transformers.AutoConfig)
    ModelSource("me/old").load(transformers.BertForMaskedLM, config=config)
    assert not thread.called
    monkeypatch.delenv("DISABLE_SAFETENSORS_CONVERSION")
    transformers.BertForMaskedLM.from_pretrained("me/old", config=config)
    assert thread.called, "transformers alone starts one"


def test_a_deberta_with_only_a_sentencepiece_model_trains(cli, cnd_args, here):
    specials = {"pad_id": 0, "bos_id": 1, "eos_id": 2, "unk_id": 3, "user_defined_symbols": "[MASK]"}
    specials |= {"pad_piece": "[PAD]", "bos_piece": "[CLS]", "eos_piece": "[SEP]", "unk_piece": "[UNK]"}
    size = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 16}
    config = transformers.DebertaV2Config(vocab_size=320, pooler_hidden_size=16, relative_attention=True, **size)
    transformers.DebertaV2Model(config).save_pretrained("deberta")
    sentencepiece.SentencePieceTrainer.train(input=DEMO, model_prefix="deberta/spm", vocab_size=300, **specials)
    cli("train", *cnd_args, "model.name=deberta", "trainer.max_steps=2", "run_dir=r").ok()
    assert metrics_of("r")["test/t1/count"] == 61
    assert "[UNK]" not in ModelSource("r/model").tokenizer.tokenize("15 is larger than 12")
