"""Markerlens as a user runs it: commands in processes of their own."""

import os
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import httpx
import psutil
import psycopg

from tests.support.servers import free_port, is_listening, wait_until

CHECKOUT = Path(__file__).parent.parent.parent


class Installation:
    def __init__(self, home, **variables):
        inherited = {name: value for name, value in os.environ.items() if name != "DATABASE_URL"}
        self.home = Path(home)
        self.environment = inherited | {
            "MARKERLENS_HOME": str(home),
            "DJANGO_SETTINGS_MODULE": "markerlens.settings",
            "PYTHONPATH": str(CHECKOUT),
            **variables,
        }
        self.started = []

    def run(self, *arguments, check=True, timeout=600):
        done = subprocess.run(
            self._command(arguments), env=self.environment, capture_output=True, text=True, timeout=timeout
        )
        assert not check or done.returncode == 0, done.stdout + done.stderr
        return done

    def start(self, *arguments, **options):
        """A command that runs on, in a process group of its own, until `stop`."""
        command = self._command(arguments)
        self.started.append(
            subprocess.Popen(command, env=self.environment, start_new_session=True, **options)
        )
        return self.started[-1]

    def serve(self):
        """The address of a running `markerlens serve`."""
        port = free_port()
        server = self.start("serve", "--port", port)
        wait_until(lambda: server.poll() is not None or is_listening(port), what="the web server")
        assert server.poll() is None, "The server ended"
        return f"http://127.0.0.1:{port}"

    def client(self, address, *, role="admin"):
        """An HTTP client with the token of a new user."""
        self.run("user", "add", f"api-{role}", "--role", role)
        token = self.run("token", "create", f"api-{role}").stdout.strip()
        return httpx.Client(base_url=address, headers={"Authorization": f"Bearer {token}"}, timeout=60)

    def query(self, sql):
        url = self.environment.get("DATABASE_URL", f"sqlite:///{self.home}/markerlens.sqlite3")
        if url.startswith("postgresql"):
            with psycopg.connect(url) as database:
                return database.execute(sql).fetchall()
        with closing(sqlite3.connect(url.removeprefix("sqlite:///"), timeout=20)) as database:
            return database.execute(sql).fetchall()

    def processes(self):
        """Every live process of this installation, whoever its parent is by now."""
        home = str(self.home)
        everyone = psutil.process_iter(["environ"])
        return [
            process for process in everyone if (process.info["environ"] or {}).get("MARKERLENS_HOME") == home
        ]

    def stop(self):
        for process in self.started:
            process.terminate()
        for process in self.started:
            try:
                process.wait(20)
            except subprocess.TimeoutExpired:
                os.killpg(process.pid, signal.SIGKILL)
                process.wait()
        self.started.clear()

    def _command(self, arguments):
        return [sys.executable, "-m", "markerlens", *map(str, arguments)]
