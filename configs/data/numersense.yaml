data:
  name: numersense
  module: numeracy.datamodules.numersense.NumerSense
