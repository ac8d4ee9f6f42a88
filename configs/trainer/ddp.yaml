# Every GPU of this machine.
trainer: {accelerator: gpu, devices: -1}
