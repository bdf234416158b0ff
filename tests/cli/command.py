"""Runs the command under test, which PLAIT names."""

import json
import os
import subprocess
from pathlib import Path

ROOT = Path(__file__).parents[2]
PLAIT = Path(os.environ.get("PLAIT", ROOT / "build/bin/plait")).resolve()


def plait(*words):
    return subprocess.run([PLAIT, *words], capture_output=True, text=True, check=False)


def reply(*words):
    done = plait(*words, "--json")
    assert (done.returncode, done.stderr) == (0, ""), done.stdout
    answer = json.loads(done.stdout)
    assert answer["ok"] is True
    return answer


def failure(kind, cause, *words):
    done = plait(*words, "--json")
    answer = json.loads(done.stdout)
    error = answer["error"]
    assert (done.returncode, answer["ok"], error["kind"]) == (2 if kind == "usage" else 1, False, kind), error
    assert error.keys() >= {"kind", "message", "file", "line", "column", "witness"}
    assert cause in f"{error['message']}\n{error['hint']}"
    return error
