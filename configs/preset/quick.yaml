# Minutes on a laptop: the two-layer BERT, with settings that suit it.
defaults: {model: tiny}
optim: {lr: 5.0e-4}
tasks:
  # Chosen on validation data. At higher rates this model often stalls between 80 and 90%.
  cnd:
    notation: digit
    model: {dropout: 0}
    optim: {lr: 1.0e-4}
    trainer: {max_epochs: 4}
