task: qnli
defaults: {model: bert, data: newsnli}
