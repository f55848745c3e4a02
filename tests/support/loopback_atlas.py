"""A mirror of the Atlas on a loopback port, which can be told to misbehave."""

import gzip
import hashlib
import io
import json
import re
import threading
import time
import zlib
from collections import namedtuple
from contextlib import suppress
from functools import cache
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

from PIL import Image

PAGE = b"<!DOCTYPE html>\n<html><body>Down for maintenance</body></html>"
Request = namedtuple("Request", "method path headers time")


class LoopbackAtlas:
    """`files` holds bodies by path. `images` maps a path below `image_folder` to a body or None."""

    def __init__(self):
        self.files, self.genes, self.requests, self.statuses = {}, [], [], []
        self.images, self.image_folder = tiny_images, "/images/"
        self.has_search = self.has_ranges = self.has_etags = True
        self._faults, self._lock = [], threading.Lock()
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.atlas = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=[0.01], daemon=True).start()

    def stop(self):
        self._server.shutdown()
        self._server.server_close()

    def publish(self, xml, *, under=""):
        """Serves a gene's XML, and lets the search find it."""
        text = xml.decode()
        ensembl_id = re.search(r'<identifier[^>]* id="(ENSG\d+)"', text)[1]
        self.files[f"{under}/{ensembl_id}.xml"] = xml
        self.genes = [gene for gene in self.genes if gene["Ensembl"] != ensembl_id]
        name, synonyms = (
            re.search("<name>(.*?)</name>", text)[1],
            re.findall("<synonym>(.*?)</synonym>", text),
        )
        self.genes.append({"Gene": name, "Gene synonym": synonyms, "Ensembl": ensembl_id})

    def publish_samples(self, samples, release, *names):
        for name in names:
            self.publish(sample_xml(samples, release, name))

    def fail(self, pattern, fault, *, times=1):
        """Answers with the fault, this many times, where the path matches."""
        self._faults.append([re.compile(pattern), fault, times])

    def heal(self):
        self._faults.clear()

    def asked(self, pattern="", method="GET"):
        return [sent for sent in self.requests if sent.method == method and re.search(pattern, sent.path)]

    def fault_for(self, path):
        with self._lock:
            for rule in self._faults:
                if rule[2] and rule[0].search(path):
                    rule[2] -= 1
                    return rule[1]
        return None

    def body_of(self, path):
        url = urlsplit(path)
        if url.path == "/api/search_download.php" and self.has_search:
            word = parse_qs(url.query)["search"][0].removeprefix("gene_name:").upper()
            hits = [
                gene for gene in self.genes if word in " ".join([gene["Gene"], *gene["Gene synonym"]]).upper()
            ]
            return json.dumps(hits).encode()
        if path not in self.files and re.fullmatch(rf"{self.image_folder}\d+/[^/]+", path):
            return self.images(path.removeprefix(self.image_folder))
        return self.files.get(path)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        with suppress(ConnectionError):  # The client hangs up on what it refuses.
            super().handle()

    def do_GET(self):
        atlas = self.server.atlas
        atlas.requests.append(Request(self.command, self.path, self.headers, time.monotonic()))
        (atlas.fault_for(self.path) or _Handler.serve)(self, atlas.body_of(self.path))

    do_HEAD = do_GET  # noqa: N815

    def serve(self, body, *, most=None):
        atlas = self.server.atlas
        if body is None:
            return self.reply(404, PAGE, {"Content-Type": "text/html"})
        etag = f'"{hashlib.sha256(body).hexdigest()[:16]}"'
        headers = {"ETag": etag} if atlas.has_etags else {}
        if self.headers["If-None-Match"] == etag:
            return self.reply(304, b"", headers)
        if atlas.has_ranges and self.headers["Range"] and self.headers["If-Range"] in (None, etag):
            start = int(self.headers["Range"].removeprefix("bytes=").rstrip("-"))
            headers["Content-Range"] = f"bytes {start}-{len(body) - 1}/{len(body)}"
            return self.reply(206, body[start:], headers, most=most)
        return self.reply(200, body, headers, most=most)

    def reply(self, code, body, headers, *, most=None):
        """Hangs up after `most` bytes. A header set to None is left out."""
        self.server.atlas.statuses.append(code)
        self.send_response(code)
        for name, value in ({"Content-Length": len(body)} | headers).items():
            if value is not None:
                self.send_header(name, value)
        self.end_headers()
        self.close_connection = most is not None
        if self.command == "GET":
            self.wfile.write(body[:most])

    def log_message(self, *arguments):
        pass


def status(code, **headers):
    named = {name.replace("_", "-"): value for name, value in headers.items()}
    return lambda handler, body: handler.reply(code, b"", named)


def cut_off(most):
    """States the whole length, and hangs up early."""
    return lambda handler, body: handler.serve(body, most=most)


def cut_off_silently(handler, body):
    """States no length, so that only the content shows it."""
    handler.reply(200, body, {"Content-Length": None}, most=len(body) // 2)


def instead(content, content_type="application/octet-stream"):
    return lambda handler, body: handler.reply(200, content, {"Content-Type": content_type})


def compressed(handler, body):
    handler.reply(200, gzip.compress(body), {"Content-Encoding": "gzip"})


web_page = instead(PAGE, "text/html")


def sample_xml(samples, release, name):
    (path,) = (samples / "atlas" / "xml").glob(f"v{release}_*_{name}[._]*")
    return gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()


def tiny_images(path):
    """A JPEG of a few pixels, with the path as its comment so that no two are the same."""
    stream = io.BytesIO()
    Image.new("RGB", (64, 64), "white").save(stream, "JPEG", comment=path)
    return stream.getvalue()


def real_images(samples):
    """Answers each name with one of the real cores, or with that channel of a real field."""
    cores = sorted((samples / "tissue" / "atlas-cores").glob("*.jpg"))

    @cache
    def core(number):
        return cores[number].read_bytes()

    def image(path):
        if channel := re.search(r"\d_(blue|red|green|yellow)\.jpg$", path):
            return (samples / "fields" / "full" / f"10814_50_A1_1_{channel[1]}.jpg").read_bytes()
        return (
            core(zlib.crc32(path.encode()) % len(cores)) if re.search(r"_[AB]_\d+_\d+\.jpg$", path) else None
        )

    return image
