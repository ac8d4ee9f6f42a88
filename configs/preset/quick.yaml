# Minutes on a laptop: the two-layer BERT, at the higher learning rate that it needs.
defaults: {model: tiny}
optim: {lr: 5.0e-4}
tasks:
  cnd:
    notation: digit
    data: {batch_size: 64}
