from types import SimpleNamespace

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from rest_framework.test import APIClient

from atlas.accounts import people
from atlas.models import Field, User
from atlas.review import decisions
from screening.runs.screens import build_screen
from screening.runs.service import run_screen
from tests.support.builders import make_protein
from tests.support.uploading import field_files, run_analyses, run_jobs, table


class Api(APIClient):
    """Takes paths from /api/v1/ on, and holds the token of a user with the role."""

    def __init__(self, role=None):
        super().__init__()
        if role:
            self.user = User.objects.filter(username=role).first() or User.objects.create(
                username=role, role=role
            )
            self.token, self.secret = people.issue_token(self.user, name="test")
            self.credentials(HTTP_AUTHORIZATION=f"Bearer {self.secret}")

    def generic(self, method, path, *args, **options):
        return super().generic(
            method, path if path.startswith(("/", "http")) else f"/api/v1/{path}", *args, **options
        )

    def read(self, path, **query):
        response = self.get(path, query)
        assert response.status_code == 200, response.content
        return response.json()

    def rows(self, path, **query):
        page = self.read(path, **query)
        assert page["next"] is None
        return page["results"]

    def download(self, path, **query):
        response = self.get(path, query)
        assert response.status_code == 200, response.content
        return b"".join(response.streaming_content)

    def send(self, files=(), *, to="uploads/", sheet=None, sheet_name="sheet.csv", **form):
        pairs = files.items() if isinstance(files, dict) else files
        form["files"] = [SimpleUploadedFile(name, content) for name, content in pairs]
        if sheet is not None:
            form["sheet"] = SimpleUploadedFile(sheet_name, sheet)
        return self.post(to, form, format="multipart")

    def load(self, *args, **options):
        """The batch of an upload once a worker has loaded it, with its rows under "items"."""
        response = self.send(*args, **options)
        assert response.status_code == 202, response.content
        run_jobs()
        batch = self.read(response["Location"])
        return batch | {"items": self.rows(batch["rows"], limit=1000)}


@pytest.fixture(autouse=True)
def mirror(atlas):
    """The only Atlas that these tests can reach."""
    return atlas


@pytest.fixture
def as_role(db):
    return Api


@pytest.fixture
def api(as_role):
    return as_role("curator")


@pytest.fixture
def study(api):
    """Two proteins' scored cores, an analysed field, a review and a run."""
    up, flat = make_protein("UP1", normal=0.3, cancer=2.8), make_protein("FLAT1")
    sheet = table(
        ("field", "gene", "antibody", "cell_line", "pixel_size"), ("a1", "UP1", "Ab1", "U2OS", 0.32)
    )
    batch = api.load(field_files("a1"), sheet=sheet, cohort="Study")
    run_analyses()
    review = decisions.accept(flat[0], author=api.user, seen=None)
    screen = build_screen()
    screen.save()
    return SimpleNamespace(
        up=up,
        flat=flat,
        field=Field.objects.get(),
        batch=batch,
        review=review,
        screen=screen,
        run=run_screen(screen),
    )
