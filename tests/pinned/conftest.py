"""What each release's tests may rely on. CTest sets PLAIT_BUILD, and puts the package on PYTHONPATH."""

import os
import shutil
import subprocess

import pytest


@pytest.fixture(scope="session")
def prefix(tmp_path_factory):
    """Where Plait is installed."""
    folder = tmp_path_factory.mktemp("prefix")
    subprocess.run(["cmake", "--install", os.environ["PLAIT_BUILD"], "--prefix", folder], check=True)
    return folder


@pytest.fixture(autouse=True)
def working_copy(request, prefix, tmp_path, monkeypatch):
    """Each test starts in a copy of its own folder, with plait on the PATH and nothing stored."""
    monkeypatch.chdir(shutil.copytree(request.path.parent, tmp_path / "work"))
    monkeypatch.setenv("PATH", f"{prefix}/bin:{os.environ['PATH']}")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "data"))
    for name in ("PLAIT_CACHE_MB", "PLAIT_RECORDS"):
        monkeypatch.delenv(name, raising=False)
