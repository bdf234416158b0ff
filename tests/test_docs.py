"""Runs the kernels and commands that the manual shows."""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent
PLAIT = Path(os.environ.get("PLAIT", ROOT / "build/bin/plait")).resolve()
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
BLOCK = re.compile(r"```(plait|console)\n(.*?)```", re.S)
# Timings and machine code differ from one machine to the next, so only the words around them are compared.
VARIES = re.compile(r"^(bench|report show) |--profile")


def plait(folder, *words):
    homes = {"XDG_CACHE_HOME": str(folder / "cache"), "XDG_DATA_HOME": str(folder / "data")}
    environment = os.environ | homes | {"OMP_WAIT_POLICY": "passive"}
    output = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    return subprocess.run([PLAIT, *words], cwd=folder, env=environment, text=True, **output)


def without_figures(text):
    return re.sub(r" +", " ", re.sub(r"\b\d[\d.]*(e[+-]\d+)?( ([um]?s|[kMG]?B)\b)?", "N", text))


def check_command(folder, command, shown):
    """In what is shown, ... stands for anything."""
    done = plait(folder, *shlex.split(command))
    printed = done.stdout
    assert done.returncode == 0 or "error: " in shown, printed
    if VARIES.search(command):
        printed, shown = without_figures(printed), without_figures(shown)
    pattern = ".*".join(re.escape(part) for part in re.split(r"\s*\.\.\.\s*", shown))
    assert re.search(pattern, printed, re.S), f"plait {command} prints:\n{done.stdout}"


@pytest.mark.parametrize("page", [page for page in PAGES if BLOCK.search(page.read_text())], ids=lambda page: page.stem)
def test_kernels_agree_with_the_interpreter_and_commands_print_what_is_shown(page, tmp_path):
    """Kernel text whose first line is a comment that names a file is added to that file."""
    for name in ("bench", "docs", "examples", "tests"):
        (tmp_path / name).symlink_to(ROOT / name)
    for number, (language, text) in enumerate(BLOCK.findall(page.read_text())):
        if language == "plait":
            named = re.match(r"# (\w+\.plait)\b", text)
            with (tmp_path / (named[1] if named else f"block{number}.plait")).open("a") as file:
                file.write(text)
        elif text.startswith("$ plait "):
            for command, shown in re.findall(r"^\$ plait (.*)\n((?:(?!\$ ).*\n)*)", text.replace("\\\n", ""), re.M):
                check_command(tmp_path, command, shown)
    # The page's own commands check the schedules that are there to be refused.
    for path in tmp_path.glob("*.plait"):
        if path.name != "refused.plait":
            done = plait(tmp_path, "test", path.name, "--dynamic")
            assert done.returncode == 0, done.stdout


def test_the_sheet_and_the_directive_methods_follow_the_table():
    subprocess.run([sys.executable, ROOT / "scripts/generate-directives", "--check"], check=True)


def leads_somewhere(page, path, anchor):
    target = page.parent / path if path else page
    if not anchor or not target.is_file():
        return target.exists()
    headings = re.findall(r"^#+ (.*)", target.read_text(), re.M)
    return anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


def test_links_lead_somewhere():
    links = [(page, *link) for page in PAGES for link in re.findall(r"\]\(([\w./-]*)#?([\w-]*)\)", page.read_text())]
    assert [link for link in links if not leads_somewhere(*link)] == []
