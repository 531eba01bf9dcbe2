import hashlib
import os
import signal
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from qsift.data.store import cache as store
from qsift.data.store import sources
from qsift.data.store.cache import load_dataset
from qsift.errors import QsiftError
from qsift.jobs.prepare import prepare

pytestmark = pytest.mark.usefixtures("cache")

LOAD = """
import sys
from pydantic import TypeAdapter
from qsift.config.dataset import DatasetConfig
from qsift.data.store import cache as store
{}
print(store.load_dataset(TypeAdapter(DatasetConfig).validate_json(sys.argv[1])).digest)
"""


def start(config, prelude=""):
    command = [sys.executable, "-c", LOAD.format(prelude), config.model_dump_json()]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True)


@pytest.fixture
def config(configure, claims, save):
    return configure("table", path=save(claims), label="Fraud")


def test_the_digest_is_of_the_bytes_and_the_same_in_any_cache(config, monkeypatch, tmp_path):
    before = config.path.read_bytes()
    first = load_dataset(config)
    assert first.digest == hashlib.md5(first.path.read_bytes()).hexdigest()
    monkeypatch.setenv("QSIFT_CACHE", str(tmp_path / "elsewhere"))
    moved = config.model_copy(update={"path": config.path.rename(tmp_path / "moved.csv")})
    assert load_dataset(moved).digest == first.digest
    assert moved.path.read_bytes() == before


def test_only_a_changed_source_or_setting_rebuilds(config, configure, monkeypatch):
    first = load_dataset(config)
    assert load_dataset(configure("table", path=config.path, label="Fraud", drop=["age"])).digest != first.digest
    with monkeypatch.context() as patch:
        patch.delattr(store, "_build")
        assert load_dataset(configure("table", path=config.path, label="Fraud", split={"seed": 3})).path == first.path
    status = config.path.stat()
    config.path.write_bytes(config.path.read_bytes().replace(b"2024", b"2023"))
    os.utime(config.path, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert load_dataset(config).features["filed"][0].year == 2023


def test_a_remembered_hash_ends_with_any_write(save, monkeypatch, cache):
    monkeypatch.setattr(sources, "_SETTLED_SECONDS", -1)
    path = save(bytes(17 << 20))
    assert sources.file_hash(path, "sha256") == sources.file_hash(path, "sha256")
    assert len(list((cache / "hashes").iterdir())) == 1
    status = path.stat()
    with path.open("r+b") as file:
        file.write(b"x")
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert sources.file_hash(path, "sha256") == hashlib.sha256(path.read_bytes()).hexdigest()


@pytest.mark.parametrize("spoil", [lambda b: b[: len(b) // 2], lambda b: b.replace(b"Gallen", b"Gallon", 1)])
def test_a_damaged_cache_is_rebuilt(spoil, config):
    first = load_dataset(config)
    first.path.write_bytes(spoil(first.path.read_bytes()))
    assert load_dataset(config).digest == first.digest


def test_a_source_that_changes_while_it_is_read_is_refused(config, monkeypatch, cache):
    build = store._build

    def appending(config, source):
        with source.open("a") as file:
            file.write("2024-01-01,1.5,30,Bern,no\n")
        return build(config, source)

    monkeypatch.setattr(store, "_build", appending)
    with pytest.raises(QsiftError, match="changed while it was read"):
        load_dataset(config)
    assert not list(cache.rglob("*.arrow"))


def test_a_killed_build_and_two_at_once(config, cache):
    die = "import os, pathlib; pathlib.Path.replace = lambda *_: os.kill(os.getpid(), 9)"
    with start(config, die) as killed:
        assert killed.wait() == -signal.SIGKILL
    digests = {process.communicate()[0].strip() for process in [start(config), start(config)]}
    assert digests == {load_dataset(config).digest} == {path.stem for path in cache.rglob("*.arrow")}


def test_a_full_disk(configure, full_disk, cache):
    with full_disk(), pytest.raises(QsiftError, match="free space"):
        load_dataset(configure("creditcard", drop=[]))
    assert not list(cache.rglob("*.arrow"))


def test_prepare_writes_a_copy_and_never_the_source(config, tmp_path):
    dataset = prepare(config, tmp_path / "out" / "claims.arrow")
    assert hashlib.md5(dataset.path.read_bytes()).hexdigest() == dataset.digest
    with pytest.raises(QsiftError, match=r"must end in \.arrow"):
        prepare(config, config.path)


@pytest.fixture
def server(claims, configure, monkeypatch):
    """A loopback server whose ``plan`` says what goes wrong with each request in turn."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    content = claims.to_csv(index=False).encode()

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            step = httpd.plan.pop(0)
            self.send_response(404 if step == "absent" else 200)
            self.send_header("Content-Length", str(len(content)))
            self.end_headers()
            self.wfile.write({"whole": content, "altered": content.upper()}.get(step, content[:100]))
            if step == "stalled":
                httpd.stalled.set()
                self.rfile.read()

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as httpd:
        remote = {
            "url": f"http://127.0.0.1:{httpd.server_port}/claims.csv",
            "sha256": hashlib.sha256(content).hexdigest(),
        }
        httpd.config, httpd.stalled = configure("table", label="Fraud", download=remote), threading.Event()
        threading.Thread(target=httpd.serve_forever, args=(0.01,), daemon=True).start()
        yield httpd
        httpd.shutdown()


def test_a_download_happens_once_unless_it_is_damaged(server, cache, capsys):
    server.plan = ["whole", "whole"]
    first = load_dataset(server.config)
    assert "100%" in capsys.readouterr().err
    assert (first.source, load_dataset(server.config).digest) == (server.config.download.url, first.digest)
    assert server.plan == ["whole"]
    next(cache.rglob("claims.csv")).write_text("a,Fraud\n")
    assert load_dataset(server.config).digest == first.digest


@pytest.mark.parametrize(("fault", "reason"), [("absent", "404"), ("altered", "SHA-256"), ("cut", "connection failed")])
def test_a_failed_download_is_not_kept(fault, reason, server, cache):
    server.plan = [fault]
    with pytest.raises(QsiftError, match=f"{reason}.*dataset.path"):
        load_dataset(server.config)
    assert not list((cache / "downloads").glob("*/*"))


def test_a_killed_download_starts_again(server, cache):
    server.plan = ["stalled", "whole"]
    with start(server.config) as process:
        assert server.stalled.wait(60)
        process.kill()
    assert len(load_dataset(server.config).features) == 60
    assert [path.name for path in (cache / "downloads").glob("*/*")] == ["claims.csv"]
