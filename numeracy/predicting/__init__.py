"""Using a finished run on new text."""
