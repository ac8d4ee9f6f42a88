"""What a run shows: its summary, findings, and W&B."""
