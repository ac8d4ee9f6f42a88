trainer: {accelerator: cpu}
