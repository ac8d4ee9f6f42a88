data:
  name: text
  module: numeracy.datamodules.text.Text
