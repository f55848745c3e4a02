"""Private PostgreSQL and Redis servers on loopback ports, which a test may stop and start."""

import json
import os
import shutil
import socket
import subprocess
import tempfile
import time
import uuid
from pathlib import Path

import boto3
import psycopg
import pytest


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_until(condition, *, seconds=120, what="the condition"):
    """The condition's first true value."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"Waited {seconds} s in vain for {what}"
        time.sleep(0.1)
    return value


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def find_program(name, *folders):
    program = shutil.which(name, path=os.pathsep.join([os.environ["PATH"], *map(str, folders)]))
    if program is None:
        pytest.skip(f"needs {name}, which is not installed")
    return program


class Postgres:
    def __init__(self):
        self.programs = Path(find_program("pg_ctl", *Path("/usr/lib/postgresql").glob("*/bin"))).parent
        self.port = free_port()
        self.folder = Path(tempfile.mkdtemp(prefix="markerlens-postgres-"))
        self.user = "postgres" if os.getuid() == 0 else None  # PostgreSQL refuses to run as root.
        if self.user:
            shutil.chown(self.folder, self.user)
        self._run("initdb", "--no-sync", "--auth=trust", "--username=markerlens", "--encoding=UTF8")

    def start(self):
        options = f"-p {self.port} -k {self.folder} -h 127.0.0.1 -c fsync=off"
        self._run("pg_ctl", "start", "--wait", "-o", options, "--log", self.folder / "log")
        return self

    def stop(self):
        self._run("pg_ctl", "stop", "--wait", "--mode=immediate")

    def remove(self):
        if (self.folder / "data" / "postmaster.pid").exists():
            self.stop()
        shutil.rmtree(self.folder)

    def url(self, database):
        return f"postgresql://markerlens@127.0.0.1:{self.port}/{database}"

    def new_database(self):
        """The URL of an empty database."""
        name = f"test_{uuid.uuid4().hex}"
        with psycopg.connect(self.url("postgres"), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return self.url(name)

    def _run(self, program, *arguments):
        command = [self.programs / program, "--pgdata", self.folder / "data", *arguments]
        subprocess.run(command, user=self.user, cwd=self.folder, check=True, stdout=subprocess.DEVNULL)


class Redis:
    """It saves nothing, so it starts empty each time."""

    def __init__(self):
        self.program = find_program("redis-server")
        self.port = free_port()
        self.url = f"redis://127.0.0.1:{self.port}/0"

    def start(self):
        command = [self.program, "--port", str(self.port), "--bind", "127.0.0.1", "--save", ""]
        self.process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
        wait_until(lambda: is_listening(self.port), what="Redis")
        return self

    def stop(self):
        self.process.kill()
        self.process.wait()


class ObjectStore:
    """SeaweedFS's S3 server, with one empty bucket."""

    def __init__(self, folder):
        program, port = find_program("weed"), free_port()
        key, secret = "markerlens", uuid.uuid4().hex
        identity = {
            "name": key,
            "credentials": [{"accessKey": key, "secretKey": secret}],
            "actions": ["Admin"],
        }
        (folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
        ports = {
            f"{part}.port{kind}": free_port()
            for part in ("master", "volume", "filer", "s3")
            for kind in ("", ".grpc")
        }
        options = ports | {
            "s3.port": port,
            "s3.port.iceberg": 0,
            "s3.config": folder / "s3.json",
            "dir": folder,
        }
        options |= {"ip": "127.0.0.1", "ip.bind": "127.0.0.1", "master.telemetry": "false", "s3": "true"}
        options |= {"master.volumeSizeLimitMB": 64, "volume.max": 20}
        self.process = subprocess.Popen(
            [program, "server", *(f"-{name}={value}" for name, value in options.items())],
            cwd=folder,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )
        self.variables = {
            "MARKERLENS_S3_URL": f"http://127.0.0.1:{port}",
            "MARKERLENS_S3_BUCKET": "images",
            "AWS_ACCESS_KEY_ID": key,
            "AWS_SECRET_ACCESS_KEY": secret,
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
        }
        wait_until(lambda: is_listening(port), what="the S3 server")
        self.client = boto3.client(
            "s3",
            endpoint_url=self.variables["MARKERLENS_S3_URL"],
            region_name="us-east-1",
            aws_access_key_id=key,
            aws_secret_access_key=secret,
        )
        self.client.create_bucket(Bucket="images")

    def stop(self):
        self.process.kill()
        self.process.wait()
