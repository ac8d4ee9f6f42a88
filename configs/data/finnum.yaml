data:
  name: finnum
  module: numeracy.datamodules.finnum.FinNum
