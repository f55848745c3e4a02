import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.urls import reverse
from lxml import html

from atlas.models import Analysis, Job, Review, Role, State
from markerlens.urls import urlpatterns
from tests.support.builders import PASSWORD, make_user
from tests.support.visiting import Visitor, routes, text


def ask(visitor, route):
    return visitor.generic(route.method, reverse(route.name, args=route.arguments))


def test_these_tests_know_every_route(study):
    patterns = urlpatterns[1:]  # The first includes the API.
    assert {route.name for route in routes(study)} | {"login", "logout"} == {one.name for one in patterns}


def test_without_a_login_every_route_leads_to_the_login(study):
    for route in routes(study):
        response = ask(Visitor(), route)
        assert (response.status_code, response.get("Location", "")[:13]) == (302, "/login/?next="), route


@pytest.mark.parametrize("role", Role.values)
def test_each_role_reaches_its_own_routes_and_no_others(study, role):
    visitor = Visitor(make_user(role, "someone"))
    for route in routes(study):
        response = ask(visitor, route)
        if Role.values.index(role) < Role.values.index(route.role):
            assert response.status_code == 403, route
        elif route.name in ("revoke-token", "upload-files", "upload-submit"):
            assert response.status_code == 404, route  # They are someone else's.
        else:
            assert response.status_code in (200, 302), route
            assert not response.get("Location", "").startswith("/login/"), route


def test_a_viewer_is_offered_no_form_that_they_may_not_send(study):
    viewer = Visitor(make_user("viewer"))
    allowed = {"/logout/", "/account/", "/account/tokens/"}
    for route in routes(study):
        if (route.method, route.role) == ("GET", "viewer") and b"<form" in (
            getattr(ask(viewer, route), "content", b"")
        ):
            page = viewer.open(reverse(route.name, args=route.arguments))
            assert {form.action for form in page.forms if form.method == "POST"} <= allowed, route


def test_nothing_changes_by_get_or_without_the_csrf_token(study, admin):
    strict = Visitor(admin.user, enforce_csrf_checks=True)
    for route in routes(study):
        if route.method == "POST":
            refused = ask(strict, route)
            assert (refused.status_code, "This form has expired" in refused.text) == (403, True), route
            with CaptureQueriesContext(connection) as queries:
                assert admin.get(reverse(route.name, args=route.arguments), follow=True).status_code == 200
            assert not [sql for sql in queries if sql["sql"].startswith(("INSERT", "UPDATE"))], route


def test_a_form_sent_after_the_login_expired_leads_back_to_its_page(study):
    visitor, address = Visitor(), f"/cores/{study.up[0].pk}/"
    login = visitor.post(f"{address}accept/")["Location"]
    response = visitor.post(login, {"username": study.author.username, "password": PASSWORD}, follow=True)
    assert (response.status_code, response.request["PATH_INFO"]) == (200, address)
    assert not study.up[0].review_rows.exists()
    assert visitor.get("/data/sync/?page=2")["Location"] == "/data/?page=2"
    assert Visitor().post("/logout/")["Location"] == "/login/"


def test_every_answer_has_a_policy_that_names_no_host(study, admin):
    for route in routes(study):
        response = ask(admin, route)
        policy = response["Content-Security-Policy"]
        assert "default-src 'none'" in policy, route
        assert not any(word in policy for word in ("http", "*", "unsafe-eval")), route
        assert "unsafe-inline" not in policy or policy.startswith("sandbox allow-scripts"), route
        assert "allow-same-origin" not in policy
        assert "private" in response["Cache-Control"], route


def test_a_closed_account_is_logged_out(curator, admin):
    admin.post(f"/people/{curator.user.pk}/access/", {"active": "false"})
    assert curator.get("/")["Location"] == "/login/?next=/"


def test_a_poll_after_logging_out_reloads_the_whole_page(db):
    response = Visitor().get(
        "/work/now/", headers={"HX-Request": "true", "HX-Current-URL": "http://testserver/"}
    )
    assert response["HX-Refresh"] == "true"
    assert response.content == b""


def test_htmx_gets_the_live_part_of_a_page_and_leaves_its_messages(study, curator):
    curator.post("/work/retry/")
    parts = {
        "/proteins/": "listing",
        f"/runs/{study.run.pk}/": "listing",
        f"/jobs/{study.job.pk}/": "job",
        f"/data/batches/{study.batch.pk}/": "batch",
        "/classifiers/": "versions",
        "/work/now/": "work",
    }
    for address, name in parts.items():
        response = curator.get(address, headers={"HX-Request": "true"})
        assert html.fragment_fromstring(response.text).get("id") == name
        assert "no-store" in response["Cache-Control"]
    assert "1 queued again" in text(curator.open("/"))


def test_an_image_page_reloads_once_its_analysis_ends(study, curator):
    address, polling = f"/cores/{study.core.pk}/", {"HX-Request": "true"}
    analysis = Analysis.objects.filter(pk=study.core.analysis_id)
    analysis.update(state=State.PENDING)
    assert curator.open(address).get_element_by_id("analysing").get("hx-get") == address
    assert curator.get(address, headers=polling).status_code == 204
    analysis.update(state=State.OK)
    assert curator.get(address, headers=polling)["HX-Refresh"] == "true"
    assert not curator.open(address).xpath("//*[@hx-get]")


def test_a_form_leads_to_no_other_site(study, curator):
    core = study.up[0]
    response = curator.submit(f"/cores/{core.pk}/", "/accept/", next="//elsewhere.example/")
    assert response["Location"] == "/"
    assert Review.objects.filter(core=core).exists()


def test_only_an_admin_retries_a_training(curator, admin):
    job = Job.objects.create(kind="train", state=State.FAILED, reason="Too few examples")
    assert curator.post(f"/jobs/{job.pk}/retry/").status_code == 403
    assert not curator.open(f"/jobs/{job.pk}/").xpath("//main//form")
    admin.submit(f"/jobs/{job.pk}/", "/retry/")
    assert Job.objects.get().state == State.PENDING
