"""A run's processes: where they come from, and how they end."""
