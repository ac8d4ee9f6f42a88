# Sakamoto and Aizawa, Table 5: pretrained and fine-tuned BERT, on sentences of ACL papers.
defaults: {task: mnp, data: acl}
sweep:
  command: [evaluate, train]
