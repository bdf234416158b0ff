"""The command when it is interrupted, or the system refuses it something."""

import json
import os
import resource
import signal
import subprocess

import pytest
from command import PLAIT, ROOT

MATMUL = (ROOT / "examples/matmul.plait", "--size", "M=200,N=200,K=200", "--schedule", "tiled")


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM])
@pytest.mark.parametrize("command", ["run", "tune"])
def test_an_interrupt_ends_the_c_compiler_and_leaves_no_files(tmp_path, command, ending):
    scratch, compiler, started = tmp_path / "scratch", tmp_path / "cc", tmp_path / "started"
    scratch.mkdir()
    os.mkfifo(started)
    # It holds the pipe for as long as it lives.
    compiler.write_text(f'#!/bin/sh\nmktemp >/dev/null\n(sleep 60; echo survived) >"{started}"\n')
    compiler.chmod(0o755)
    variables = os.environ | {"TMPDIR": str(scratch), "CC": str(compiler)}
    with subprocess.Popen([PLAIT, command, *MATMUL, "--target", "c"], env=variables) as process, started.open() as pipe:
        process.send_signal(ending)
        assert process.wait(60) != 0
        assert pipe.read() == ""
    assert list(scratch.iterdir()) == []


@pytest.mark.parametrize(("target", "succeeds"), [("host", True), ("c", False)])
def test_threads_that_cannot_start_still_leave_an_answer(target, succeeds):
    def give_threads_impossible_stacks():
        if target == "host":
            resource.setrlimit(resource.RLIMIT_STACK, (2**45, resource.RLIM_INFINITY))

    done = subprocess.run(
        [PLAIT, "run", *MATMUL, "--target", target, "--threads", "8", "--check", "--json"],
        env=os.environ | {"OMP_STACKSIZE": "1000000G"},
        preexec_fn=give_threads_impossible_stacks,
        capture_output=True,
    )
    answer = json.loads(done.stdout)
    assert (answer["ok"], done.returncode) == (succeeds, 0 if succeeds else 1)
    assert answer["checked"] if succeeds else "cannot start its threads" in answer["error"]["message"]


@pytest.mark.parametrize("words", [("test", "--schedule", "naive"), ("run",), ("tune", "--budget", "3")])
def test_an_interrupt_ends_an_endless_while(tmp_path, words):
    source = tmp_path / "endless.plait"
    source.write_text("kernel f(a: u8[N]) -> (o: u8) { o = 0; while o != 1 { o += 2 * max(a[k] for k in 0..N) } }")
    with subprocess.Popen([PLAIT, *words, source, "--size", "N=8"], stderr=subprocess.DEVNULL) as process:
        with pytest.raises(subprocess.TimeoutExpired):
            process.wait(1)
        process.send_signal(signal.SIGINT)
        assert process.wait(10) != 0
