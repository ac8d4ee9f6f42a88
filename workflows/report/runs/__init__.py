"""Run folders: read, checked and pooled over seeds."""
