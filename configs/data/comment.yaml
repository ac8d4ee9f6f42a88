data:
  name: comment
  module: numeracy.datamodules.numeracy600k.Comments
