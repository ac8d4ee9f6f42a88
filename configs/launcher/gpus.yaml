# A sweep's jobs side by side, each on trainer.devices of this machine's GPUs.
launcher: {kind: gpus}
