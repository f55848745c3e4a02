"""Every route against every role, and the one error format."""

import re

import pytest
from django.db import OperationalError
from django.test import Client

from markerlens import api_urls

ROLES = ["viewer", "curator", "admin"]
# Beside these, a viewer may read everything and a curator may write everything.
EXCEPTIONS = {
    ("POST", "batches/1/withdraw/"): "admin",
    **dict.fromkeys([("POST", "trainings/"), ("POST", "classifiers/1/activate/")], "admin"),
    **dict.fromkeys([("POST", "classifiers/import/"), ("POST", "classifiers/rollback/")], "admin"),
    ("GET", "drafts/1/"): "curator",
    ("DELETE", "tokens/1/"): "viewer",
    **dict.fromkeys([("GET", "users/"), ("POST", "users/"), ("GET", "users/1/")], "admin"),
    **dict.fromkeys([("PATCH", "users/1/"), ("POST", "users/1/tokens/")], "admin"),
}


def routes():
    for route in api_urls.urlpatterns:
        path = (
            re.sub(r"\(\?P<.*?\)", "1", str(route.pattern)).strip("^$").replace("\\Z", "").replace("\\", "")
        )
        for method in getattr(route.callback, "actions", ["get"]):
            if method != "head":
                yield method.upper(), path


def code_of(response):
    assert set(response.json()["error"]) == {"code", "message", "details"}
    return response.json()["error"]["code"]


def test_every_route_is_open_to_exactly_the_roles_that_should_have_it(as_role):
    everything = list(routes())
    assert len(everything) > 60
    assert set(EXCEPTIONS) < set(everything)
    for method, path in everything:
        needed = EXCEPTIONS.get((method, path), "viewer" if method == "GET" else "curator")
        anonymous = as_role().generic(method, path)
        assert (anonymous.status_code, code_of(anonymous)) == (401, "not_authenticated"), (method, path)
        for role in ROLES:
            response = as_role(role).generic(method, path)
            if ROLES.index(role) < ROLES.index(needed):
                assert (response.status_code, code_of(response)) == (403, "forbidden"), (method, path, role)
            else:
                assert response.status_code in (200, 204, 400, 404, 415), (method, path, role)


@pytest.mark.parametrize("scheme", ["Bearer", "Token", "bearer"])
def test_a_token_works_until_it_is_revoked(api, scheme):
    api.credentials(HTTP_AUTHORIZATION=f"{scheme} {api.secret}")
    assert api.read("users/me/")["name"] == "curator"
    assert api.delete(f"tokens/{api.token.pk}/").status_code == 204
    refused = api.get("users/me/")
    assert (refused.status_code, refused["WWW-Authenticate"]) == (401, "Bearer")


def test_only_an_admin_sees_or_revokes_the_tokens_of_others(api, as_role):
    viewer, admin = as_role("viewer"), as_role("admin")
    assert [token["user"] for token in viewer.rows("tokens/")] == ["viewer"]
    assert viewer.delete(f"tokens/{api.token.pk}/").status_code == 404
    assert admin.delete(f"tokens/{api.token.pk}/").status_code == 204


def test_an_admin_adds_an_account_gives_it_a_token_and_closes_it(as_role):
    admin, newcomer = as_role("admin"), as_role()
    added = admin.post("users/", {"name": "ada", "role": "curator"}).json()
    assert Client().login(username="ada", password=added["password"])
    secret = admin.post(f"users/{added['id']}/tokens/", {"name": "scanner"}).json()["secret"]
    newcomer.credentials(HTTP_AUTHORIZATION=f"Bearer {secret}")
    assert newcomer.read("users/me/")["role"] == "curator"
    assert secret not in str(admin.rows("tokens/"))
    admin.patch(f"users/{added['id']}/", {"active": False})
    assert newcomer.get("users/me/").status_code == 401
    assert admin.patch(f"users/{admin.user.pk}/", {"role": "viewer"}).status_code == 400


def test_a_login_reads_but_writes_only_with_its_csrf_token(api):
    browser = Client(enforce_csrf_checks=True)
    browser.force_login(api.user)
    assert browser.get("/api/v1/cores/").status_code == 200
    for path in ("/api/v1/screens/", "/api/v1/screens"):
        assert code_of(browser.post(path, {}, "application/json")) == "forbidden"


def test_the_docs_page_sends_a_browser_to_the_login(db):
    response = Client().get("/api/v1/docs/", headers={"Accept": "text/html"})
    assert response.status_code == 302
    assert response["Location"].endswith("?next=/api/v1/docs/")


@pytest.mark.parametrize(
    ("method", "path", "body", "code", "message"),
    [
        ("GET", "nothing/", "", "not_found", "no route"),
        ("GET", "cores/999/", "", "not_found", "No TissueImage"),
        ("GET", f"cores/{10**30}/", "", "not_found", "no route"),
        ("GET", "exports/all.csv", "", "not_found", "There are cells, fields"),
        ("GET", "cores/?gen=TP53", "", "invalid", "did you mean gene?"),
        ("GET", "cores/?gene=A&gene=B", "", "invalid", "takes one value"),
        ("GET", "cores/?cursor=x", "", "invalid", "cursor: A valid integer"),
        ("GET", "cores/?limit=1001", "", "invalid", "less than or equal to 1000"),
        ("GET", "cores/?fetched=maybe", "", "invalid", "fetched"),
        ("GET", "cores/?patient=%00", "", "invalid", "Null characters"),
        ("GET", "cores/?cohort=none", "", "invalid", "Unknown cohort"),
        ("PUT", "cores/", "", "method_not_allowed", "PUT"),
        ("POST", "uploads/", "{}", "unsupported_media_type", "application/json"),
        ("POST", "screens/", "{", "invalid", "JSON parse error"),
        ("POST", "screens/", "[]", "invalid", "Expected a dictionary"),
        pytest.param("POST", "screens/", "[" * 100_000, "invalid", "nested too deeply", id="deep"),
        ("POST", "screens/", '{"\\ud800": 1}', "invalid", "Unknown parameter"),
        ("POST", "screens/", '{"parameters": {"method": "x"}}', "invalid", "parameters.method"),
    ],
)
def test_failures_share_one_format(api, method, path, body, code, message):
    response = api.generic(method, path, body, "application/json")
    assert code_of(response) == code
    assert message in response.json()["error"]["message"]


@pytest.mark.parametrize(
    ("error", "code"),
    [
        (OSError(28, "secret"), "unavailable"),
        (OperationalError("secret"), "unavailable"),
        (KeyError("secret"), "server_error"),
    ],
)
def test_the_servers_own_failures_have_the_format_and_reveal_nothing(api, monkeypatch, error, code):
    def fail(*args, **options):
        raise error

    monkeypatch.setattr("atlas.api.uploads.read_manifest", fail)
    response = api.send()
    assert code_of(response) == code
    assert b"secret" not in response.content


def test_the_last_slash_may_be_left_out(api):
    assert api.read("cohorts") == {"next": None, "results": []}
