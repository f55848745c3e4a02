from datetime import timedelta

from django.db.models import F
from lxml import html

from atlas.accounts import people
from atlas.models import LoginAttempt, User
from tests.support.builders import PASSWORD, make_user
from tests.support.visiting import Visitor, said, text


def log_in(name, password, *, address="10.0.0.1", **headers):
    values = {"username": name, "password": password}
    return Visitor().post("/login/", values, REMOTE_ADDR=address, **headers).status_code


def secret_in(response):
    return text(html.fromstring(response.content).get_element_by_id("secret"))


def test_five_wrong_passwords_lock_that_name_at_that_address_for_a_while(curator, admin):
    assert [log_in("curator", "wrong") for _ in range(6)] == [200] * 5 + [429]
    assert log_in("curator", PASSWORD) == 429
    assert log_in("curator", PASSWORD, address="10.0.0.2") == log_in("admin", PASSWORD) == 302
    LoginAttempt.objects.update(created_at=F("created_at") - timedelta(minutes=people.LOGIN_WINDOW_MINUTES))
    assert log_in("curator", PASSWORD) == 302


def test_a_forwarded_address_counts_only_behind_a_proxy(curator, settings):
    for guess in range(5):
        log_in("curator", "wrong", HTTP_X_FORWARDED_FOR=f"10.2.0.{guess}")
    assert log_in("curator", PASSWORD, HTTP_X_FORWARDED_FOR="10.2.0.9") == 429
    settings.SECURE_PROXY_SSL_HEADER = ("HTTP_X_FORWARDED_PROTO", "https")
    assert log_in("curator", PASSWORD, HTTP_X_FORWARDED_FOR="10.2.0.9, 10.0.0.1") == 429
    assert log_in("curator", PASSWORD, HTTP_X_FORWARDED_FOR="10.2.0.9") == 302


def test_a_login_clears_the_count(curator):
    for _ in range(2):
        assert [log_in("curator", "wrong") for _ in range(4)] == [200] * 4
        assert log_in("curator", PASSWORD) == 302


def test_guessing_across_names_or_addresses_is_limited_too(curator, monkeypatch):
    monkeypatch.setattr(people, "LOGIN_TRIES_PER_ADDRESS_OR_NAME", 7)
    assert [log_in(f"name{n}", "wrong") for n in range(8)] == [200] * 7 + [429]
    assert [log_in("curator", "wrong", address=f"10.1.0.{n}") for n in range(8)] == [200] * 7 + [429]


def test_a_new_password_keeps_this_session_and_ends_the_others(curator):
    elsewhere, new = Visitor(curator.user), "another long password"
    values = {"old_password": PASSWORD, "new_password1": new, "new_password2": new}
    assert curator.post("/account/", values | {"old_password": "wrong"}).status_code == 200
    assert curator.post("/account/", values).status_code == 302
    assert (curator.get("/").status_code, elsewhere.get("/").status_code) == (200, 302)
    assert (log_in("curator", PASSWORD), log_in("curator", new)) == (200, 302)


def test_a_token_is_shown_once_and_can_be_revoked(curator):
    secret = secret_in(curator.submit("/account/", "/tokens/", name="Notebook"))
    assert people.find_token(secret).user == curator.user
    assert secret not in text(curator.open("/account/"))
    curator.submit("/account/", "/revoke/")
    assert people.find_token(secret) is None


def test_an_admin_adds_someone_and_resets_their_password(admin):
    first = secret_in(admin.post("/people/", {"name": "dana", "role": "viewer"}))
    dana = User.objects.get(username="dana")
    assert (dana.role, log_in("dana", first)) == ("viewer", 302)
    assert b"already exists" in admin.post("/people/", {"name": "dana", "role": "admin"}).content
    second = secret_in(admin.post(f"/people/{dana.pk}/password/"))
    assert (log_in("dana", first), log_in("dana", second)) == (200, 302)


def test_the_last_admin_stays_one(admin):
    address = f"/people/{admin.user.pk}/access/"
    assert "is the only admin" in said(admin.post(address, {"role": "viewer"}))
    make_user("admin", "other")
    admin.post(address, {"role": "viewer"})
    assert admin.get("/people/").status_code == 403
