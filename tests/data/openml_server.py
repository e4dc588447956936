"""A stand-in for OpenML on a loopback port, which serves descriptions, ARFF and Parquet."""

import hashlib
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

import pandas as pd

_NAMESPACE = 'xmlns:oml="http://openml.org/openml"'


def arff(frame):
    """Categories become nominal attributes, and other text becomes strings."""

    def kind(values):
        if isinstance(values.dtype, pd.CategoricalDtype):
            return "{" + ",".join(map(str, values.cat.categories)) + "}"
        return "NUMERIC" if values.dtype.kind in "if" else "STRING"

    header = "".join(f"@ATTRIBUTE {name} {kind(values)}\n" for name, values in frame.items())
    rows = frame.to_csv(header=False, index=False, na_rep="?", lineterminator="\n")
    return f"@RELATION table\n{header}@DATA\n{rows}".encode()


class FakeOpenML(ThreadingHTTPServer):
    """`fault` is None, "silent", "cut", "garbled", "html", "huge", "stale key" or "no file"."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.datasets, self.parquet, self.requests, self.fault = {}, {}, [], None
        self.closing = threading.Event()

    def offer(self, openml_id, content, target, parquet=None, **fields):
        """`parquet` is that file's content. A field given as None is left out."""
        self.parquet[f"/bucket/{openml_id}.pq"] = parquet
        content = content if isinstance(content, bytes) else arff(content)
        description = {
            "id": openml_id,
            "name": "houses",
            "version": 1,
            "format": "ARFF",
            "url": f"{self.url}/files/{openml_id}",
            "parquet_url": f"{self.url}/bucket/{openml_id}.pq",
            "md5_checksum": hashlib.md5(content).hexdigest(),
            "default_target_attribute": target,
        }
        self.datasets[str(openml_id)] = description | fields, content

    def environment(self, folder):
        """Variables under which the client uses this server, and everything is cached in `folder`."""
        settings = f"server = {self.url}/api/v1/xml\nconnection_n_retries = 1\napikey = secret\n"
        for config in (folder / "config" / "openml" / "config", folder / ".openml" / "config"):
            config.parent.mkdir(parents=True, exist_ok=True)
            config.write_text(settings)
        places = {"XDG_CONFIG_HOME": "config", "XDG_CACHE_HOME": "cache", "OPENML_CACHE_DIR": "client"}
        variables = {name: str(folder / place) for name, place in places.items()}
        return variables | {"HOME": str(folder), "USERPROFILE": str(folder), "no_proxy": "127.0.0.1"}


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        server, path = self.server, urlsplit(self.path).path
        server.requests.append(self.path)
        description, content = server.datasets.get(path.rpartition("/")[2], (None, None))
        if server.fault == "silent":
            server.closing.wait()
        elif server.fault == "html":
            self._answer(b"<html><body>Bad gateway</body></html>", 502)
        elif server.fault == "stale key":
            self._xml("error", {"code": 103, "message": "Authentication failed"}, 412)
        elif server.parquet.get(path):
            self._answer(server.parquet[path])
        elif path.startswith("/bucket/") or (server.fault == "no file" and path.startswith("/files/")):
            self._answer(b"Not found", 404)
        elif description is None:
            self._xml("error", {"code": 111, "message": "Unknown dataset"}, 412)
        elif path.startswith("/api/v1/xml/data/"):
            self._xml("data_set_description", description)
        elif server.fault == "garbled":
            self._answer(content[::-1])
        else:
            length = {"cut": len(content) + 10, "huge": 10**10}.get(server.fault)
            self._answer(content, length=length)

    def _xml(self, root, fields, status=200):
        inner = "".join(f"<oml:{name}>{value}</oml:{name}>" for name, value in fields.items() if value)
        self._answer(f"<oml:{root} {_NAMESPACE}>{inner}</oml:{root}>".encode(), status)

    def _answer(self, body, status=200, length=None):
        self.send_response(status)
        self.send_header("Content-Type", "text/plain; charset=utf-8")
        self.send_header("Content-Length", str(length or len(body)))
        self.end_headers()
        with suppress(ConnectionError):
            self.wfile.write(body)

    def log_message(self, *arguments):
        pass


@contextmanager
def fake_openml():
    with FakeOpenML() as server:
        thread = threading.Thread(target=server.serve_forever, args=(0.01,))
        thread.start()
        try:
            yield server
        finally:
            server.closing.set()
            server.shutdown()
            thread.join()
