# Sakamoto and Aizawa, Table 9: context ranges, on sentences of ACL papers.
defaults: {task: mnp, data: acl}
knn:
  compare_windows: [around1, around2, around5, around_all, after1, after2, after5, after_all]
