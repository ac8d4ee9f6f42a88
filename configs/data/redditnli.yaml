data:
  name: redditnli
  module: numeracy.datamodules.equate.RedditNli
  folds: 10
