"""Keys with their numerals and passages, on disk. `docs/formats.md` describes the folder."""
