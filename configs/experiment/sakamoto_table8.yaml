# Sakamoto and Aizawa, Table 8: datastores of other domains, each encoded by the model under test.
defaults: {task: mnp}
knn:
  compare_corpora: [headline, acl, drop]
sweep:
  data: [headline, acl]
