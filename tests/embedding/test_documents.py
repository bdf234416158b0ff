"""Runs the examples in the manual, against an installed copy."""

import os
import re
import shutil
import sys

import pytest

from support import BUILD, MATMUL, ROOT, run


def blocks(page, language):
    found = re.findall(rf"^```{language}\n(.*?)^```", (ROOT / "docs" / page).read_text(), re.MULTILINE | re.DOTALL)
    assert found
    return found


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("prefix")
    run("cmake", "--install", BUILD, "--prefix", folder)
    return folder


@pytest.fixture
def project(tmp_path):
    folder = tmp_path / "a project"
    folder.mkdir()
    shutil.copy(MATMUL, folder)
    return folder


def build(project, prefix):
    run("cmake", "-S", project, "-B", project / "build", "-G", "Ninja", f"-DCMAKE_PREFIX_PATH={prefix}")
    return run("cmake", "--build", project / "build")


def test_the_command_line(project, prefix):
    (project / "main.c").write_text(blocks("embedding.md", "c")[0])
    path = {**os.environ, "PATH": f"{prefix}/bin:{os.environ['PATH']}"}
    assert run("bash", "-ec", blocks("embedding.md", "sh")[0], cwd=project, env=path).endswith("7 8 16 17\n")


@pytest.mark.parametrize("targets", ["x86-64-v3 x86-64-v4", "c"])
def test_plait_add_kernel_follows_imports(project, prefix, targets):
    (project / "main.c").write_text(blocks("embedding.md", "c")[0])
    (project / "CMakeLists.txt").write_text(blocks("embedding.md", "cmake")[0].replace("x86-64-v3 x86-64-v4", targets))
    (project / "matmul.plait").write_text('import "inner.plait"')
    inner = project / "inner.plait"
    for sign, printed in (("", "7 8 16 17\n"), ("-", "-7 -8 -16 -17\n")):
        inner.write_text(MATMUL.read_text().replace("sum(", f"sum({sign}"))
        build(project, prefix)
        assert run(project / "build" / "app") == printed


@pytest.mark.parametrize(("page", "language"), [("cpp.md", "cpp"), ("c-api.md", "c")])
def test_the_library(project, prefix, page, language):
    lists = blocks("cpp.md", "cmake")[0].replace("main.cpp", f"main.{language}")
    (project / "CMakeLists.txt").write_text(lists + "target_compile_options(app PRIVATE -Wall -Wextra -Werror)")
    for program in blocks(page, language):
        (project / f"main.{language}").write_text(program)
        build(project, prefix)
        assert run(project / "build" / "app", cwd=project).endswith("7 8 16 17\n")


def test_python(project):
    run(sys.executable, "-c", "\n".join(blocks("python.md", "python")), cwd=project)
    run(sys.executable, "-c", blocks("../README.md", "python")[0] + "assert c[0, 0] == 512", cwd=ROOT)


def test_jit(project):
    (project / "signal_processing.py").write_text("\n".join(blocks("jit.md", "python")))
    printed = run(sys.executable, "signal_processing.py", cwd=project)
    assert printed.startswith(blocks("jit.md", "plait")[0])
    assert printed.endswith(blocks("jit.md", "text")[0].split(": ", 1)[1])


def test_models(project):
    (project / "main.c").write_text(blocks("models.md", "c")[0])
    run(sys.executable, "-c", "\n".join(blocks("models.md", "python")), cwd=project)
    path = {**os.environ, "PATH": f"{os.path.dirname(sys.executable)}:{os.environ['PATH']}"}
    assert run("bash", "-ec", blocks("models.md", "sh")[0], cwd=project, env=path).endswith(
        "The shares add up to 1.00.\n"
    )


@pytest.mark.parametrize("name", ["jit", "models"])
def test_a_reference_is_up_to_date(name):
    run(sys.executable, ROOT / "scripts" / f"generate-{name}-reference", "--check")
