# CND with each numeral encoded without sight of the other, and trained on 0 to 199,999.
# Chosen on validation data, with cnd.beyond for an unfamiliar range. docs/representations.md has its scores.
tasks:
  cnd:
    defaults: {model: tiny}
    model: {number_embedding: significand, dropout: 0, freeze_embeddings: true}
    data: {batch_size: 64}
    optim: {lr: 4.0e-4}
    trainer: {max_epochs: 1}
    cnd: {mix: near, easy: 0.3, train: 250000, beyond: 5000, trace_points: 0}
