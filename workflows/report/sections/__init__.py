"""Pools of runs as tables and curves, in no format yet."""
