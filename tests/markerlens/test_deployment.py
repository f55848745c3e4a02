"""The compose file's own commands and environment, run as plain processes."""

import json
import secrets
import subprocess
import sys
from pathlib import Path

import httpx
import pandas as pd
import pytest

from tests.support.installation import CHECKOUT, Installation
from tests.support.servers import ObjectStore, find_program, free_port, is_listening, wait_until

SECRETS = {
    name: secrets.token_hex(32) for name in ("POSTGRES_PASSWORD", "REDIS_PASSWORD", "MARKERLENS_SECRET_KEY")
}


def compose_config(variables, folder):
    command = [
        find_program("docker-compose"),
        "--file",
        CHECKOUT / "compose.yaml",
        "--project-directory",
        folder,
    ]
    return subprocess.run(
        [*command, "config", "--format", "json"], env=variables, capture_output=True, text=True
    )


@pytest.mark.parametrize("lacking", SECRETS)
def test_no_secret_has_a_default(lacking, tmp_path):
    done = compose_config({name: value for name, value in SECRETS.items() if name != lacking}, tmp_path)
    assert done.returncode != 0
    assert lacking in done.stderr


def test_the_composed_services(postgres, redis, small_sheet, tmp_path, request):
    services = json.loads(compose_config(SECRETS, tmp_path).stdout)["services"]
    addresses = {"DATABASE_URL": postgres.new_database(), "REDIS_URL": redis.url}
    server = Installation(tmp_path / "home", **services["web"]["environment"] | addresses)
    request.addfinalizer(server.stop)
    port, log = free_port(), tmp_path / "log"

    def as_process(command):
        program, *arguments = (
            word.replace(":8000", f":{port}").replace("0.0.0.0", "127.0.0.1") for word in command
        )
        return [sys.executable, *([] if program == "python" else ["-m", program]), *arguments]

    def succeeds(command):
        return (
            subprocess.run(as_process(command), env=server.environment, capture_output=True).returncode == 0
        )

    assert succeeds(services["migrate"]["command"])
    assert "no issues" in server.run("check", "--deploy", "--fail-level", "WARNING").stdout
    with log.open("a") as stream:
        for name in ("web", "analyses", "jobs", "long-jobs", "beat"):
            command = as_process(services[name]["command"])
            server.started.append(
                subprocess.Popen(command, env=server.environment, stderr=stream, start_new_session=True)
            )
    wait_until(lambda: is_listening(port), what="gunicorn")
    for name in ("web", "analyses"):
        wait_until(
            lambda name=name: succeeds(services[name]["healthcheck"]["test"][1:]), what=f"a healthy {name}"
        )

    server.run("ingest", small_sheet)
    wait_until(lambda: server.query("SELECT count(*) FROM atlas_analysis WHERE state = 'ok'") == [(14,)])
    with httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=60) as web:
        assert web.get("/").headers["location"].startswith("https://")
        login = web.get("/", headers={"X-Forwarded-Proto": "https"})
        assert "login" in login.headers["location"]
        redis.stop()
        assert web.get("/healthz").status_code == 200
        unready = web.get("/readyz")
    assert (unready.status_code, unready.json()) == (
        503,
        {"database": True, "broker": False, "storage": True},
    )
    events = [json.loads(line) for line in log.read_text().split("\n")[:-1] if line.startswith("{")]
    assert {"Finished", "Answered"} <= {event["message"] for event in events}
    redis.start()


def test_machines_share_only_the_database_the_broker_and_a_bucket(
    postgres, redis, small_sheet, tmp_path, request
):
    (tmp_path / "s3").mkdir()
    store = ObjectStore(tmp_path / "s3")
    request.addfinalizer(store.stop)
    shared = {"DATABASE_URL": postgres.new_database(), "REDIS_URL": redis.url, **store.variables}
    shared |= {"MARKERLENS_LOG_LEVEL": "info"}
    web, *workers = (Installation(tmp_path / name, **shared) for name in ("web", "one", "two"))
    logs = [Path(f"{machine.home}.log") for machine in workers]
    for machine, log in zip(workers, logs, strict=True):
        request.addfinalizer(machine.stop)
        with log.open("w") as stream:
            machine.start("worker", "analyses", "--concurrency", 1, stderr=stream)
    wait_until(lambda: all(len(machine.processes()) == 2 for machine in workers), what="both workers")

    def shared_the_work():
        """Which worker takes an image is chance, so cohorts are added until both have had some."""
        web.run("ingest", small_sheet, "--cohort", secrets.token_hex(4))
        wait_until(
            lambda: not web.query("SELECT 1 FROM atlas_analysis WHERE state != 'ok'"), what="the analyses"
        )
        return all("Finished" in log.read_text() for log in logs)

    wait_until(shared_the_work, what="both workers to take part")
    web.run("screen", "--out", tmp_path / "out", "--cohort", web.query("SELECT name FROM atlas_cohort")[0][0])
    calls = pd.read_csv(tmp_path / "out" / "results.csv").set_index("gene")["call"].to_dict()
    assert calls == {"UP": "candidate", "SAME": "no_evidence"}
    assert not any((machine.home / "files").exists() for machine in (web, *workers))
    assert "match their hashes" in workers[0].run("verify").stdout

    for machine in workers:
        machine.stop()
    web.run("ingest", small_sheet, "--cohort", "During an outage")
    outage = {"MARKERLENS_S3_URL": f"http://127.0.0.1:{free_port()}", "AWS_MAX_ATTEMPTS": "1"}
    cut_off = Installation(tmp_path / "cut-off", **shared | outage)
    request.addfinalizer(cut_off.stop)
    cut_off.start("worker", "analyses", "--concurrency", 1, stderr=subprocess.DEVNULL)
    waiting = "SELECT attempts FROM atlas_analysis WHERE state = 'pending' AND reason LIKE '%S3 storage%'"
    assert set(wait_until(lambda: web.query(waiting), what="the outage to show")) == {(0,)}
    cut_off.stop()
    web.run("process", "--jobs", 1)
    assert web.query("SELECT DISTINCT state FROM atlas_analysis") == [("ok",)]


def test_serve_behind_an_https_proxy(embedded):
    embedded.environment["MARKERLENS_HOSTS"] = "markerlens.example.org"
    page = httpx.get(
        embedded.serve(), headers={"X-Forwarded-Proto": "https"}, follow_redirects=True, timeout=60
    )
    assert (page.status_code, page.url.scheme) == (200, "http")


def test_a_worker_without_the_shared_storage_refuses_to_start(embedded, small_sheet, tmp_path):
    embedded.run("ingest", small_sheet)
    stray = Installation(tmp_path / "stray", DATABASE_URL=f"sqlite:///{embedded.home}/markerlens.sqlite3")
    assert "same storage" in stray.run("worker", "analyses", check=False, timeout=60).stderr
    assert embedded.query("SELECT DISTINCT state, attempts FROM atlas_analysis") == [("pending", 0)]
