"""Published datasets, downloaded once to the cache. `docs/files.md` describes the cache."""

from numeracy.downloads.cache import fetch, folder_of, is_present
from numeracy.downloads.sources import Source

__all__ = ["Source", "fetch", "folder_of", "is_present"]
