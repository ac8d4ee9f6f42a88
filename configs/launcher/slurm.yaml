# A Slurm job, or for a sweep a job array.
launcher: {kind: slurm}
