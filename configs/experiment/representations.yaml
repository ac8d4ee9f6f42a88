# Each notation, number embedding, head and loss against the plain model, with three seeds. It takes any model.
# MiniLM has no masked-LM head, so its plain MNP runs train a new one.
defaults: {model: minilm}
optim: {lr: 1.0e-4}
cnd: {train: 24000, t1: 2000, t2: 4000, hard: 500, trace_points: 0}
arithmetic: {size: 10000}
tasks:
  cnd:
    trainer: {max_epochs: 1}
  mnp:
    data: {limit: 2000, batch_size: 16}
    trainer: {max_epochs: 1}
sweep:
  - {task: cnd, seed: &seeds [0, 1, 2], notation: &notations [original, digit, scientific, numerologic, right_to_left, 10e]}
  - {task: cnd, seed: *seeds, model.number_embedding: &embeddings [xval, fone, bits, exponent, significand]}
  - {task: mnp, seed: *seeds, notation: *notations}
  - {task: mnp, seed: *seeds, model.number_embedding: *embeddings}
  - {task: mnp, seed: *seeds, mnp.head: [digits, dexp]}
  - {task: mnp, seed: *seeds, mnp.head: [vocabulary, digits], mnp.loss: ntl}
  - {task: mnp, seed: *seeds, pretrain: cnd, notation: [original, digit, scientific]}
  - {task: mnp, seed: *seeds, pretrain: arithmetic}
