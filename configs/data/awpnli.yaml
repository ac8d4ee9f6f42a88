data:
  name: awpnli
  module: numeracy.datamodules.equate.AwpNli
  folds: 10
