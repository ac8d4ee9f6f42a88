"""From a config to a job under way."""
