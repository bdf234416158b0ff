"""The GPU targets through the command: the examples, the vendors' tools, a fake driver and the documented figures."""

import ctypes.util
import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

ROOT = Path(__file__).resolve().parents[2]
sys.path.insert(0, str(ROOT / "bench/gpu"))
import read_ahead  # noqa: E402
import workloads  # noqa: E402

PLAIT = read_ahead.PLAIT
EXAMPLES = ROOT / "examples/gpu"
LONG = "PLAIT_GPU_LONG" in os.environ
# These leave partial tiles.
SMALL = {
    "axpy": "N=1100",
    "blur": "H=37,W=70",
    "layouts": "T=2",
    "matmul": "M=18,N=20,K=36",
    "row_sums": "L=9,R=3",
    "softmax": "R=2,C=300",
    "tensor_cores": "M=20,N=40,K=40",
}
OWN = [(case.path, case.schedule) for case in workloads.examples() if case.schedule != "auto"]


def named(pairs):
    return pytest.mark.parametrize(("path", "schedule"), pairs, ids=[f"{path.stem}.{name}" for path, name in pairs])


def needs(tool):
    return pytest.mark.skipif(not shutil.which(tool), reason=f"{tool} is not installed")


def run(*words, before=(), **variables):
    command = [*before, PLAIT, *map(str, words), "--json"]
    done = subprocess.run(command, capture_output=True, text=True, env=os.environ | variables)
    return json.loads(done.stdout) | {"stderr": done.stderr}


def succeed(*words, **options):
    reply = run(*words, **options)
    assert reply["ok"], reply
    return reply


def checked(path, schedule, target, sizes, *words, **options):
    return succeed(
        "run", path, "--schedule", schedule, "--target", target, "--size", sizes, "--check", *words, **options
    )


def figures(tmp_path, path, schedule, *words):
    report = tmp_path / "report.json"
    succeed("compile", path, "--schedule", schedule, *words, "--report", report)
    return json.loads(report.read_text())["targets"][0]["backend"]


@named(OWN)
def test_examples_agree_with_the_interpreter(path, schedule):
    checked(path, schedule, "simt", SMALL[path.stem], "--dynamic")
    if path.stem in ("tensor_cores", "softmax"):
        checked(path, schedule, "simt:gfx1151", SMALL[path.stem])


@pytest.mark.parametrize(
    "case", [case for case in workloads.examples() if case.schedule == "auto"], ids=lambda c: c.name
)
def test_auto_binds_every_example(case):
    assert "bind(" in succeed("show", case.path, "--target", "simt", "--size", case.small, "--schedule-text")["text"]


def test_the_device_benchmark_checks_every_case_and_goes_on_after_a_failure(driver):
    def rehearse(*words, **variables):
        command = [sys.executable, "-B", ROOT / "bench/gpu/run.py", "--small", *words]
        return subprocess.run(command, capture_output=True, text=True, env=os.environ | {"PLAIT": PLAIT} | variables)

    done = rehearse("--target", "simt")
    assert done.stdout == f"{len(workloads.examples() + workloads.corpus())} passed, 0 failed\n", done.stderr
    # The fake driver runs no kernel.
    done = rehearse("--only", "axpy.*", **driver)
    assert (done.returncode, done.stdout) == (1, "0 passed, 2 failed\n")
    assert done.stderr.count("the kernel disagrees with the interpreter") == 2


@named([case for case in OWN if case[1] in ("staged", "rows") or (LONG and case[0].stem != "tensor_cores")])
def test_examples_run_on_opencl(path, schedule):
    checked(path, schedule, "opencl", SMALL[path.stem])


def test_an_epilogue_stays_in_registers_when_sizes_are_open(tmp_path):
    path = tmp_path / "dense.plait"
    path.write_text("""kernel dense(A: f32[M, K], B: f32[K, N]) -> (out: f32[M, N]) {
      let sums[i, j] = sum(A[i, k] * B[k, j] for k in 0..K)
      out[i, j] = max(sums[i, j], 0) }""")
    assert "float sums_[64]" in succeed("show", path, "--target", "opencl", "--asm")["text"]


@needs("oclgrind")
@named([case for case in OWN if case[0].stem != "tensor_cores"])
def test_oclgrind_finds_no_race(path, schedule):
    assert checked(path, schedule, "opencl", SMALL[path.stem], before=["oclgrind", "--data-races"])["stderr"] == ""


@needs("oclgrind")
def test_an_atomic_byte_stays_inside_its_buffer(tmp_path):
    path = tmp_path / "count.plait"
    path.write_text("""kernel k(a: u8[N], inout h: u8[3]) { for i in 0..N { h[i64(a[i]) % 3] += 1 } }
      schedule s for k { h.atomic().bind(i, threads) }""")
    assert checked(path, "s", "opencl", "N=5", before=["oclgrind"])["stderr"] == ""


def test_opencl_text_gives_each_tile_its_size_and_alignment():
    text = succeed("show", EXAMPLES / "matmul.plait", "--schedule", "staged", "--target", "opencl", "--asm")["text"]
    assert "the shared tile As has 1024 bytes" in text
    assert "__local uint4* As_start_" in text


@needs("oclgrind")
def test_oclgrind_catches_a_removed_barrier():
    command = ["oclgrind", "--data-races", os.environ["PLAIT_TESTS"], "--gtest_also_run_disabled_tests"]
    done = subprocess.run([*command, "--gtest_filter=Gpu.DISABLED_*"], capture_output=True, text=True)
    assert "data race at local memory" in done.stderr


@pytest.mark.parametrize("case", workloads.examples() + workloads.corpus(), ids=lambda case: case.name)
def test_ptx_is_made_and_assembles(case, tmp_path):
    words = [case.path, "--kernel", case.kernel, "--schedule", case.schedule, "--size", case.large]
    for processor in ("sm_80", "sm_90") if LONG else ("sm_90",):
        ptx = tmp_path / "kernel.ptx"
        succeed("compile", *words, "--target", f"cuda:{processor}", "-o", ptx)
        assert f".target {processor}" in ptx.read_text()
        if shutil.which("ptxas"):
            command = ["ptxas", f"-arch={processor}", "-O3" if LONG else "-O0", ptx, "-o", os.devnull]
            subprocess.run(command, check=True)


@pytest.mark.parametrize(
    ("scalar", "update", "instruction"),
    [("f32", "+= v[i] * v[i]", "add.f32"), ("f64", "-= v[i]", "add.f64"), ("i32", "-= v[i]", "add.u32")],
)
def test_atomic_updates_use_the_devices_instructions(scalar, update, instruction, tmp_path):
    path = tmp_path / "tally.plait"
    path.write_text(f"""kernel k(v: {scalar}[N], at: u8[N], inout h: {scalar}[256]) {{
      numerics relaxed; for i in 0..N {{ h[at[i]] {update} }} }}""")
    ptx = succeed("show", path, "--target", "cuda:sm_80", "--asm")["text"]
    assert f"global.{instruction}" in ptx
    # The f32 instruction flushes subnormals, so tiny terms go round it.
    assert (".cas." in ptx) == (scalar == "f32")


def test_ptx_is_ascii_whatever_the_source_holds(tmp_path):
    path = tmp_path / "lookup.plait"
    path.write_text("kernel k(a: f32[N], at: i32[M]) -> (o: f32[M]) { o[i] = a[at[i] # \u00e9\n + 1] }", "utf-8")
    succeed("compile", path, "--target", "cuda:sm_80", "-o", tmp_path / "k.ptx")
    assert (tmp_path / "k.ptx").read_bytes().isascii()


def test_a_frame_that_llvm_refuses_is_a_limit(tmp_path):
    path = tmp_path / "frame.plait"
    path.write_text("""kernel k(a: f32[30000], at: u8[M]) -> (o: f32[M]) {
      for m in 0..M { var p: f32[30000]; p[i] = a[i] + f32(m); o[m] = p[at[m]] } }
    schedule s for k { o.split(m, mo, m, 4).bind(mo, block_x).unroll(m) p.store_in(stack) }""")
    error = run("compile", path, "--schedule", "s", "--target", "amdgpu:gfx1151", "-o", tmp_path / "k.hsaco")["error"]
    assert error["kind"] == "limit"
    assert "stack frame size" in error["message"]


@needs("ptxas")
def test_tensor_cores_do_not_spill(tmp_path):
    words = ["--target", "cuda:sm_80", "-o", tmp_path / "kernel.ptx"]
    found = figures(tmp_path, EXAMPLES / "tensor_cores.plait", "warp_tiles", *words)
    assert (found["spills"], found["private_bytes"], found["shared_bytes"]) == (0, 0, 3 * 2 * 128 * 32 * 2)
    assert found["vector_registers"] > 64
    for instruction in ("mma.sync.aligned.m16n8k16", "ldmatrix", "cp.async.cg", "cp.async.wait_group \t1"):
        assert instruction in words[-1].read_text()


def test_tensor_cores_have_no_bank_conflicts_until_the_swizzle_goes(tmp_path):
    plain = tmp_path / "plain.plait"
    plain.write_text((EXAMPLES / "tensor_cores.plait").read_text().replace(".swizzle_storage(8)", ""))
    words = ["--schedule", "warp_tiles", "--target", "simt", "--size", "M=128,N=128,K=96"]
    counts = succeed("run", EXAMPLES / "tensor_cores.plait", *words)["emulated"]
    assert (counts["bank_conflicts"], counts["matrix_instructions"]) == (0, 128 * 128 * 96 // (16 * 8 * 16))
    assert succeed("run", plain, *words)["emulated"]["bank_conflicts"] > 1000


def test_amd_code_uses_wmma_and_links_repeatably(tmp_path):
    words = [EXAMPLES / "tensor_cores.plait", "--schedule", "warp_tiles", "--target", "amdgpu:gfx1151"]
    assert "v_wmma_f32_16x16x16_f16" in succeed("show", *words, "--size", "M=128,N=128,K=64", "--asm")["text"]
    for name in "ab":
        succeed("compile", EXAMPLES / "axpy.plait", *words[3:], "-o", tmp_path / f"{name}.hsaco")
    assert (tmp_path / "a.hsaco").read_bytes() == (tmp_path / "b.hsaco").read_bytes()
    assert (tmp_path / "a.hsaco").read_bytes()[:4] == b"\x7fELF"


def test_the_manual_compares_the_two_layouts():
    page = (ROOT / "docs/gpu.md").read_text()
    for schedule in ("one_layout", "converted"):
        counts = checked(EXAMPLES / "layouts.plait", schedule, "simt", "T=1")["emulated"]
        assert f"| `{schedule}` | {counts['global_transactions']} | {counts['shuffles']} |" in page


def test_the_walk_through_agrees_with_real_reports():
    def column(table, number):
        return [int(line.split("|")[number]) for line in table.splitlines() if re.match(r"\| \d+, \d \|", line)]

    page = (ROOT / "docs/gpu-read-ahead.md").read_text()
    table = read_ahead.table(read_ahead.BINDINGS if LONG else read_ahead.BINDINGS[-3:])
    assert len(column(page, 3)) == len(read_ahead.BINDINGS)
    # Bytes, vector registers and waves. They move a little with LLVM's version.
    for number in (3, 5, 6):
        measured = column(table, number)
        assert measured == pytest.approx(column(page, number)[-len(measured) :], rel=0.3)


ROW_COUNTS = [(0, 0), (0, 64), (64, 0), (1, 2), (3, 4), (5, 0), (7, 9), (15, 17), (31, 33), (64, 63), (130, 1)]


@pytest.mark.parametrize("binding", read_ahead.BINDINGS if LONG else [(4, 4, 1, 1), (32, 4, 32, 4)], ids=str)
def test_row_sums_have_their_closed_forms(binding, tmp_path):
    lanes = np.arange(32)
    for counts in ROW_COUNTS:
        words = []
        for name, result, count, sign in zip("ab", "xy", counts, (1, -1), strict=True):
            n, lane, v = np.indices((count, 32, 4))
            np.save(tmp_path / name, (sign * (3 * n + lane + v)).astype(np.float32))
            words += ["--in", f"{name}={tmp_path / name}.npy", "--out", f"{result}={tmp_path / result}.npy"]
        example = [read_ahead.EXAMPLE, "--schedule", "paired", "--target", "simt:gfx1151", "--dynamic"]
        assert succeed("run", *example, *read_ahead.settings(binding), *words)["emulated"]["launches"] == 1
        for result, count, sign in zip("xy", counts, (1, -1), strict=True):
            assert (np.load(tmp_path / f"{result}.npy") == sign * count * (6 * count + 4 * lanes)).all(), counts


@pytest.fixture(scope="module")
def driver(tmp_path_factory):
    library = tmp_path_factory.mktemp("driver") / "libcuda.so.1"
    headers = [f"-I{Path(tool).resolve().parents[1]}/include" for tool in [shutil.which("ptxas")] if tool]
    subprocess.run(
        ["cc", "-shared", "-fPIC", *headers, Path(__file__).with_name("fake_driver.c"), "-o", library], check=True
    )
    library.with_name("libamdhip64.so").symlink_to(library)
    return {"LD_LIBRARY_PATH": str(library.parent)}


AXPY = ["run", EXAMPLES / "axpy.plait", "--schedule", "wide", "--size", "N=3000", "--in", "a=1", "--target"]


@pytest.mark.parametrize(("target", "image"), [("cuda:sm_90", "text"), ("amdgpu:gfx1151", "elf")])
def test_the_driver_gets_its_calls_in_order(driver, target, image):
    calls = succeed(*AXPY, target, **driver)["stderr"].splitlines()
    copy_in = ["allocate 12000", "write 12000", "wait"]
    launch = "launch 3 1 1, 256 1 1, 0 shared, stream 0, first 0x3f800000"
    wanted = ["init 0", "select 0", "pool attribute 4 1000", *copy_in * 2, "allocate 12000"]
    wanted += ["event", f"load {image}", launch, "event", "wait", "read 12000", "wait"]
    assert calls[: len(wanted)] == wanted
    assert (calls.count("free"), calls.count("unload")) == (3, 1)
    assert calls[calls.index("unload") - 1] == "wait for all"


def test_times_come_from_the_devices_events(driver, tmp_path):
    path = tmp_path / "zeros.plait"
    path.write_text("kernel k(N: size) -> (o: f32[N]) { o[i] = 0 }")
    (result,) = succeed("bench", path, "--size", "N=9", "--target", "cuda", **driver)["results"]
    assert result["median_s"] == 0.25


@pytest.mark.parametrize(("device", "processor"), [("86 99 A", "sm_86"), ("87 163 B", "sm_86"), ("120 99 C", "sm_90")])
def test_plain_cuda_is_the_device_that_is_present(driver, device, processor, tmp_path):
    ptx, report = tmp_path / "k.ptx", tmp_path / "k.json"
    succeed("compile", AXPY[1], "--target", "cuda", "-o", ptx, "--report", report, **driver, DEVICE=device)
    assert f".target {processor}" in ptx.read_text()
    assert json.loads(report.read_text())["targets"][0]["facts"]["shared_bytes"] == int(device.split()[1]) << 10


def test_a_device_that_is_too_old_is_named(driver):
    error = run(*AXPY, "cuda", **driver, DEVICE="75 64 T4")["error"]
    assert (error["kind"], error["message"]) == ("target", "the T4 is sm_75, and CUDA code needs sm_80 or later")


def test_a_winner_belongs_to_the_model_that_it_was_tuned_on(driver, tmp_path):
    path = tmp_path / "zeros.plait"
    path.write_text("kernel k(N: size) -> (o: f32[N]) { o[i] = 0 }")
    words, variables = [path, "--size", "N=4096", "--target", "cuda"], driver | {"PLAIT_RECORDS": str(tmp_path / "db")}
    assert succeed("tune", *words, "--budget", "3", **variables, DEVICE="90 227 A")["stored"]
    assert succeed("show", *words, **variables, DEVICE="90 227 A")["schedule"] == "tuned"
    assert succeed("show", *words, **variables, DEVICE="90 227 B")["schedule"] == "auto"


def test_hip_refuses_more_threads_than_it_can_count(driver, tmp_path):
    path = tmp_path / "wide.plait"
    path.write_text("""kernel k(N: size, inout o: i64) { for i in 0..N { o += i } }
      schedule s for k { o.atomic().split(i, io, i, 256).bind(io, block_x).bind(i, thread_x) }""")
    error = run("run", path, "--schedule", "s", "--size", f"N={2**32}", "--target", "amdgpu:gfx1151", **driver)["error"]
    assert error["kind"] == "input"
    assert f"a launch has {2**32} threads along x" in error["message"]


def test_much_shared_memory_is_asked_for(driver):
    words = ["--schedule", "warp_tiles", "--set", "BUFFERS=4", "--size", "M=128,N=128,K=256", "--target", "cuda:sm_80"]
    calls = succeed("run", EXAMPLES / "tensor_cores.plait", *words, **driver)["stderr"]
    assert "attribute 8 65536\nlaunch 1 1 1, 32 4 2, 65536 shared" in calls


def test_a_drivers_failures_are_errors(driver):
    error = run(*AXPY, "cuda:sm_90", **driver, NO_DEVICE="1")["error"]
    assert (error["kind"], error["message"]) == ("target", "cuInit failed: no device is detected (100)")
    error = run(*AXPY, "cuda:sm_90", **driver, NO_MEMORY="1")["error"]
    assert (error["kind"], error["message"]) == ("limit", "there is not enough memory on the device")


@pytest.mark.parametrize(("target", "library"), [("cuda:sm_90", "cuda"), ("amdgpu:gfx1151", "amdhip64")])
def test_a_missing_driver_is_a_target_error(target, library):
    if ctypes.util.find_library(library):
        pytest.skip("the driver is installed")
    error = run(*AXPY, target)["error"]
    assert error["kind"] == "target"
    assert f"cannot load the driver lib{library}" in error["message"]


def test_the_hosts_launches_are_listed():
    reply = succeed(
        "show", ROOT / "examples/jacobi.plait", "--size", "T=3,N=70", "--target", "cuda:sm_80", "--ir", "host"
    )
    launches = json.loads(reply["text"])["launches"]
    assert [launch["kernel"][-2:] for launch in launches] == ["_0", "_1"] * 3


def test_halves_that_all_threads_share_compile_for_amd(tmp_path):
    source = tmp_path / "shared.plait"
    source.write_text("kernel f(h: f16[67]) -> (o: f16) { o = tree_sum(h[x] * h[x] for x in 0..67) }")
    succeed("compile", source, "--target", "amdgpu:gfx1151", "-o", tmp_path / "f.hsaco")
    assert (tmp_path / "f.hsaco").read_bytes().startswith(b"\x7fELF")


def test_a_search_inside_a_while_of_each_element(tmp_path):
    source = tmp_path / "free.plait"
    source.write_text(
        "kernel f(a: u8[N]) -> (o: i32[N]) {"
        "  for i in 0..N { o[i] = a[i]; while any(a[k] == o[i] for k in 0..N) { o[i] += 1 } } }"
    )
    checked(source, "auto", "simt", "N=80")
