task: cnd
defaults: {model: bert, data: cnd}
