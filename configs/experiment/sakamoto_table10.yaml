# Sakamoto and Aizawa, Table 10: pretrained and fine-tuned BERT, on FinNum.
defaults: {task: mnp, data: finnum}
sweep:
  command: [evaluate, train]
