# Sakamoto and Aizawa, Table 6: known and out-of-vocabulary numerals, on Numeracy-600K's titles.
defaults: {task: mnp, data: headline}
