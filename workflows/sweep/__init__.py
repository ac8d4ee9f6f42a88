"""Many jobs from one command: planned, then run here or on Slurm."""
