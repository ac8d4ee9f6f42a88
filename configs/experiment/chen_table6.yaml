# Chen et al., Table 6: FinBERT on the market comments.
defaults: {task: qp, data: comment, model: finbert}
sweep:
  - {notation: [original, digit, scientific]}
  - {notation: [digit, scientific], pretrain: cnd}
