task: mnp
defaults: {model: bert, data: finnum}
