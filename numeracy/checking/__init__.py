"""Documents, their numerals in their place, and the detectors that find the wrong ones."""
