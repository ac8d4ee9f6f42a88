"""The typed schema, its YAML groups and the command-line loader."""
