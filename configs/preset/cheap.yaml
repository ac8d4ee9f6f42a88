# The cheap variant of any recipe: seconds a job, to see that it runs. Its scores mean nothing.
defaults: {model: tiny}
data: {limit: 48, max_length: 64}
trainer: {max_steps: 4}
cnd: {train: 240, t1: 48, t2: 48, trace_points: 2}
tasks:
  qnli:
    data: {folds: 2}
