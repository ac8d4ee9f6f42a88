data:
  name: rte_quant
  module: numeracy.datamodules.equate.RteQuant
  folds: 10
