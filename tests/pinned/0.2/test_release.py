"""What release 0.2 adds."""

import json
import subprocess
from pathlib import Path


def test_commands():
    subprocess.run(["sh", "commands.sh"], check=True)
    assert json.loads(Path("symbolic.json").read_text())["symbolic"] == {"lowered": True, "sampled": []}
