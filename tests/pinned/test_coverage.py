"""Nothing joins the surface without a pin, and files from a later version are refused."""

import contextlib
import json
import re
import sqlite3
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]


def pinned(pattern):
    return "".join(path.read_text() for path in Path().glob(f"*/{pattern}"))


def plait(*words):
    return subprocess.run(["plait", *words], capture_output=True, text=True, check=False)


def commands_and_flags(*command):
    text = plait(*command, "--help").stdout
    yield from re.findall(r"^ +(?:-\w, ?)?(--[\w-]+)", text, re.M)
    for inner in re.findall(r"^  (\w+)", text.partition("Subcommands:")[2].split("\n\n")[0], re.M):
        yield " ".join([*command, inner])
        yield from commands_and_flags(*command, inner)


def test_every_directive_is_pinned():
    names = re.findall(r"\| `(\w+)\(", (ROOT / "docs/directives.md").read_text())
    assert len(names) > 30
    assert [name for name in names if f".{name}(" not in pinned("*.plait")] == []


def test_every_command_and_flag_is_pinned():
    words = set(commands_and_flags())
    assert {"report diff", "--output"} < words
    assert [word for word in words if not re.search(rf" {word}\s", pinned("commands.sh"))] == []


def test_the_library_exports_only_pinned_functions(prefix):
    listing = subprocess.check_output(["nm", "-Dg", "--defined-only", next(prefix.rglob("libplait.so"))], text=True)
    names = [line.split()[-1] for line in listing.splitlines() if " plait_private_" not in line]
    assert "plait_compile" in names
    assert [name for name in names if f"{name}(" not in pinned("library.c")] == []


def test_files_from_a_later_version_are_refused(monkeypatch):
    stored = Path("0.1/stored")
    Path("later.json").write_text(json.dumps(json.loads((stored / "summary.json").read_text()) | {"version": 999}))
    Path("later.jsonl").write_text((stored / "records.jsonl").read_text().replace('"version":1', '"version":999'))
    assert "of version 999" in plait("report", "show", "later.json").stderr
    assert "of version 999" in plait("records", "import", "later.jsonl").stderr
    with contextlib.closing(sqlite3.connect(stored / "records.sqlite")) as database:
        database.execute("PRAGMA user_version = 999")
    monkeypatch.setenv("PLAIT_RECORDS", str(stored / "records.sqlite"))
    assert "of version 999" in plait("records", "export").stderr
