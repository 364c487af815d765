import email.utils
import hashlib
import io
import threading
import time
import zipfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from sonoscene import fetching
from support import copy_checkout, read_list, refused, run

LITE = "Lite-EigenScape.zip"


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        site = self.server
        start = int(self.headers["Range"][6:-1]) if site.resumes else 0
        site.requests.append((self.path, start))
        limit = site.cuts.pop(0) if site.cuts else len(site.content)
        site.agents.add(self.headers["User-Agent"])
        if isinstance(limit, str):
            self.send_response(429)
            self.send_header("Retry-After", limit)
            return self.end_headers()
        if limit is None:
            return self.send_error(404)
        self.send_response(206 if site.resumes else 200)
        self.send_header("Content-Length", str(len(site.content) - start))
        self.end_headers()
        return self.wfile.write(site.content[start:limit])

    def log_message(self, *_):
        pass


class Site(ThreadingHTTPServer):
    """A server on loopback, and a checkout whose list of downloads describes its one zip."""

    def __init__(self, folder):
        super().__init__(("127.0.0.1", 0), Handler)
        self.checkout, self.corpus = copy_checkout(folder / "checkout"), folder / "corpus"
        self.requests, self.cuts, self.resumes = [], [], True
        self.agents = set()
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.publish({"Beach.1.flac": bytes(range(256)) * 400})

    def publish(self, members, size=None):
        with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
            for name, data in members.items():
                archive.writestr(name, data)
        self.content = content.getvalue()
        size, md5 = size or len(self.content), hashlib.md5(self.content).hexdigest()
        line = f"2628463\t{LITE}\t{size}\t{md5}\n"
        (self.checkout / "local/downloads.tsv").write_text(line)

    def download(self, *options, expect=run):
        return expect(
            self.checkout / "local/eigenscape.py",
            "download",
            "--mirror",
            self.url,
            *options,
            self.corpus,
        )


@pytest.fixture
def site(tmp_path):
    with Site(tmp_path) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


def test_the_recipe_downloads_and_lists_the_corpus(site, tmp_path):
    run("local/eigenscape.py", "simulate", "--locations=4", "--seconds=1", tmp_path / "made")
    site.publish({path.name: path.read_bytes() for path in (tmp_path / "made").glob("*.flac")})
    for _ in range(2):
        run(site.checkout / "egs/eigenscape/run.sh", "--mirror", site.url, "--stop-stage", 1)
    assert site.requests == [(f"/records/2628463/files/{LITE}", 0)]
    assert len(read_list(site.checkout / "egs/eigenscape/data/all/utt2fold")) == 32


def test_a_cut_download_resumes_within_a_run_and_in_the_next(site):
    site.cuts = [1000, 30_000, None]
    assert "Run the same command again" in site.download(expect=refused)
    site.download()
    assert [start for _, start in site.requests] == [0, 1000, 30_000, 30_000]
    assert (site.corpus / "Beach.1.flac").read_bytes() == bytes(range(256)) * 400


def test_a_server_that_cannot_resume_starts_again(site):
    site.cuts, site.resumes = [1000], False
    site.download()
    assert (site.corpus / LITE).read_bytes() == site.content


def test_a_damaged_download_is_not_used(site):
    site.content = site.content[:500] + b"x" + site.content[501:]
    assert "checksum is wrong" in site.download(expect=refused)
    assert not list(site.corpus.glob("[A-Z]*"))


def test_a_zip_that_the_user_has_is_checked_and_kept(site, tmp_path):
    (tmp_path / LITE).write_bytes(site.content[:-1])
    assert "not the published one" in site.download("--zip-dir", tmp_path, expect=refused)
    (tmp_path / LITE).write_bytes(site.content)
    site.download("--zip-dir", tmp_path)
    assert (
        (site.corpus / "Beach.1.flac").exists() and (tmp_path / LITE).exists() and not site.requests
    )


def test_free_space_is_checked_first(site):
    site.publish({"a": b""}, size=10**18)
    assert "GB of free space" in site.download(expect=refused) and not site.requests


def test_a_zip_cannot_write_outside_its_folder(site, tmp_path):
    for name in ("../escaped", f"{tmp_path}/escaped"):
        site.publish({name: b"x"})
        assert "outside" in site.download(expect=refused)
        assert not (tmp_path / "escaped").exists()
        (site.corpus / LITE).unlink()


def test_a_users_audio_is_not_overwritten(site):
    site.corpus.mkdir()
    (site.corpus / "Beach.1.flac").write_text("mine")
    assert "will not overwrite" in site.download(expect=refused)


def test_a_busy_site_is_waited_for_as_it_asks(site, tmp_path, monkeypatch):
    monkeypatch.setattr(fetching.time, "sleep", (waits := []).append)
    in_ten_minutes = email.utils.formatdate(time.time() + 600, usegmt=True)
    site.cuts = [5000, "90", in_ten_minutes, *["soon"] * 8]
    md5 = hashlib.md5(site.content).hexdigest()
    fetching.fetch(fetching.RemoteFile(site.url, len(site.content), md5), tmp_path / "a.zip")
    assert waits[:2] == pytest.approx([90, 600], abs=5) and sum(waits[2:]) > 600
    assert (tmp_path / "a.zip").read_bytes() == site.content
    assert [agent.partition("/")[0] for agent in site.agents] == ["Sonoscene"]


def test_a_zip_method_that_python_lacks_is_named(site):
    site.content = site.content.replace(b"\x14\0\0\0\0\0", b"\x14\0\0\0\x09\0")  # Deflate64
    line = f"2628463\t{LITE}\t{len(site.content)}\t{hashlib.md5(site.content).hexdigest()}\n"
    (site.checkout / "local/downloads.tsv").write_text(line)
    assert "unpack the zip with 7-Zip" in site.download(expect=refused)
