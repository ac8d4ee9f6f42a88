task: qp
defaults: {model: bert, data: headline}
