# Sakamoto and Aizawa, Table 12: known and out-of-vocabulary numerals, on sentences of ACL papers.
defaults: {task: mnp, data: acl}
