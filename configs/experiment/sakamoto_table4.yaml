# Sakamoto and Aizawa, Table 4: pretrained and fine-tuned BERT, on Numeracy-600K's titles.
defaults: {task: mnp, data: headline}
sweep:
  command: [evaluate, train]
