data:
  name: drop
  module: numeracy.datamodules.drop.Drop
