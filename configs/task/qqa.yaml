task: qqa
defaults: {model: bert, data: qqa}
