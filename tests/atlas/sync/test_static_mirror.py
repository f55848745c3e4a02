"""The documented layout, as a folder behind Python's own web server: no search, ETag or Range."""

import os
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from atlas.sync.request import SyncRequest
from atlas.sync.service import run_sync
from tests.support.atlas_files import antibody_xml, gene_id, gene_xml
from tests.support.loopback_atlas import tiny_images


@pytest.fixture
def statuses(tmp_path, settings, transactional_db):
    answers = []

    class Handler(SimpleHTTPRequestHandler):
        def log_request(self, code):
            answers.append(code)

    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=tmp_path)) as server:
        settings.ATLAS_URL = f"http://127.0.0.1:{server.server_port}/atlas/"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield answers
        server.shutdown()


def test_a_folder_is_a_mirror_and_its_dates_make_requests_conditional(tmp_path, statuses):
    images, xml = tmp_path / "atlas" / "images" / "7", tmp_path / "atlas" / f"{gene_id(1)}.xml"
    images.mkdir(parents=True)
    for patient in range(1, 6):
        (images / f"{patient}_A_1_1.jpg").write_bytes(tiny_images(str(patient)))
    xml.write_bytes(gene_xml(1, "ALPHA", antibody_xml()))
    os.utime(xml, (1e9, 1e9))
    assert run_sync(SyncRequest([gene_id(1)])).cores == 4
    assert run_sync(SyncRequest(["ALPHA"])).already_stored == 4
    assert statuses == [200] * 5 + [304]

    xml.write_bytes(gene_xml(1, "ALPHA", antibody_xml(cancer=[5]), release=21))
    assert run_sync(SyncRequest(["ALPHA"])).cores == 1
