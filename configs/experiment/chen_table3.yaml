# Chen et al., Table 3 and Figures 1 to 4: comparing numbers, by model and notation.
defaults: {task: cnd}
sweep:
  model: [bert, roberta, linkbert, finbert]
  notation: [original, digit, scientific]
