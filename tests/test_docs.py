"""Runs the kernels and commands that the manual shows."""

import os
import re
import shlex
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent
PLAIT = os.environ.get("PLAIT", str(ROOT / "build/bin/plait"))
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(language):
    found = [(page, text) for page in PAGES for text in re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.S)]
    return [pytest.param(text, id=page.stem) for page, text in found]


def plait(*words):
    return subprocess.run([PLAIT, *words], cwd=ROOT, text=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)


@pytest.mark.parametrize("text", blocks("plait"))
def test_kernels_agree_with_the_interpreter(text, tmp_path):
    (tmp_path / "page.plait").write_text(text)
    done = plait("test", str(tmp_path / "page.plait"), "--dynamic")
    assert done.returncode == 0, done.stdout


@pytest.mark.parametrize("text", [block for block in blocks("console") if block.values[0].startswith("$ plait ")])
def test_commands_print_what_is_shown(text):
    command, shown = text.split("\n", 1)
    assert shown in plait(*shlex.split(command)[2:]).stdout


def test_the_sheet_has_every_directive():
    names = re.findall(r'\{"(\w{2,})",\s+"', (ROOT / "src/schedule/directives.cpp").read_text())
    sheet = (ROOT / "docs/schedules.md").read_text()
    assert len(names) > 25
    assert [name for name in names if f"`{name}(" not in sheet] == []


def test_links_lead_somewhere():
    links = [(page, link) for page in PAGES for link in re.findall(r"\]\(([\w./-]+)[#)]", page.read_text())]
    assert [link for page, link in links if not (page.parent / link).exists()] == []
