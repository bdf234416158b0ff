"""The command line as a user meets it."""

from pathlib import Path

import numpy as np
import pytest
from command import failure, plait, reply
from PIL import Image

SOURCE = """\
kernel shear(inout A: f32[N, M]) {
  for i in 1..N, j in 0..M - 1 { A[i, j] = A[i - 1, j + 1] + 1 }
}
schedule swapped for shear {
  A.reorder(j, i)
}
kernel invert(image: u8[H, W, 3]) -> (out: u8[H, W, 3]) { out[y, x, c] = 255 - image[y, x, c] }
kernel pick(a: f32[N], at: i32[M]) -> (o: f32[M]) { o[i] = a[at[i]] }
const BIAS = 0
kernel blur(a: f32[H, W], gain: f32) -> (o: f32[H - 2, W]) {
  let p[y, x] = a[y, x] * gain
  o[y, x] = p[y, x] + p[y + 1, x] + p[y + 2, x] + BIAS
}
schedule rows for blur {
  param V in {4, 8} = 8
  o.vectorize(x, V).parallel(y)
  p.compute_at(o, y).prefetch(a, y, 1)
}
kernel twice(a: f32[H, W], gain: f32) -> (o: f32[H - 4, W]) {
  var middle: f32[H - 2, W]
  first: middle = blur(a, gain)
  second: o = blur(middle, gain)
}
schedule both for twice { first.use(rows, V = 4); second.use(rows) }
"""
BLUR = ("k.plait", "--kernel", "blur")
SIZE = ("--size", "H=10,W=9")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("k.plait").write_text(SOURCE)


def blurred(a, gain):
    p = a * np.float32(gain)
    return p[:-2] + p[1:-1] + p[2:]


def random_rows(height=6, width=11):
    return np.random.default_rng(1).uniform(-1, 1, (height, width)).astype(np.float32)


@pytest.mark.parametrize("command", ["check", "show", "run", "test", "bench"])
def test_help_lists_each_command_with_an_example(command):
    assert command in plait("--help").stdout
    done = plait(command, "--help")
    assert done.returncode == 0
    assert f"plait {command} examples/" in done.stdout


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (("check",), "file is required"),
        (("check", "k.plait", "--fast"), "--fast"),
        (("check", "k.plait", "--size", "H=ten"), "whole numbers"),
        (("run", "k.plait", "--in", "a.npy"), "NAME=VALUE"),
        (("run", "k.plait", "--threads", "0"), "--threads"),
        (("check", "k.plait", "--schedule", "naive", "--schedule", "auto"), "one schedule"),
        (("compile", "k.plait", "-o", "k.o", "--schedule", ""), "--schedule is given an empty value"),
        (("show", "k.plait", "--ir", ""), "--ir is given an empty value"),
        (("bench", "k.plait", "--seconds", "nan"), "not nan"),
        ((), "the commands are check, show"),
        (("chek", "k.plait"), "did you mean check?"),
        (("cache", "empty"), "list, verify, clear"),
        (("show", "k.plait", "--dep"), "did you mean --deps?"),
        (("run", "k.plait", "--sizes=H=1"), "did you mean --size?"),
        (("run", "k.plait", "--size", "H=4", "W=4"), "as one word"),
        (("run", "k.plait", "--size", "H=4, W=4", "--out", "o=o.bmp"), ".npy, .png and .jpg"),
    ],
)
def test_wrong_usage(words, cause):
    failure("usage", cause, *words)
    done = plait(*words)
    assert (done.returncode, done.stdout) == (2, "")
    assert cause in done.stderr


@pytest.mark.parametrize(
    ("kind", "cause", "words"),
    [
        ("io", "absent.plait", ("check", "absent.plait")),
        ("type", "blur", ("check", "k.plait", "--kernel", "blurr")),
        ("schedule", "rows", ("check", *BLUR, "--schedule", "row")),
        ("target", "x86-64-v3", ("check", *BLUR, "--target", "x86-64-v9")),
        ("input", "no size called Q", ("check", *BLUR, "--size", "Q=1")),
        ("input", "no size called Q", ("compile", *BLUR, "--size", "Q=1", "--dynamic", "-o", "k.o")),
        ("input", "--size H=64,W=64", ("run", *BLUR)),
        ("input", "H - 2", ("run", *BLUR, "--size", "H=1,W=1")),
        ("input", "no input called b", ("run", *BLUR, *SIZE, "--in", "b=1")),
        ("input", "gain takes a value of type f32", ("run", *BLUR, *SIZE, "--in", "gain=loud")),
        ("input", "no output called a", ("run", *BLUR, *SIZE, "--out", "a=a.npy")),
        ("input", "--in gives an input", ("run", *BLUR, *SIZE, "--set", "gain=2")),
        ("input", "random unless --in gives them: a, at", ("run", "k.plait", "--kernel", "pick", "--size", "N=1,M=9")),
        ("io", "a: ", ("run", *BLUR, "--in", "a=absent.npy")),
        ("io", "o: there is no folder", ("run", *BLUR, *SIZE, "--out", "o=absent/o.npy")),
        ("limit", "memory", ("run", *BLUR, "--schedule", "naive", "--size", "H=10000000,W=10000000")),
    ],
)
def test_faults(kind, cause, words):
    failure(kind, cause, *words)


def test_a_refusal_has_a_place_and_a_witness():
    words = ("check", "k.plait", "--kernel", "shear", "--schedule", "swapped")
    error = failure("illegal", "skew(j, i, 1)", *words)
    assert (error["file"], error["line"], error["column"]) == ("k.plait", 5, 5)
    assert error["witness"]["distance"] == [1, -1]
    assert [each["at"] for each in error["witness"]["iterations"]] == [{"i": 1, "j": 1}, {"i": 2, "j": 0}]
    done = plait(*words)
    assert (done.returncode, done.stdout) == (1, "")
    assert done.stderr.startswith("k.plait:5:5: error: reorder(j, i) would change the result\n")
    assert "^^^^^^^^^^^^^" in done.stderr
    assert "\033" not in done.stderr


def test_json_survives_a_file_that_is_not_text():
    Path("noise.plait").write_bytes(b'import "\xff\xc0"')
    failure("io", "", "check", "noise.plait")


def test_check_says_why_a_schedule_is_legal():
    (dependence,) = reply("check", "k.plait", "--kernel", "shear", "--schedule", "naive")["dependences"]
    assert (dependence["kind"], dependence["distance"], dependence["carried_by"]) == ("flow", ["1", "-1"], ["i"])


@pytest.mark.parametrize("flags", [(), ("--dynamic",), ("--sanitize",), ("--threads", "3"), ("--set", "V=3")])
def test_run_gives_numpys_bits(flags):
    a = random_rows()
    np.save("a.npy", a)
    words = ("--schedule", "rows", "--in", "a=a.npy", "--in", "gain=0.3", "--out", "o=o.npy", "--check")
    answer = reply("run", *BLUR, *words, *flags)
    assert (answer["sizes"], answer["checked"]) == ({"H": 6, "W": 11}, True)
    assert np.load("o.npy").tobytes() == blurred(a, 0.3).tobytes()


@pytest.mark.parametrize("change", [np.asfortranarray, lambda a: a.astype(">f4"), lambda a: a[:, :0]])
def test_run_reads_arrays_however_numpy_wrote_them(change):
    a = change(random_rows())
    np.save("a.npy", a)
    reply("run", *BLUR, "--in", "a=a.npy", "--in", "gain=2", "--set", "BIAS=1", "--out", "o=o.npy")
    np.testing.assert_array_equal(np.load("o.npy"), blurred(a, 2) + 1)


def test_an_inout_array_is_read_and_written():
    np.save("a.npy", np.zeros((3, 3), np.float32))
    reply("run", "k.plait", "--kernel", "shear", "--in", "A=a.npy", "--out", "A=a.npy")
    assert np.load("a.npy").tolist() == [[0, 0, 0], [1, 1, 0], [2, 1, 0]]


def test_a_wrong_array_is_named():
    words = ("run", *BLUR, "--in", "a=a.npy")
    np.save("a.npy", np.zeros(4, np.float32))
    failure("input", "a is f32[4], but the kernel takes f32[H, W]", *words)
    np.save("a.npy", random_rows())
    failure("input", "a is f32[6, 11]", *words, "--size", "W=12")
    Path("a.npy").write_bytes(Path("a.npy").read_bytes()[:-5])
    assert failure("input", "cut off", *words)["message"].startswith("a: ")


def test_a_bad_index_saves_nothing():
    np.save("at.npy", np.array([0, 7], np.int32))
    words = ("--kernel", "pick", "--size", "N=3", "--in", "at=at.npy", "--out", "o=o.npy")
    assert "found 7" in failure("input", "a[at[i]] on line 8", "run", "k.plait", *words)["message"]
    assert not Path("o.npy").exists()


@pytest.mark.parametrize(("name", "mode"), [("a.png", "RGB"), ("a.png", "P"), ("a.png", "L"), ("a.jpg", "RGB")])
def test_images_in_and_out(name, mode):
    y, x = np.mgrid[:24, :32]
    Image.fromarray(np.dstack([4 * y, 4 * x, 2 * (x + y)]).astype(np.uint8)).convert(mode).save(name)
    wanted = 255 - np.asarray(Image.open(name).convert("RGB"), int)
    for result, tolerance in (("o.png", 0), ("o.jpg", 0 if mode == "P" else 8)):
        reply("run", "k.plait", "--kernel", "invert", "--in", f"image={name}", "--out", f"out={result}")
        got = np.asarray(Image.open(result), int)
        assert got.shape == wanted.shape
        if result == "o.png" or mode != "P":
            assert np.abs(got - wanted).max() <= tolerance


def test_a_damaged_image_is_named():
    Image.new("RGB", (9, 9)).save("a.png")
    Path("a.png").write_bytes(Path("a.png").read_bytes()[:45])
    failure("input", "image: ", "run", "k.plait", "--kernel", "invert", "--in", "image=a.png")


def test_profile_counts_recomputation_and_memory():
    answer = reply("run", *BLUR, *SIZE, "--schedule", "rows", "--profile", "--threads", "1")
    stages = {each["stage"]: each for each in answer["profile"]}
    assert stages["p"]["recomputation"] == pytest.approx(3 * 8 / 10)
    assert stages["o"]["recomputation"] == 1
    assert 3 * 9 * 4 <= stages["p"]["peak_bytes"] < 10 * 9 * 4
    assert sum(each["share"] for each in stages.values()) == pytest.approx(1, abs=0.01)


def test_test_tries_every_schedule():
    results = reply("test", *BLUR)["results"]
    assert [each["schedule"] for each in results] == ["naive", "rows", "auto"]
    assert all(each["agreed"] >= 8 for each in results)
    failure("illegal", "reorder(j, i)", "test", "k.plait", "--kernel", "shear")


@pytest.mark.parametrize(("target", "kept", "skipped"), [("host", "rows", "grid"), ("simt", "grid", "rows")])
def test_schedules_for_the_other_family_are_skipped_unless_named(target, kept, skipped):
    Path("k.plait").write_text(SOURCE + "schedule grid for blur { p.inline(); o.bind(y, block_x) }")
    words = (*BLUR, *SIZE, "--target", target)
    for answer in (reply("test", *words), reply("bench", *words, "--seconds", "0")):
        assert [each["schedule"] for each in answer["results"]][-2:] == [kept, "auto"]
        assert answer["skipped"] == [skipped]
    failure("schedule", "GPU", "test", *words, "--schedule", skipped)


@pytest.mark.parametrize(
    ("kind", "words"),
    [
        ("input", ("run", "--check")),
        ("input", ("test",)),
        ("input", ("bench",)),
        ("limit", ("tune", "--strategy=heuristic")),
    ],
)
def test_rounding_that_a_relaxed_kernel_magnifies_is_not_called_a_bug(kind, words, monkeypatch):
    monkeypatch.setenv("PLAIT_RECORDS", "off")
    Path("k.plait").write_text("""
        kernel k(a: f32[M, N]) -> (o: i32[M]) {
          numerics relaxed
          let total[y] = sum(a[y, x] for x in 0..N)
          o[y] = bitcast(i32, total[y])
        }""")
    failure(kind, "relaxed numerics", *words, "k.plait", "--size", "M=20,N=1000")
    assert [path.name for path in Path().iterdir()] == ["k.plait"]


def test_a_broken_schedule_is_not_skipped():
    Path("k.plait").write_text(SOURCE + "schedule other for blur { p.compute_inline() }")
    failure("schedule", "did you mean inline?", "test", *BLUR, *SIZE)


@pytest.mark.parametrize(("words", "kernel"), [((), "pick"), (("--kernel", "shear"), "shear")])
def test_a_symbol_that_names_a_kernel_makes_it_the_default(words, kernel):
    assert reply("compile", "k.plait", "--symbol", "pick", "-o", "k.o", *words)["kernel"] == kernel
    assert f"The kernel {kernel}," in Path("k.h").read_text()


def test_a_size_cannot_have_two_values():
    Path("k.plait").write_text("kernel ones(n: size) -> (o: f32[n]) { o[i] = 1 }")
    assert reply("run", "k.plait", "--size", "n=3", "--in", "n=3")["sizes"] == {"n": 3}
    failure("usage", "both 4 and 3", "run", "k.plait", "--size", "n=4", "--in", "n=3")


def test_a_depfile_escapes_what_make_would_read():
    Path("a #$я.plait").write_text(SOURCE)
    reply("compile", "a #$я.plait", "--schedule", "naive", "-o", "k.c", "--depfile", "k.d")
    assert Path("k.d").read_text() == "k.c: a\\ \\#$$я.plait\n"


def test_run_says_what_it_was_not_given():
    printed = plait("run", *BLUR, *SIZE, "--in", "gain=2").stdout
    assert "Random inputs: a\n" in printed
    assert "schedules (rows) apply only if --schedule names one" in printed


def test_bench_compares_schedules():
    words = ("--schedule", "naive", "--schedule", "rows", "--seconds", "0", "--batch", "2", "--input-ring", "2")
    results = reply("bench", *BLUR, *SIZE, *words)["results"]
    assert [each["schedule"] for each in results] == ["naive", "rows"]
    for each in results:
        assert 0 < each["min_s"] <= each["median_s"]
        assert min(each["gflops"], each["compile_s"]) > 0


@pytest.mark.parametrize(
    ("view", "expected"),
    [
        ((), "parallel"),
        (("--deps",), "flow on p"),
        (("--ir", "flatten"), "stride0"),
        (("--ir", "llvm"), "<8 x float>"),
        (("--asm", "--target", "x86-64-v3"), "vaddps"),
        (("--schedule-text",), "vectorize(x, 8)"),
    ],
)
def test_show_views(view, expected):
    done = plait("show", *BLUR, "--schedule", "rows", *view)
    assert done.returncode == 0, done.stderr
    assert expected in done.stdout


@pytest.mark.parametrize(("kernel", "schedule"), [("blur", "rows"), ("blur", "auto"), ("twice", "both")])
def test_schedule_text_pasted_back_gives_the_same_nest(kernel, schedule):
    words = ("show", "k.plait", "--kernel", kernel, "--schedule")
    Path("k.plait").write_text(SOURCE + reply(*words, schedule, "--schedule-text")["text"])
    assert reply(*words, "edited")["text"] == reply(*words, schedule)["text"]


def test_an_unknown_pass_lists_the_known():
    failure("target", "flatten", "show", "k.plait", "--ir", "nothing")


def test_check_runs_the_lowered_code_on_symbols(tmp_path):
    source = tmp_path / "kernels.plait"
    source.write_text(SOURCE)
    blur = ("check", source, "--kernel", "blur", "--schedule", "rows", "--symbolic")
    assert reply(*blur, "--size", "H=9,W=35", "--dynamic")["symbolic"] == {"lowered": True, "sampled": []}
    failure("input", "the sizes H, W are not given", *blur)
    failure("limit", "give smaller sizes", *blur, "--size", "H=4000,W=4000")
    pick = ("check", source, "--kernel", "pick", "--symbolic", "--size", "N=5")
    assert reply(*pick, "--size", "M=40")["symbolic"]["sampled"] == ["at"]
    np.save(tmp_path / "at.npy", np.int32([0, 5]))
    failure("input", "a[at[i]] on line 8 is out of range", *pick, "--in", f"at={tmp_path / 'at.npy'}")


@pytest.mark.parametrize(
    ("scalar", "body", "count", "warns"),
    [
        ("f32", "o = sum(a[k] for k in 0..N) / f32(N)", 50_000_000, True),
        ("f32", "o = 0; for k in 0..N { o += a[k] }", 2_000_000, True),
        ("bf16", "o = sum(a[k] for k in 0..N)", None, True),
        ("f32", "o = sum(a[k] for k in 0..N)", 9000, False),
        ("f32", "o = sum(a[k] for k in 0..N)", None, False),
        ("f16", "o = f16(sum(f32(a[k]) for k in 0..N))", None, False),
        ("f32", "o = tree_sum(a[k] for k in 0..N)", 50_000_000, False),
        ("f64", "o = sum(a[k] for k in 0..N)", 50_000_000, False),
    ],
)
def test_check_warns_of_sums_that_lose_small_terms(scalar, body, count, warns):
    Path("sum.plait").write_text(f"kernel f(a: {scalar}[N]) -> (o: {scalar}) {{\n  {body}\n}}\n")
    words = ("check", "sum.plait", *(("--size", f"N={count}") if count else ()))
    found = [(each["kind"], each["line"], "tree_sum" in each["hint"]) for each in reply(*words)["warnings"]]
    assert found == [("precision", 2, True)] * warns
    assert ("sum.plait:2:" in plait(*words).stdout and "warning: this" in plait(*words).stdout) == warns
