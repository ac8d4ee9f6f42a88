# Sakamoto and Aizawa, Table 11: pretrained and fine-tuned BERT, on DROP.
defaults: {task: mnp, data: drop}
sweep:
  command: [evaluate, train]
