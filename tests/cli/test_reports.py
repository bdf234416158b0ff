"""Reports, what is said from them, and the evidence that bench keeps."""

import hashlib
import json
import re
import subprocess
from pathlib import Path

import pytest
from command import ROOT, failure, plait, reply

MATMUL = (
    "kernel matmul(A: f32[M, K], B: f32[K, N]) -> (C: f32[M, N]) { C[i, j] = sum(A[i, k] * B[k, j] for k in 0..K) }"
)
SOURCE = """\
import "parts/matmul.plait"
schedule rows for matmul { C.reorder(i, k, j).vectorize(j, 8).parallel(i) }
schedule tiled for matmul {
  param T in {32, 512} = 32
  C.tile(i, j, io, jo, ii, ji, T, T).split(k, ko, ki, T).reorder(io, jo, ko, ii, ki, ji).vectorize(ji, 8).parallel(io)
}
schedule registers for matmul {
  param ROWS in {4, 16} = 4
  C.tile(i, j, io, jo, ii, ji, ROWS, 16).reorder(k, ii, ji).vectorize(ji).unroll(ii)
}

kernel scale(a: f32[M, N]) -> (o: f32[M, N]) { o[y, x] = 2 * a[y, x] }
schedule down for scale { o.reorder(x, y).vectorize(y, 8) }
schedule along for scale { o.vectorize(x, 8) }
schedule threads for scale { o.vectorize(x, 8).parallel(y) }
schedule ahead for scale { param DEPTH in {1, 4} = 4; o.vectorize(x, 8).pipeline(x, DEPTH) }
schedule by_size for scale { specialize(N >= 8, along) }

kernel blur(a: f32[M, N]) -> (o: f32[M - 2, N]) {
  let p[y, x] = sqrt(a[y, x]) * 3 + 1
  o[y, x] = p[y, x] + p[y + 1, x] + p[y + 2, x]
}
schedule again for blur { p.compute_at(o, y) }
schedule inlined for blur { p.inline() }
schedule sliding for blur { p.store_root().compute_at(o, y) }
"""
SIZES = {"matmul": "M=1024,N=1024,K=1024", "scale": "M=1024,N=1024", "blur": "M=1024,N=1024"}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    Path("parts").mkdir()
    Path("parts/matmul.plait").write_text(MATMUL)
    Path("k.plait").write_text(SOURCE)


def compiled(what, *flags, target="x86-64-v3", name="r.json", output="k.o"):
    """`what` is a kernel, a schedule, and then any bindings."""
    kernel, schedule, *bindings = what.split()
    choices = ("--kernel", kernel, "--schedule", schedule, "--size", SIZES[kernel], *(f"--set={b}" for b in bindings))
    reply("compile", "k.plait", *choices, "--target", target, "--threads", "4", "-o", output, "--report", name, *flags)
    return json.loads(Path(name).read_text())


def at(report, path):
    for step in re.findall(r"\w+", path):
        report = report[int(step) if isinstance(report, list) else step]
    return report


@pytest.mark.parametrize(
    ("kind", "faulty", "mended"),
    [
        ("no_tiling", "matmul rows", "matmul tiled"),
        ("no_tiling", "blur naive", "blur sliding"),
        ("tile_overflow", "matmul tiled T=512", "matmul tiled T=32"),
        ("strided_lanes", "scale down", "scale along"),
        ("spills", "matmul registers ROWS=16", "matmul registers ROWS=4"),
        ("little_parallelism", "scale along", "scale threads"),
        ("little_parallelism", "matmul tiled T=512", "matmul tiled T=128"),
        ("recomputation", "blur again", "blur sliding"),
        ("recomputation", "blur inlined", "blur sliding"),
        ("pipeline_depth", "scale ahead", "scale ahead DEPTH=1"),
    ],
)
def test_a_suggestion_goes_once_the_schedule_is_mended(kind, faulty, mended):
    report = compiled(faulty)
    (found,) = (each for each in reply("report", "suggest", "r.json")["suggestions"] if each["kind"] == kind)
    assert found["confidence"] in {"high", "medium", "low"}
    assert found["evidence"] and found["evidence"] == {path: at(report, path) for path in found["evidence"]}
    assert found["experiment"] in plait("report", "suggest", "r.json").stdout
    compiled(mended)
    assert kind not in [each["kind"] for each in reply("report", "suggest", "r.json")["suggestions"]]


def disassembled(path):
    """Each function's (address, text) pairs, without the padding after it, and the sum of the functions' sizes."""
    symbols = subprocess.check_output(["llvm-nm-22", "--print-size", path], text=True)
    spans = [(int(a, 16), int(n, 16)) for a, n in re.findall(r"^(\w+) (\w+) [tT] [^$]", symbols, re.M)]
    listing = subprocess.check_output(["llvm-objdump-22", "-d", "--no-show-raw-insn", path], text=True)
    code = [(int(address, 16), text) for address, text in re.findall(r"^ +(\w+):\s+([^#\n].*)", listing, re.M)]
    return [each for each in code if any(a <= each[0] < a + n for a, n in spans)], sum(n for _, n in spans)


@pytest.mark.parametrize(
    ("target", "rows", "register", "multiply_add", "on_stack"),
    [
        ("x86-64-v3", 4, r"%[xyz]mm(\d+)", "vfmadd", r"\(%rsp\)"),
        ("x86-64-v3", 16, r"%[xyz]mm(\d+)", "vfmadd", r"\(%rsp\)"),
        ("aarch64", 16, r"[\s{][vqds](\d+)", "fmla", r"\[sp"),
    ],
)
def test_static_counts_agree_with_the_object_file(target, rows, register, multiply_add, on_stack):
    counts = compiled(f"matmul registers ROWS={rows}", target=target)["targets"][0]["static"]
    code, size = disassembled("k.o")
    code = [(address, text.split("# ")[0].strip()) for address, text in code]
    assert counts["code_bytes"] == size
    assert counts["instructions"] == sum("nop" not in text for _, text in code)
    assert counts["vector_registers"] == len({number for _, text in code for number in re.findall(register, text)})

    # The hot loop is the shortest backward jump around a multiply-add.
    jumps = [(int(m[1], 16), i) for i, (_, text) in enumerate(code) if (m := re.match(r"(?:j|b\.|cb).*?0x(\w+)", text))]
    bodies = [[each for each in code[: end + 1] if each[0] >= start] for start, end in jumps]
    body = min((each for each in bodies if any(multiply_add in text for _, text in each)), key=len)
    texts = [text for _, text in body]
    slots = [text for text in texts if re.search(on_stack, text)]
    spills = [text for text in slots if text.startswith("st") or text.endswith("(%rsp)")]
    hot = counts["hot_loops"][0]
    assert hot["loop"] == "k"
    assert hot["code_bytes"] == code[code.index(body[-1]) + 1][0] - body[0][0]
    assert hot["mix"]["fma"] == sum(multiply_add in text for text in texts)
    assert hot["vector_registers"] == len({number for text in texts for number in re.findall(register, text)})
    assert (hot["spills"], hot["reloads"]) == (len(spills), len(slots) - len(spills))
    assert (hot["vector_spills"] > 0) == (rows == 16)


def test_identity_names_the_source_the_artifact_and_every_binding():
    identity = compiled("matmul tiled")["identity"]
    assert identity["artifact"]["sha256"] == hashlib.sha256(Path("k.o").read_bytes()).hexdigest()
    assert identity["files"][1]["sha256"] == hashlib.sha256(MATMUL.encode()).hexdigest()
    assert (identity["bindings"], identity["params"], identity["numerics"]) == ({}, {"T": 32}, "exact")
    Path("parts/matmul.plait").write_text(MATMUL + "\n")
    assert compiled("matmul tiled")["identity"]["source_sha256"] != identity["source_sha256"]


def test_each_instance_has_its_own_schedule():
    source = ROOT / "examples/row_sums.plait"
    reply("compile", source, "--schedule", "expert", "--target", "x86-64-v3", "-o", "k.o", "--report", "r.json")
    _, left, right = reply("report", "show", "r.json")["report"]["targets"][0]["nests"][0]["instances"]
    assert (left["params"], right["params"]) == ({"AHEAD": 3, "COPIES": 4}, {"AHEAD": 1, "COPIES": 1})
    assert left["stages"][0]["pipeline"] == {"loop": "n", "depth": 4, "queued_values": 4 * 4 * 8}
    assert right["stages"][0]["pipeline"] == {"loop": "n", "depth": 2, "queued_values": 2 * 4 * 8}
    assert [(each["stages"][0]["unroll"], each["stages"][0]["vector_width"]) for each in (left, right)] == [
        (16, 8),
        (4, 8),
    ]


def test_what_is_not_known_is_absent():
    known = compiled("blur sliding")["targets"][0]["nests"][0]
    (ring,) = known["instances"][0]["allocations"]
    assert (ring["folds"], ring["bytes"]) == ({"y": 4}, 4 * 1024 * 4)
    assert "assumed_size" not in known["model"]
    (target,) = compiled("blur sliding", "--dynamic", target="c")["targets"]
    assert "bytes" not in target["nests"][0]["instances"][0]["allocations"][0]
    assert target["nests"][0]["model"]["assumed_size"] == 1024
    assert "static" not in target
    Path("k.plait").write_text("kernel scale(a: f32[M], at: i32[N]) -> (o: f32[N]) { o[i] = a[at[i]] }")
    model = at(compiled("scale naive"), "targets.0.nests.0.model")
    assert model["assumed_indices"] and "working_set_bytes" not in model


def test_a_hot_loop_without_lanes_is_named_by_show_and_by_the_report():
    shown = reply("show", "k.plait", "--kernel", "blur", "--schedule", "inlined", "--threads", "1")
    assert [(each["kind"], each["stage"], each["line"]) for each in shown["remarks"]] == [("no_lanes", "o", 21)]
    assert at(compiled("blur inlined"), "targets.0.nests.0.remarks.0") == shown["remarks"][0]
    assert "k.plait:21: o has no lanes" in plait("report", "suggest", "r.json").stdout


def test_the_passes_of_release_0_1_can_still_be_asked_for():
    def after(name):
        return plait("show", "k.plait", "--kernel", "scale", "--schedule", "down", "--ir", name).stdout

    assert after("interleave") == after("taps") == after("coalesce") != after("peel") == after("versions")


def test_masks_and_gathers_are_counted_for_each_variant_and_level():
    assert at(compiled("scale down"), "targets.0.nests.0.instances.0.stages.0.static.gathers") > 0
    for target in compiled("scale by_size", "--dynamic", target="x86-64-v3,x86-64-v4")["targets"]:
        wide, narrow = target["nests"]
        assert (wide["condition"], "condition" in narrow) == ("N >= 8", False)
        assert [at(nest, "instances.0.stages.0.static.masked") > 0 for nest in (wide, narrow)] == [True, False]
        assert 0 < target["static"]["code_bytes"] < disassembled("k.o")[1]


def test_detail_adds_the_passes():
    assert "passes" not in compiled("matmul tiled")["compiler"]
    compiler = compiled("matmul tiled", "--report-detail")["compiler"]
    passes = {each["pass"]: each for each in compiler["passes"]}
    assert passes["llvm emit"]["ir_size"] > passes["llvm optimise"]["ir_size"] > 0
    assert "ir_size" not in passes["parse"]
    assert 0 < sum(each["peak_growth_bytes"] for each in passes.values()) < compiler["peak_bytes"]
    assert sum(compiler["parts_s"].values()) == pytest.approx(compiler["time_s"])
    assert re.search(r"llvm optimise +[\d.]+ ms", plait("report", "show", "r.json").stdout)
    proved = reply("check", ROOT / "examples/matmul.plait", "--schedule", "fast", "--time-passes")
    assert proved["compiler"]["parts_s"].keys() == {"plait", "isl"}


@pytest.mark.parametrize(("target", "form"), [("riscv", "o"), ("simt", None)])
def test_a_run_adds_what_the_emulator_counted(target, form):
    run = reply("run", "k.plait", "--kernel", "scale", "--size", "M=4,N=8", "--target", target, "--report", "r.json")
    report = reply("report", "show", "r.json")["report"]
    assert report["targets"][0]["emulated"] == run["emulated"]
    assert report["targets"][0]["backend"] and "static" not in report["targets"][0]
    assert report["identity"].get("artifact", {}).get("form") == form


def test_a_gpu_report_has_traffic_and_no_times():
    report = compiled("scale auto", target="cuda:sm_90", output="k.ptx")
    assert report["identity"]["artifact"]["sha256"] == hashlib.sha256(Path("k.ptx").read_bytes()).hexdigest()
    nest = report["targets"][0]["nests"][0]
    assert "thread_x" in nest["instances"][0]["stages"][0]["bound"]
    assert nest["model"]["off_chip_bytes"] == 2 * 4 * 1024 * 1024
    assert "estimate_s" not in nest["model"]
    assert "shared_bytes" in plait("report", "show", "r.json").stdout


def test_a_run_reports_its_cache_hits(monkeypatch, tmp_path):
    monkeypatch.delenv("PLAIT_CACHE_MB", raising=False)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    for counted in ("cache_misses", "cache_hits"):
        reply("run", "k.plait", "--kernel", "scale", "--schedule", "along", "--size", "M=4,N=8", "--report", "r.json")
        assert reply("report", "show", "r.json")["report"]["compiler"]["counts"] == {counted: 1}


def test_diff_compares_schedules():
    compiled("matmul rows", name="a.json")
    compiled("matmul tiled", name="b.json")
    answer = reply("report", "diff", "a.json", "b.json")
    deltas = {each.pop("field"): each for each in answer["deltas"]}
    assert (answer["observational"], answer["mismatches"]) == (False, [])
    assert deltas["model.L2.traffic_bytes"]["ratio"] < 0.1
    assert deltas["params.T"] == {"after": 32}
    assert plait("report", "diff", "a.json", "a.json").stdout == "No figure differs.\n"
    compiled("matmul tiled T=32", name="a.json")
    assert reply("report", "diff", "a.json", "b.json")["deltas"] == []


@pytest.mark.parametrize(
    ("field", "flags", "target", "text"),
    [
        ("bindings.T", ["--set", "T=16"], "x86-64-v3", MATMUL),
        ("sizes.K", ["--size", "K=8"], "x86-64-v3", MATMUL),
        ("target", [], "aarch64", MATMUL),
        ("source_sha256", [], "x86-64-v3", MATMUL + " "),
        ("numerics", [], "x86-64-v3", MATMUL.replace("{", "{ numerics relaxed")),
    ],
)
def test_diff_refuses_other_identities(field, flags, target, text):
    compiled("matmul tiled", name="a.json")
    Path("parts/matmul.plait").write_text(text)
    compiled("matmul tiled", *flags, target=target, name="b.json")
    notes = failure("input", "--force", "report", "diff", "a.json", "b.json")["notes"]
    assert field in [note.split()[0] for note in notes]
    forced = reply("report", "diff", "a.json", "b.json", "--force")
    assert forced["observational"] and field in [each["field"] for each in forced["mismatches"]]
    assert "observational" in plait("report", "diff", "a.json", "b.json", "--force").stdout


def test_damaged_reports_are_refused():
    compiled("scale along")
    good = Path("r.json").read_text()
    for kind, cause, text in [
        ("input", "not JSON", good[: len(good) // 2]),
        ("input", "zero byte", good + "\0]"),
        ("input", "not a report", "[]"),
        ("input", "of version 2", good.replace('"version": 1', '"version": 2')),
        ("input", 'two fields called "version"', good.replace('"version": 1', '"version": 1, "version": 1')),
        ("input", "identity.kernel is missing", good.replace('"kernel"', '"colonel"')),
        ("input", "stages[0].unroll should be a number", good.replace('"unroll": 1', '"unroll": "1"')),
        ("input", "static.spills should not be negative", re.sub(r'"spills": \d+', '"spills": -1', good)),
        ("input", "targets is empty", json.dumps(json.loads(good) | {"targets": []})),
        ("limit", "nests more than", "[" * 100000),
        ("limit", "values", "[" + "0," * 1000001 + "0]"),
    ]:
        Path("bad.json").write_text(text)
        failure(kind, cause, "report", "show", "bad.json")
    with open("bad.json", "w") as file:
        file.truncate(65 << 20)
    failure("limit", "bad.json", "report", "suggest", "bad.json")
    Path("odd.json").write_text(good.replace('"along"', '"\\u001b[2J"'))
    assert "under ?[2J" in plait("report", "show", "odd.json").stdout


BENCH = ("bench", "k.plait", "--kernel", "matmul", "--size", "M=8,N=16,K=4", "--seconds", "0", "--threads", "1")


def test_bench_says_whether_its_inputs_are_hot():
    assert "Hot inputs: every call uses the same 896 B" in plait(*BENCH, "--schedule", "rows").stdout
    answer = reply(*BENCH, "--schedule", "rows", "--input-ring", "3", "--batch", "5")
    assert (answer["inputs"], answer["inputs_fit_in"], answer["results"][0]["batch"]) == ("cold", "L1", 5)
    assert answer["results"][0]["median_s"] == sorted(answer["results"][0]["samples_s"])[1]


def test_a_bundle_holds_enough_to_run_again():
    answer = reply(*BENCH, "--schedule", "rows", "--schedule", "naive", "--bundle", "kept")
    settings = json.loads(Path("kept/settings.json").read_text())
    assert json.loads(Path("kept/timings.json").read_text())["results"] == answer["results"]
    identity = reply("report", "show", "kept/rows/report.json")["report"]["identity"]
    assert identity["artifact"]["sha256"] == hashlib.sha256(Path("kept/rows/kernel.o").read_bytes()).hexdigest()
    assert reply("report", "diff", "kept/naive/report.json", "kept/rows/report.json")["deltas"]
    failure("io", "exists already", *BENCH, "--bundle", "kept")

    Path("parts/matmul.plait").unlink()
    sizes = [f"--size={name}={size}" for name, size in settings["sizes"].items()]
    choices = ("--kernel", settings["kernel"], "--schedule", "rows", "--threads", "1", *sizes)
    reply("run", Path("kept", settings["file"]), *choices, "--report", "again.json")
    again = json.loads(Path("again.json").read_text())["identity"]
    assert (again["source_sha256"], again["artifact"]) == (identity["source_sha256"], identity["artifact"])
