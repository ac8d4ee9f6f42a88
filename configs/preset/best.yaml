# What did best on validation data, within what two CPU cores can train. docs/best.md has the ablations.
tasks:
  mnp:
    defaults: {model: roberta}
    mnp: {finetune_share: 0}
    knn: {fusion: true, tolerance: 10}
  # Extra data (general NLI) and computed features: not comparable with plain fine-tuning.
  qnli: &relations
    defaults: {model: nli}
    model: {frozen: true, relations: true}
  qqa: *relations
