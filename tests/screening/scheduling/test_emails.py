import pytest
from aiosmtpd.controller import Controller

from screening.runs.screens import build_screen, save_once
from screening.runs.service import run_screen
from screening.scheduling.schedule import DAY, set_schedule
from tests.support.builders import make_core, make_protein
from tests.support.servers import free_port

ADDRESSES = ["a@example.org", "b@example.org"]


@pytest.fixture
def cores(db):
    make_protein("SAME")
    return make_protein("UP", normal=0.5, cancer=3, patients=(3, 1))


@pytest.fixture
def screen(cores, settings, tick):
    """After its first run, in which UP has too few patients."""
    settings.MAILERS = {"default": {"BACKEND": "django.core.mail.backends.locmem.EmailBackend"}}
    screen = save_once(build_screen(name="Colon\nwatch"))
    set_schedule(screen, every_minutes=DAY, emails=ADDRESSES)
    tick(screen)
    return screen


def add_patients(cores):
    for person in range(1, 6):
        make_core(cores[0].antibody, "cancer", f"C{person}", level=3 - person / 50)


def test_changed_calls_are_mailed_once_with_their_causes(screen, cores, tick, mailoutbox, settings):
    settings.DASHBOARD_URL = "https://lens.example.org"
    add_patients(cores)
    result = tick(screen).result
    tick(screen)
    (mail,) = mailoutbox
    assert mail.to == result["mailed"] == ADDRESSES
    assert mail.subject == "Markerlens: 1 call changed in Colon watch"
    assert "New candidates\n  UP: too few patients -> candidate. Cause: new images\n" in mail.body
    assert f"https://lens.example.org/runs/{result['run']}/compare/?with=" in mail.body


def test_a_run_that_changes_no_call_sends_nothing(screen, cores, tick, mailoutbox):
    make_core(cores[0].antibody, "normal", "N9", level=0.5)
    assert tick(screen).result["run"]
    assert mailoutbox == []


def test_a_change_that_a_run_by_hand_found_goes_out_with_the_next_tick(screen, cores, tick, mailoutbox):
    add_patients(cores)
    run_screen(screen)
    assert tick(screen).result["run"] is None
    assert len(mailoutbox) == 1


def test_changes_from_before_anyone_listened_are_not_sent(screen, cores, tick, mailoutbox):
    set_schedule(screen, every_minutes=DAY)
    add_patients(cores)
    tick(screen)
    set_schedule(screen, every_minutes=DAY, emails=ADDRESSES)
    tick(screen)
    assert mailoutbox == []


def test_with_no_mail_server_the_setting_is_named(screen, cores, tick, settings):
    settings.MAILERS = {}
    add_patients(cores)
    assert "MARKERLENS_EMAIL_HOST" in tick(screen).result["problems"][0]


def test_an_email_that_a_server_refuses_keeps_the_run_and_goes_out_later(screen, cores, tick, settings, smtp):
    add_patients(cores)
    smtp.answer = "451 Try later"
    job = tick(screen)
    assert (job.state, bool(job.result["run"])) == ("ok", True)
    assert "Try later" in job.result["problems"][0]
    smtp.answer = "250 OK"
    assert tick(screen).result["mailed"] == smtp.envelope.rcpt_tos == ADDRESSES
    assert b"UP: too few patients -> candidate" in smtp.envelope.content


@pytest.fixture
def smtp(settings):
    """A mail server on a loopback port."""

    class Mailbox:
        async def handle_DATA(self, server, session, envelope):  # noqa: N802
            self.envelope = envelope
            return self.answer

    server = Controller(Mailbox(), hostname="127.0.0.1", port=free_port())
    server.start()
    settings.MAILERS = {"default": {"OPTIONS": {"host": server.hostname, "port": server.port}}}
    yield server.handler
    server.stop()
