# Minutes on a laptop: the two-layer BERT, at the higher learning rate that it needs.
defaults: {model: tiny}
optim: {lr: 5.0e-4}
tasks:
  # Chosen on validation data. With dropout and batches of 64, this model stalled at 87%.
  cnd:
    notation: digit
    model: {dropout: 0}
    data: {batch_size: 128}
    optim: {lr: 7.0e-4, warmup: 0.2}
