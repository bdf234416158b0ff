"""Tuning from Python, here and on Ray."""

import json
import os
import signal
import time

import numpy as np
import plait
import pytest

from support import COMMAND, run

TEXT = """
kernel pick(a: f32[N], at: i32[M], gain: f32) -> (o: f32[M]) { o[i] = a[at[i]] * gain }
kernel twice(x: f32[N]) -> (y: f32[N]) { y[i] = 2 * x[i] }
schedule tiles for twice {
  param T in {2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17} = 2
  y.split(i, io, ii, T).vectorize(ii)
}"""
TILES = {"schedule": "tiles", "sizes": {"N": 500}, "threads": 1, "strategy": "grid"}


@pytest.fixture
def module(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "data"))
    monkeypatch.delenv("PLAIT_CACHE_MB", raising=False)
    monkeypatch.delenv("PLAIT_RECORDS", raising=False)
    return plait.parse(TEXT)


def test_later_compilations_take_the_winner_and_the_cache(module, tmp_path):
    tuning = module.tune(sizes=[{"N": 64}, {"N": 999}], budget=4, dynamic=True)
    assert "specialize(N == 999" in tuning.schedule
    assert [shape["sizes"] for shape in tuning.report["shapes"]] == [{"N": 64}, {"N": 999}]
    for kernel in (module.compile(), module.twice):
        assert "stored" in kernel.emit("notes")
        assert kernel.emit("schedule") == tuning.schedule.replace("tuned", "edited")
        assert np.array_equal(kernel(np.ones(999, np.float32)), np.full(999, 2))
    assert (tmp_path / "cache/plait/counts").read_text().split()[1:3] == ["1", "1"]
    assert module.compile(schedule="auto").emit("notes") == ""


def test_an_attribute_takes_a_winner_for_all_sizes_before_auto(module):
    module.tune(sizes={"N": 8}, dynamic=True, budget=1)
    module.twice(np.ones(5, np.float32))
    entries = json.loads(run(COMMAND, "cache", "list", "--json"))["entries"]
    assert [entry["label"] for entry in entries] == ["twice under tuned for host at any size"]


def test_inputs_are_used_and_mistakes_named(module):
    with pytest.raises(plait.Error, match="give valid ones"):
        module.tune("pick", sizes={"N": 3, "M": 50}, budget=1)
    inputs = {"at": np.arange(50, dtype=np.int32) % 3, "gain": np.float32(2)}
    assert module.tune("pick", sizes={"N": 3}, inputs=inputs, budget=1).report["shapes"][0]["sizes"]["M"] == 50
    with pytest.raises(plait.Error, match="pick has no input called o"):
        module.tune("pick", inputs={"o": np.zeros(3)})
    with pytest.raises(plait.Error, match="a budget is"):
        module.tune(budget=0)


def test_an_interrupt_is_raised_and_a_rerun_resumes(module):
    def interrupt(_spent, trials, _speedup):
        if trials == 2:
            signal.raise_signal(signal.SIGINT)

    with pytest.raises(KeyboardInterrupt):
        module.tune(**TILES, progress=interrupt)
    assert module.tune(**TILES, budget=1).report["shapes"][0]["resumed"] == 2


@pytest.fixture(scope="module")
def ray(tmp_path_factory):
    """A cluster of two CPUs that talks only to itself."""
    tmp_path, monkeypatch = tmp_path_factory.mktemp("home"), pytest.MonkeyPatch()
    monkeypatch.setenv("RAY_USAGE_STATS_ENABLED", "0")
    monkeypatch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")  # keeps it on the loopback address, on Linux too
    # Without this file Ray asks the clouds' metadata services where it is, even with its statistics off.
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
    import ray  # it reads the variables above

    ray.init(address="local", num_cpus=2, include_dashboard=False, object_store_memory=100_000_000)
    yield ray
    ray.shutdown()
    monkeypatch.undo()


def test_ray_survives_the_loss_of_a_worker(module, ray):
    killed = []

    def kill_one(_spent, trials, _speedup):
        if trials >= 4 and not killed:
            # On a busy machine, one worker may have run all these trials before the other has started.
            for _ in range(600):
                workers = [own["Pid"] for own in ray._private.state.actors().values() if own["State"] == "ALIVE"]
                if len(workers) == 2:
                    break
                time.sleep(0.1)
            assert len(workers) == 2
            os.kill(workers[0], signal.SIGKILL)
            killed.append(workers[0])

    (shape,) = module.tune(**TILES, budget=99, ray=True, progress=kill_one).report["shapes"]
    assert killed
    assert sorted(trial["choices"].get("T", 2) for trial in shape["trials"]) == list(range(2, 18))
    assert {trial["outcome"] for trial in shape["trials"]} <= {"measured", "slow"}


def test_ray_says_when_no_node_can_take_a_trial(module, ray, monkeypatch):
    with pytest.raises(plait.Error, match="no Ray node has 1 CPUs and a GPU"):
        module.tune(**TILES, target="cuda:sm_80", ray=True)

    @ray.remote(num_cpus=2)
    class Holder:
        def ready(self):
            pass

    holder = Holder.remote()
    ray.get(holder.ready.remote())
    monkeypatch.setattr("plait._cluster._SECONDS_TO_START", 1)
    with pytest.raises(plait.Error, match="no Ray node has had 1 CPUs free"):
        module.tune(**TILES, budget=2, ray=True)
    ray.kill(holder)
