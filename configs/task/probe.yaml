task: probe
defaults: {model: bert, data: numersense}
