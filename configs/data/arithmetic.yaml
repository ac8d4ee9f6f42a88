data:
  name: arithmetic
  module: numeracy.datamodules.arithmetic.Arithmetic
