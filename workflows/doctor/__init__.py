"""`numeracy doctor`: whether this machine, or this job, runs everything rightly."""
