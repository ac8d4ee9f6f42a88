data:
  name: headline
  module: numeracy.datamodules.numeracy600k.Headlines
