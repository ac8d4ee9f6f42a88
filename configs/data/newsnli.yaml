data:
  name: newsnli
  module: numeracy.datamodules.equate.NewsNli
  folds: 10
