"""Comparing run folders. Nothing here imports torch.

Folders are loaded, pooled over seeds and laid out as a `document.Report`, which each format then writes.
"""
