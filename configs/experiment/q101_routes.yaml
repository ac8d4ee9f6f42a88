# QNLI and QQA by the model alone: an NLI model, fine-tuned, with and without arithmetic and a number embedding.
# It scores the validation data. AWP-NLI is folded by premise.
defaults: {model: nli}
split: val
optim: {lr: 3.0e-5}
data: {batch_size: 16}
arithmetic: {size: 30000}
sweep:
  - {task: qnli, data: [rte_quant, newsnli, redditnli], data.folds: 5, pretrain: &before [none, arithmetic], model.number_embedding: &embeddings [none, significand]}
  - {task: qnli, data: awpnli, data.folds: 5, data.keep_together: premise, pretrain: *before, model.number_embedding: *embeddings}
  - {task: qnli, data: stress, pretrain: *before, model.number_embedding: *embeddings}
  - {task: qqa, data: qqa, pretrain: *before, model.number_embedding: *embeddings}
