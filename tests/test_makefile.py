"""The README's commands pick the project's Python, whatever `python3` is."""

import re
import shutil
import subprocess
import sys

import pytest

from tests.support.installation import CHECKOUT

VERSION = (CHECKOUT / ".python-version").read_text().strip()
UV = shutil.which("uv") or CHECKOUT / ".uv" / "bin" / "uv"


@pytest.fixture
def make(tmp_path, monkeypatch):
    if not shutil.which(UV):
        pytest.skip("uv is not installed")
    monkeypatch.setenv("UV_PYTHON_DOWNLOADS", "never")
    for name in ("Makefile", ".python-version", "pyproject.toml", "requirements.txt"):
        shutil.copy(CHECKOUT / name, tmp_path)
    return lambda target: subprocess.run(
        ["make", f"UV={UV}", target], cwd=tmp_path, capture_output=True, text=True
    )


def test_a_venv_of_another_python_is_made_again(make, tmp_path):
    (tmp_path / ".venv").mkdir()
    (tmp_path / ".venv" / "pyvenv.cfg").write_text("version = 3.11.7\n")
    (tmp_path / ".venv" / "installed").touch()
    assert make(f".venv/python-{VERSION}").returncode == 0
    assert not (tmp_path / ".venv" / "installed").exists()
    assert f"Python {VERSION}." in subprocess.check_output([tmp_path / ".venv/bin/python", "-V"], text=True)


def test_without_that_python_it_says_what_to_install(make, tmp_path):
    (tmp_path / ".python-version").write_text("3.99\n")
    done = make("demo")
    assert done.returncode != 0
    assert "Install Python 3.99" in done.stderr


def test_every_file_names_the_same_python():
    assert "{}.{}".format(*sys.version_info) == VERSION
    for name, pattern in {
        "pyproject.toml": r'requires-python = ">=([\d.]+)',
        "Dockerfile": r"FROM python:([\d.]+)",
        "README.md": r"--python ([\d.]+)",
    }.items():
        assert set(re.findall(pattern, (CHECKOUT / name).read_text())) == {VERSION}, name
