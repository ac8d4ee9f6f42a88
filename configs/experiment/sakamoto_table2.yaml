# Sakamoto and Aizawa, Table 2: statistics of the four corpora. Tables 1 and 2 are printed together.
defaults: {task: mnp}
sweep:
  command: data
  data: [headline, acl, finnum, drop]
