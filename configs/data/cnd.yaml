data:
  name: cnd
  module: numeracy.datamodules.cnd.ComparingNumbers
