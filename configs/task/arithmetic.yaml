task: arithmetic
defaults: {model: bert, data: arithmetic}
