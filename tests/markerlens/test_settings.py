import runpy

import pytest
from django.core import mail

from markerlens import settings as project_settings


def mailers_from(monkeypatch, **variables):
    for name, value in variables.items():
        monkeypatch.setenv(f"MARKERLENS_EMAIL_{name}", value)
    return runpy.run_path(project_settings.__file__)["MAILERS"]


def test_without_a_mail_host_there_is_no_mailer(monkeypatch):
    assert mailers_from(monkeypatch, PORT="25") == {}


@pytest.mark.parametrize(
    ("variables", "port", "starttls", "ssl"),
    [
        ({}, 587, True, False),
        ({"PORT": "465"}, 465, False, True),
        ({"PORT": "25", "TLS": "0"}, 25, False, False),
    ],
)
def test_the_mailer_follows_the_environment(monkeypatch, settings, variables, port, starttls, ssl):
    settings.MAILERS = mailers_from(monkeypatch, HOST="mail.example", USER="lab", PASSWORD="pw", **variables)
    mailer = mail.mailers.default
    assert (mailer.host, mailer.username, mailer.password) == ("mail.example", "lab", "pw")
    assert (mailer.port, mailer.use_tls, mailer.use_ssl) == (port, starttls, ssl)
