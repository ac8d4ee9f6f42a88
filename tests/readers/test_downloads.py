"""Downloads, from a server of the tests' own on loopback."""

import hashlib
import io
import json
import os
import random
import subprocess
import sys
import tarfile
import threading
import zipfile
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from numeracy.downloads import Source, cache, fetch, folder_of, is_present, transfer
from numeracy.errors import UserError
from numeracy.readers import limits

DATA = random.Random(0).randbytes(300_000)
NEEDED = r".*\.json"


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        server, path = self.server, self.path.partition("?")[0]
        server.asked.append((path, self.headers["Range"]))
        if path not in server.files:
            return self.send_error(404)
        body = server.files[path]
        tag = f'"{hashlib.sha256(body).hexdigest()}"'
        start = 0
        if self.headers["Range"] and server.ranges and (self.headers["If-Range"] == tag or server.careless):
            start = int(self.headers["Range"].removeprefix("bytes=").rstrip("-"))
        self.send_response(206 if start else 200)
        if start:
            self.send_header("Content-Range", f"bytes {start}-{len(body) - 1}/{len(body)}")
        self.send_header("Content-Length", str(len(body) - start))
        self.send_header("ETag", tag)
        self.end_headers()
        self.wfile.write(body[start : server.cut])
        server.hang()

    def log_message(self, *_):
        pass


@pytest.fixture(autouse=True)
def server(tmp_path, monkeypatch):
    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    server.files, server.asked, server.cut, server.hang = {}, [], None, lambda: None
    server.ranges, server.careless = True, False
    server.url = f"http://127.0.0.1:{server.server_port}"
    monkeypatch.setenv("NUMERACY_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("HF_ENDPOINT", server.url)
    for name in ("HF_HUB_OFFLINE", "NUMERACY_MIRROR"):
        monkeypatch.delenv(name, raising=False)
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    yield server
    server.shutdown()
    server.server_close()


def serve(server, files):
    server.files = {f"/{name}": content for name, content in files.items()}
    return Source("demo", "CC0", urls=tuple(f"{server.url}/{name}" for name in files))


def zipped(files):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def tarred(name, content=b"", kind=tarfile.REGTYPE):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w:gz") as archive:
        member = tarfile.TarInfo(name)
        member.type, member.size, member.linkname = kind, len(content), ".."
        archive.addfile(member, io.BytesIO(content))
    return buffer.getvalue()


def fetch_in_a_process(source):
    code = f"from numeracy.downloads import *; fetch({source!r}, {NEEDED!r})"
    return subprocess.Popen([sys.executable, "-c", code], cwd=Path(__file__).parents[1])


def test_files_are_downloaded_once_unpacked_and_hashed(server):
    files = {"a.json": DATA, "b.zip": zipped({"in/b.json": "b"}), "c.tar.gz": tarred("./c.json", b"c")}
    source = serve(server, files)
    assert not is_present(source, NEEDED)
    folder = fetch(source, NEEDED)
    assert fetch(source, NEEDED) == folder == folder_of(source)
    assert len(server.asked) == 3
    assert [(folder / name).read_bytes() for name in ("a.json", "in/b.json", "c.json")] == [DATA, b"b", b"c"]
    record = json.loads((folder / ".download.json").read_text())
    assert (record["format"], record["files"]["a.json"]["sha256"]) == (1, hashlib.sha256(DATA).hexdigest())


def test_a_download_without_the_wanted_file_is_not_repeated(server):
    source = serve(server, {"a.csv": b"a"})
    for _ in range(2):
        with pytest.raises(UserError, match=r"lacks the wanted files; it has a\.csv"):
            fetch(source, NEEDED)
    assert len(server.asked) == 1


@pytest.mark.parametrize("name", ["mine.json", "mine.zip"])
def test_the_users_own_copy_needs_no_network(server, name):
    source = serve(server, {"a.json": DATA})
    folder_of(source).mkdir(parents=True)
    (folder_of(source) / name).write_bytes(zipped({"mine.json": "[]"}) if "zip" in name else b"[]")
    assert (fetch(source, NEEDED) / "mine.json").read_text() == "[]"
    assert not server.asked


def test_a_change_is_noticed_and_only_a_touched_file_is_hashed_again(server, monkeypatch):
    source = serve(server, {"a.json": b"[1]", "b.json": b"[2]"})
    folder = fetch(source, NEEDED)
    hashed, real = [], cache.sha256_of
    monkeypatch.setattr(cache, "sha256_of", lambda path: hashed.append(path.name) or real(path))
    os.utime(folder / "a.json", (1, 1))
    for _ in range(2):
        fetch(source, NEEDED)
    assert hashed == ["a.json"]
    (folder / "a.json").write_bytes(b"[3]")
    with pytest.raises(UserError, match=r"a\.json has been changed"):
        fetch(source, NEEDED)
    (folder / "a.json").unlink()
    with pytest.raises(UserError, match=r"a\.json has been removed"):
        fetch(source, NEEDED)
    assert (fetch(source, r"a\.json") / "a.json").read_bytes() == b"[1]"


@pytest.mark.parametrize(("record", "cause"), [('{"format": 2}', "Upgrade"), ('{"format": 1}', "damaged")])
def test_a_record_that_cannot_be_read_is_refused(server, record, cause):
    source = serve(server, {"a.json": b"[1]"})
    (fetch(source, NEEDED) / ".download.json").write_text(record)
    with pytest.raises(UserError, match=cause):
        fetch(source, NEEDED)


@pytest.mark.parametrize("case", ["resumed", "no ranges", "changed", "changed and careless"])
def test_a_broken_download_goes_on_to_the_right_bytes(server, case):
    source = serve(server, {"first.json": b"[]", "a.json": DATA})
    server.cut = 150_000
    with pytest.raises(UserError, match="run again"):
        fetch(source, NEEDED)
    assert not is_present(source, NEEDED)
    server.cut, server.asked = None, []
    server.ranges, server.careless = case != "no ranges", "careless" in case
    expected = server.files["/a.json"] = DATA[::-1] if "changed" in case else DATA
    assert (fetch(source, NEEDED) / "a.json").read_bytes() == expected
    assert server.asked[0][0] == "/a.json" and server.asked[0][1].startswith("bytes=1")
    assert len(server.asked) == (2 if server.careless else 1)


def test_a_killed_process_leaves_nothing_that_looks_whole(server):
    source = serve(server, {"a.json": DATA})
    sent, killed = threading.Event(), threading.Event()
    server.cut, server.hang = 150_000, lambda: (sent.set(), killed.wait(60))
    with fetch_in_a_process(source) as process:
        sent.wait(60)
        process.kill()
    server.cut = None
    killed.set()
    assert not is_present(source, NEEDED)
    assert (fetch(source, NEEDED) / "a.json").read_bytes() == DATA


def test_a_move_cut_short_is_finished_without_the_network(server, monkeypatch):
    source = serve(server, {"a.json": b"a", "b.json": b"b"})
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(cache.Record, "mark_checked", lambda *_: 1 / 0)
        fetch(source, NEEDED)
    assert (folder_of(source) / "a.json").exists() and not is_present(source, NEEDED)
    assert (fetch(source, NEEDED) / "b.json").read_bytes() == b"b"
    assert len(server.asked) == 2


def test_processes_that_start_together_download_once(server):
    source = serve(server, {"a.zip": zipped({"a.json": DATA})})
    processes = [fetch_in_a_process(source) for _ in range(3)]
    assert [process.wait(60) for process in processes] == [0, 0, 0]
    assert server.asked == [("/a.zip", None)]
    assert (folder_of(source) / "a.json").read_bytes() == DATA


REFUSED = {
    "lfs.json": (b"version https://git-lfs.github.com/spec/v1\n", "Git LFS"),
    "page.json": (b"<!doctype html><p>Sign in", "HTML page"),
    "empty.json": (b"", "is empty"),
    "up.zip": (zipped({"a.json": "a", "../../../out.json": "x"}), "outside"),
    "backslash.zip": (zipped({"..\\out.json": "x"}), "outside"),
    "drive.zip": (zipped({"C:/out.json": "x"}), "outside"),
    "up.tar.gz": (tarred("../out.json"), "outside"),
    "link.tar.gz": (tarred("a.json", kind=tarfile.SYMTYPE), "a link"),
    "hard.tar.gz": (tarred("a.json", kind=tarfile.LNKTYPE), "a link"),
    "bomb.zip": (zipped({"a.json": "0" * 10**6}), "unpacks to over"),
    "cut.zip": (zipped({"a.json": "a"})[:-9], "truncated"),
    "cut.tar.gz": (tarred("a.json", b"a")[:-9], "truncated"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_what_is_not_safe_data_is_refused_and_not_kept(server, tmp_path, monkeypatch, name):
    monkeypatch.setattr(limits, "ALWAYS_UNPACKED", 1000)
    content, cause = REFUSED[name]
    with pytest.raises(UserError, match=cause):
        fetch(serve(server, {name: content}), NEEDED)
    assert {path.suffix for path in tmp_path.rglob("*") if path.is_file()} <= {".lock", ".version"}


def test_a_download_has_a_size_limit(server, monkeypatch):
    monkeypatch.setattr(transfer, "MAX_SIZE", 1000)
    with pytest.raises(UserError, match="larger than"):
        fetch(serve(server, {"a.json": DATA}), NEEDED)


@pytest.mark.parametrize("cause", ["HF_HUB_OFFLINE", "Rebuild it", "404", "cannot be reached"])
def test_without_a_download_the_message_says_what_to_put_where(server, monkeypatch, cause):
    source = replace(serve(server, {"a.json": DATA}), manual=cause if cause == "Rebuild it" else "")
    server.files = {}
    if cause == "HF_HUB_OFFLINE":
        monkeypatch.setenv(cause, "1")
    if cause == "cannot be reached":
        monkeypatch.setattr(Handler, "do_GET", lambda _: None)
    with pytest.raises(UserError, match=cause) as error:
        fetch(source, NEEDED)
    assert all(part in str(error.value) for part in (str(folder_of(source)), NEEDED, "data.path"))
    assert bool(server.asked) == (cause == "404")


def test_a_mirror_stands_in_for_the_address(server, monkeypatch):
    source = serve(server, {"deep/a%20b.json": b"origin"})
    server.files["/mirror/demo/a%20b.json"] = b"mirror"
    monkeypatch.setenv("NUMERACY_MIRROR", f"{server.url}/mirror/")
    assert (fetch(source, NEEDED) / "a b.json").read_bytes() == b"mirror"


@pytest.fixture
def hub(server, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", False)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_DISABLE_TELEMETRY", True)

    def publish(files, **details):
        listing = {"id": "me/set", "sha": "abc", "siblings": [{"rfilename": n, **details} for n in files]}
        server.files = {f"/datasets/me/set/resolve/abc/{name}": content for name, content in files.items()}
        server.files["/api/datasets/me/set"] = json.dumps(listing).encode()
        return Source("demo", "CC0", hub_dataset="me/set", hub_patterns=("qqa_*.json",))

    return publish


def test_a_hub_dataset_gives_its_matching_files_and_archives(hub):
    source = hub({"QQA/QQA_dev.json": b"a", "other.json": b"b", "more/all.zip": zipped({"c.json": "c"})})
    folder = fetch(source, NEEDED)
    found = {path.relative_to(folder).as_posix() for path in folder.rglob("[!.]*.json")}
    assert found == {"QQA/QQA_dev.json", "more/c.json"}


def test_a_hub_listing_is_checked(hub):
    with pytest.raises(UserError, match="SHA-256 differs"):
        fetch(hub({"qqa_a.json": b"a"}, lfs={"sha256": "0" * 64, "size": 1, "pointerSize": 1}), NEEDED)
    with pytest.raises(UserError, match="outside"):
        fetch(hub({"../qqa_a.json": b"a"}), NEEDED)
    with pytest.raises(UserError, match="did not list me/none"):
        fetch(replace(hub({}), hub_dataset="me/none"), NEEDED)


def test_a_run_without_a_path_downloads_its_dataset_once(hub, server, cli, models, published, here):
    files = {f"QQA/{path.name}": path.read_bytes() for path in published.glob("QQA/*")}
    hub(files | {"QP/huge.json": b"not wanted"})
    server.files = {path.replace("me/set", "NLPFin/Quantitative101"): body for path, body in server.files.items()}
    command = ["train", "task=qqa", f"model.name={models['bert']}", "trainer.max_steps=1"]
    cli(*command).ok()
    asked = len(server.asked)
    assert "finished already" in cli(*command).ok().err
    assert len(server.asked) == asked and "huge" not in str(server.asked)
    assert [line.split()[-1] for line in cli("data").ok().out.splitlines() if line.startswith(" qqa")] == ["here"]
