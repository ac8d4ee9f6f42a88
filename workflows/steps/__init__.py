"""The steps of a run, which `run.py` puts in order."""
