"""Downloading, from a server on loopback."""

import hashlib
import threading
from dataclasses import replace
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest

import workbench as wb
from workbench.io.examples import EXAMPLES


@pytest.fixture
def fetch(tmp_path, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path)
    with HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        address = f"http://127.0.0.1:{server.server_port}"
        yield partial(wb.fetch_example, cache=tmp_path / "cache", server=address)
        server.shutdown()


@pytest.mark.parametrize(
    ("name", "source", "samples"),
    [("mousetrap", "mousetrap.csv.gz", 235_261), ("handwriting", "seconds.svc", 1378)],
)
def test_the_real_files_have_the_checksums(fetch, file, recordings, name, source, samples):
    file((recordings / "formats" / source).read_bytes(), EXAMPLES[name].address)
    ds = fetch(name)
    assert (ds.sizes["sample"], ds.credit) == (samples, EXAMPLES[name].credit)


def test_a_download_is_checked_and_then_kept(fetch, file, monkeypatch):
    content = b"2\n0 0 0 1\n1 1 10 1\n"
    with pytest.raises(OSError, match="could not be downloaded"):
        fetch("handwriting")
    served = file(content, EXAMPLES["handwriting"].address)
    with pytest.raises(ValueError, match="checksum"):
        fetch("handwriting")
    known = replace(EXAMPLES["handwriting"], sha256=hashlib.sha256(content).hexdigest())
    monkeypatch.setitem(EXAMPLES, "handwriting", known)
    first = fetch("handwriting")
    served.unlink()
    assert fetch("handwriting").identical(first)


def test_an_unknown_name_lists_the_examples(fetch):
    with pytest.raises(ValueError, match="mousetrap, handwriting"):
        fetch("elk")
