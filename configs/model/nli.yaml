# Trained on SNLI and MultiNLI, which share no pair with Quantitative 101.
model:
  label: nli
  name: cross-encoder/nli-MiniLM2-L6-H768
