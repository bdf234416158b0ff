"""tune, cache and records as a user meets them. PLAIT_KILLS sets how many tuners are killed."""

import contextlib
import json
import os
import pty
import random
import resource
import signal
import sqlite3
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest

PLAIT = Path(os.environ.get("PLAIT", Path(__file__).parents[2] / "build/bin/plait")).resolve()
RECORDS = Path("data/plait/records.sqlite")

SOURCE = """\
import "parts.plait"
kernel shear(inout A: f32[N, M]) {
  for i in 1..N, j in 0..M - 1 { A[i, j] = A[i - 1, j + 1] + 1 }
}
schedule tiles for shear {
  param T in {1, 4} = 1
  A.split(i, io, ii, T).reorder(io, j, ii)
}
kernel pick(a: f32[N], at: i32[M]) -> (o: f32[M]) { o[i] = a[at[i]] }
kernel chain(a: f32[N]) -> (o: f32[N]) {
  var middle: f32[N]
  first: middle = scale(a)
  second: o = scale(middle)
}
# With reverse, no candidate is auto's own choice.
schedule both for chain { first.use(lanes); second.use(lanes); second.b.reverse(i) }
schedule many for scale {
  param P in {2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25} = 2
  param Q in {2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25} = 2
  b.split(i, i, p, P).split(i, i, q, Q)
}
"""
PARTS = """\
const GAIN = 2
kernel scale(a: f32[N]) -> (b: f32[N]) { b[i] = a[i] * GAIN }
schedule lanes for scale {
  param V in {4, 8} = 4
  b.vectorize(i, V)
}
"""
SCALE = ("k.plait", "--kernel", "scale", "--size", "N=64", "--threads", "1")
MANY = ("tune", *SCALE, "--schedule", "many", "--strategy", "random")


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "data"))
    monkeypatch.delenv("PLAIT_CACHE_MB", raising=False)
    monkeypatch.delenv("PLAIT_RECORDS", raising=False)
    Path("k.plait").write_text(SOURCE)
    Path("parts.plait").write_text(PARTS)


def plait(*words, **options):
    return subprocess.run([PLAIT, *words], capture_output=True, text=True, check=False, **options)


def reply(*words, **options):
    answer = json.loads(plait(*words, "--json", **options).stdout)
    assert answer["ok"], answer
    return answer


def failure(*words):
    error = json.loads(plait(*words, "--json").stdout)["error"]
    return f"{error['kind']}: {error['message']} {error['hint']}"


def stored():
    with contextlib.closing(sqlite3.connect(RECORDS, timeout=60)) as database:
        assert database.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        return set(database.execute("SELECT name FROM records WHERE name != ''"))


def replace_winner(**changes):
    heading, *records = map(json.loads, plait("records", "export").stdout.splitlines())
    (winner,) = (record for record in records if record["winner"])
    Path("edited").write_text(f"{json.dumps(heading)}\n{json.dumps(winner | changes)}\n")
    reply("records", "clear")
    assert reply("records", "import", "edited")["added"] == 1


def test_the_winner_is_printed_stored_and_used():
    done = plait("tune", *SCALE, "--budget", "3")
    assert done.stdout.startswith("schedule tuned for scale {")
    assert "3 candidates" in done.stderr
    assert "for itself" in done.stderr
    ran = reply("run", *SCALE, "--check")
    assert ran["schedule"] == "tuned"
    assert "stored" in ran["notes"][0]
    assert reply("show", *SCALE, "--schedule-text")["text"] == done.stdout.replace("tuned", "edited")
    assert [row["schedule"] for row in reply("bench", *SCALE, "--seconds", "0")["results"]][-2:] == ["tuned", "auto"]
    for other in (["--schedule", "auto"], ["--size", "N=65"], ["--set", "GAIN=3"], ["--target", "c"], ["--dynamic"]):
        assert reply("check", *SCALE, *other)["schedule"] == "auto"
    assert reply("check", *SCALE[:-1], "2")["schedule"] == "auto"
    assert "plait tune stores one" in failure("check", *SCALE, "--dynamic", "--schedule", "tuned")


def test_each_instance_has_its_own_params_and_a_rerun_resumes():
    words = ("tune", "k.plait", "--kernel", "chain", "--schedule", "both", "--size", "N=64", "--strategy", "grid")
    (first,) = reply(*words, "--budget", "3")["shapes"]
    (second,) = reply(*words, "--budget", "1m")["shapes"]
    tried = [{"first.V": 4, "second.V": 4} | trial["choices"] for trial in first["trials"] + second["trials"]]
    assert sorted(tuple(choices.values()) for choices in tried) == [(4, 4), (4, 8), (8, 4), (8, 8)]
    assert (second["resumed"], second["exhausted"]) == (3, True)
    assert second["speedup"] >= 1


def test_the_proof_and_the_limits_prune():
    words = ("tune", "k.plait", "--kernel", "shear", "--schedule", "tiles", "--size", "N=9,M=9", "--strategy", "grid")
    assert [trial["outcome"] for trial in reply(*words)["shapes"][0]["trials"]][1:] == ["refused"]
    assert "limit: no candidate can be used; for auto, code_bytes is" in failure(*words, "--at-most", "code_bytes=1")
    (shape,) = reply(*words, "--at-most", "code_bytes=99999", "--at-least", "spills=0")["shapes"]
    assert all(0 < finalist["figures"]["code_bytes"] <= 99999 for finalist in shape["finalists"])
    assert "no figure called spils did you mean" in failure(*words, "--at-most", "spils=0")


@pytest.mark.parametrize("dynamic", [[], ["--dynamic"]])
def test_several_shapes_make_one_schedule(dynamic):
    tuning = reply("tune", *SCALE, "--size", "N=1000", "--budget", "4", *dynamic)
    assert [shape["sizes"] for shape in tuning["shapes"]] == [{"N": 64}, {"N": 1000}]
    assert "specialize(N == 1000, tuned_2)" in tuning["text"]
    assert reply("run", *SCALE, "--check", *dynamic)["schedule"] == "tuned"
    Path("k.plait").write_text(SOURCE + tuning["text"])
    assert reply("run", *SCALE, "--size", "N=1000", "--schedule", "tuned", "--dynamic", "--check")["notes"] == []


def test_mistakes_are_named():
    assert "usage: a budget is" in failure("tune", *SCALE, "--budget", "soon")
    assert "usage: a strategy is" in failure("tune", *SCALE, "--strategy", "best")
    assert "input: the size N is not given" in failure("tune", "k.plait")
    assert "schedule: scale has no schedule called lane" in failure("tune", *SCALE, "--schedule", "lane")
    assert "target: this machine cannot run" in failure("tune", *SCALE, "--target", "aarch64")
    pick = ("tune", "k.plait", "--kernel", "pick", "--size", "N=5,M=40", "--budget", "1")
    assert "give valid ones" in failure(*pick)
    np.save("at.npy", np.arange(40, dtype=np.int32) % 5)
    assert reply(*pick, "--in", "at=at.npy")["alarms"] == []


def test_a_stored_winner_is_not_believed():
    shear = ("k.plait", "--kernel", "shear", "--size", "N=9,M=9")
    reply("tune", *shear, "--strategy", "heuristic")
    for schedule, cause in (
        ("schedule tuned for shear { A.reorder(j, i) }", "would change"),
        ('import "x"', "nothing but"),
    ):
        replace_winner(schedule=schedule)
        ran = reply("run", *shear, "--check")
        assert ran["schedule"] == "auto"
        assert cause in ran["notes"][0]
    old = "schedule tuned for shear { A.unroll(j, 7) }"
    replace_winner(schedule=old, compiler="plait 0.0.1", auto_time_s=100)
    ran = reply("check", *shear)
    assert ran["schedule"] == "auto"
    (shape,) = reply("tune", *shear, "--strategy", "heuristic")["shapes"]
    assert len(shape["finalists"]) == 2
    assert shape["speedup"] < 100


def test_ctrl_c_keeps_everything():
    terminal, its_end = pty.openpty()
    with subprocess.Popen([PLAIT, *MANY, "--json"], stdout=subprocess.PIPE, stderr=its_end, process_group=0) as tuner:
        os.close(its_end)
        shown = b""
        while not any(b"] %d trials" % count in shown for count in range(2, 100)):
            shown += os.read(terminal, 1000)
        os.killpg(tuner.pid, signal.SIGINT)
        tuning = json.load(tuner.stdout)
    os.close(terminal)
    assert (tuning["stopped"], tuning["alarms"]) == (True, [])
    assert reply(*MANY, "--budget", "1")["shapes"][0]["resumed"] == len(tuning["shapes"][0]["trials"])


def test_four_tuners_and_kills_lose_nothing():
    def start(seed):
        return subprocess.Popen([PLAIT, *MANY, "--seed", str(seed)], stdout=subprocess.DEVNULL)

    reply(*MANY, "--budget", "1")
    committed = first = stored()
    dice = random.Random(1)
    tuners = [start(seed) for seed in range(4)]
    try:
        kills = 0
        while kills < int(os.environ.get("PLAIT_KILLS", "8")) or committed == first:
            time.sleep(dice.uniform(0, 0.3))
            committed = committed | stored()
            victim = tuners.pop(dice.randrange(4))
            victim.kill()
            assert victim.wait() in (0, -signal.SIGKILL)
            kills += 1
            tuners.append(start(4 + kills))
            assert stored() >= committed
    finally:
        for tuner in tuners:
            tuner.kill()
            tuner.wait()


def test_an_edit_recompiles_only_what_depends_on_it():
    def cached():
        return [reply("run", "k.plait", "--kernel", name, "--size", "N=3", *more)["cached"] for name, *more in kernels]

    kernels = [("chain",), ("shear", "--size", "M=3")]
    assert cached() == [False, False]
    Path("k.plait").write_text("# a comment\n" + SOURCE)
    assert cached() == [True, True]
    Path("parts.plait").write_text(PARTS.replace("GAIN = 2", "GAIN = 3"))
    assert cached() == [False, True]
    listing = reply("cache", "list")
    assert (listing["hit_rate"], len(listing["entries"])) == (0.5, 3)
    assert "shear under auto for host at N=3,M=3" in plait("cache", "list").stdout
    assert reply("cache", "clear")["removed"] == 3
    assert cached() == [False, False]


def test_damaged_code_is_rebuilt():
    reply("run", *SCALE)
    (entry,) = Path("cache/plait").glob("*.code")
    sound = entry.read_bytes()
    entry.write_bytes(sound[:-1])
    assert reply("run", *SCALE, "--check")["cached"] is False
    assert entry.read_bytes() == sound
    entry.write_bytes(sound[:-1])
    assert "its digest is wrong" in plait("cache", "verify").stdout
    assert not entry.exists()


def test_a_full_or_unwritable_disk_costs_only_what_is_stored(monkeypatch):
    def fill_the_disk():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (200, 200))

    for _ in range(2):
        assert reply("run", *SCALE, "--check", preexec_fn=fill_the_disk)["cached"] is False
    assert [file.name for file in Path("cache/plait").iterdir()] == ["counts"]
    assert "nothing was stored" in reply(*MANY, "--budget", "1", preexec_fn=fill_the_disk)["notes"][0]
    RECORDS.write_text("This is not a database, although it is long enough to hold the header of one. " * 3)
    assert "not a database" in reply("run", *SCALE)["notes"][0]
    monkeypatch.setenv("XDG_CACHE_HOME", str(Path("k.plait").resolve()))
    assert reply("run", *SCALE, "--check")["cached"] is False
    assert "cannot be made" in reply("cache", "list")["off"]


def test_the_switches_leave_the_home_alone(monkeypatch):
    monkeypatch.setenv("PLAIT_CACHE_MB", "0")
    monkeypatch.setenv("PLAIT_RECORDS", "off")
    reply(*MANY, "--budget", "1")
    assert reply("run", *SCALE)["schedule"] == "auto"
    assert sorted(os.listdir()) == ["k.plait", "parts.plait"]
    monkeypatch.setenv("PLAIT_CACHE_MB", "lots")
    assert "input: PLAIT_CACHE_MB is 'lots'" in failure("run", *SCALE)


def test_records_leave_other_databases_and_their_own_alone(monkeypatch):
    reply("tune", *SCALE, "--budget", "1")
    before = RECORDS.read_bytes()
    assert "the database itself" in plait("records", "export", str(RECORDS)).stderr
    assert RECORDS.read_bytes() == before
    with contextlib.closing(sqlite3.connect("other.sqlite")) as other:
        other.execute("CREATE TABLE orders (item)")
    before = Path("other.sqlite").read_bytes()
    Path("old.jsonl").write_text("old")
    monkeypatch.setenv("PLAIT_RECORDS", "other.sqlite")
    assert "another program's database" in failure("records", "export", "old.jsonl")
    assert (Path("other.sqlite").read_bytes(), Path("old.jsonl").read_text()) == (before, "old")


def test_records_may_spell_a_count_as_a_float():
    reply("tune", *SCALE, "--budget", "1")
    Path("edited").write_text(plait("records", "export").stdout.replace('"version":1', '"version":1.0'))
    reply("records", "clear")
    assert reply("records", "import", "edited")["added"] > 0


def test_a_damaged_database_is_cleared_and_kept_aside():
    reply("tune", *SCALE, "--budget", "1")
    sound = RECORDS.read_bytes()
    for damaged in (b"not a database " * 99, sound[:4096] + bytes(len(sound) - 4096), sound[:5000]):
        RECORDS.write_bytes(damaged)
        assert "plait records clear" in failure("records", "export")
        assert Path(reply("records", "clear")["set_aside"]).read_bytes() == damaged
        assert reply("tune", *SCALE, "--budget", "1")["stored"]


def test_a_cache_that_cannot_be_cleared_says_so():
    reply("run", *SCALE)
    # Nobody, not even root, can unlink a folder.
    Path("cache/plait/stuck.code").mkdir()
    assert failure("cache", "clear").startswith("io: cannot clear the cache: ")
