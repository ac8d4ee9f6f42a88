data:
  name: demo
  module: numeracy.datamodules.text.Demo
