# The QNLI and QQA columns with preset=best. AWP-NLI is folded by premise, and by row as in the paper.
defaults: {preset: best}
sweep:
  - {task: qnli, data: [rte_quant, newsnli, redditnli, stress]}
  - {task: qnli, data: awpnli, data.keep_together: [premise, none]}
  - {task: qqa, data: qqa}
