# Sakamoto and Aizawa, Table 7: each prediction's five nearest passages, in predictions.jsonl.
defaults: {task: mnp, data: headline}
