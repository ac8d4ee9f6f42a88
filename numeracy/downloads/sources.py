"""Where a dataset is published, and which files that comes to."""

import os
from dataclasses import dataclass
from fnmatch import fnmatchcase
from urllib.parse import quote, unquote, urlsplit

from numeracy.downloads.archives import is_archive
from numeracy.downloads.transfer import TIMEOUT, Remote, Unavailable


@dataclass(frozen=True)
class Source:
    name: str  # its folder in the cache
    licence: str
    urls: tuple[str, ...] = ()
    hub_dataset: str = ""
    hub_patterns: tuple[str, ...] = ()  # globs for a file's path or name; archives are always taken
    manual: str = ""  # how to get data that is not distributed; no download is tried

    @property
    def addresses(self) -> list[str]:
        """Where a person can get the files."""
        return [*self.urls, *([f"{_hub()}/datasets/{self.hub_dataset}"] if self.hub_dataset else [])]


def remote_files(source: Source) -> list[Remote]:
    if os.environ.get("HF_HUB_OFFLINE", "").upper() in ("1", "ON", "YES", "TRUE"):
        raise Unavailable("HF_HUB_OFFLINE is set")
    files = [_plain_file(source, url) for url in source.urls]
    return files + _hub_files(source) if source.hub_dataset else files


def _plain_file(source: Source, url: str) -> Remote:
    name = unquote(urlsplit(url).path.rpartition("/")[2])
    if mirror := os.environ.get("NUMERACY_MIRROR"):
        url = f"{mirror.rstrip('/')}/{quote(source.name)}/{quote(name)}"
    return Remote(name, url)


def _hub() -> str:
    return (os.environ.get("HF_ENDPOINT") or "https://huggingface.co").rstrip("/")


def _hub_files(source: Source) -> list[Remote]:
    from huggingface_hub import HfApi, hf_hub_url  # slow to import
    from huggingface_hub.utils import build_hf_headers

    repo = source.hub_dataset
    try:
        listing = HfApi(endpoint=_hub()).dataset_info(repo, files_metadata=True, timeout=TIMEOUT)
    except Exception as error:  # the hub's HTTP library, and so its errors, differ between releases
        cause = str(error).partition("\n")[0] or type(error).__name__
        raise Unavailable(f"{_hub()} did not list {repo} ({cause})") from error
    return [
        Remote(
            file.rfilename,
            hf_hub_url(repo, file.rfilename, repo_type="dataset", revision=listing.sha, endpoint=_hub()),
            sha256=file.lfs.sha256 if file.lfs else "",
            headers=build_hf_headers(),
        )
        for file in listing.siblings or []
        if _is_wanted(file.rfilename, source.hub_patterns)
    ]


def _is_wanted(path: str, patterns: tuple[str, ...]) -> bool:
    spellings = (path.lower(), path.lower().rpartition("/")[2])
    return is_archive(path) or any(fnmatchcase(name, glob.lower()) for name in spellings for glob in patterns)
