"""Comparing run folders: `runs` reads them, `sections` lays them out, and `writers` writes that. No torch."""
