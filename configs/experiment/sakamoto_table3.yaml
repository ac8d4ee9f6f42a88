# Sakamoto and Aizawa, Table 3: context ranges, on Numeracy-600K's titles.
defaults: {task: mnp, data: headline}
knn:
  compare_windows: [around1, around2, around5, around_all, after1, after2, after5, after_all]
