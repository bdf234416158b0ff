"""What these tests share. CTest sets PLAIT_BUILD, and puts the package on PYTHONPATH."""

import json
import os
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ["PLAIT_BUILD"])
COMMAND = BUILD / "bin" / "plait"
MATMUL = ROOT / "examples" / "matmul.plait"


def run(*words, **options):
    done = subprocess.run([str(word) for word in words], capture_output=True, text=True, timeout=300, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def failure_of(*words, **options):
    """The kind and the message of the command's error."""
    done = subprocess.run([COMMAND, *map(str, words), "--json"], capture_output=True, text=True, **options)
    error = json.loads(done.stdout)["error"]
    return error["kind"], error["message"]
