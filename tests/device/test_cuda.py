"""What only a real NVIDIA device can show. `make test` leaves this folder out; docs/gpu.md says how to run it."""

import plait
import pytest
import torch

MODULE = plait.parse("""
kernel twice(x: f32[R, C]) -> (y: f32[R, C]) { y[r, c] = 2 * x[r, c] }
kernel shifted(inout x: f32[R, C]) { x[r, c] = x[r, c] + f32(c) }
kernel lookup(a: f32[N], at: i32[M]) -> (o: f32[M]) { o[i] = a[at[i]] }
kernel tally(v: f32[N], at: u8[N], inout h: f32[256]) { numerics relaxed; for i in 0..N { h[at[i]] += v[i] } }
kernel staged(a: f32[N], M: size) -> (o: f32[N]) {
  let outer[m, i] = exp(a[i] * f32(m))
  o[i] = sum(outer[m, i] * outer[m, N - 1 - i] for m in 0..M)
}
schedule stored for staged { outer.bind(m, block_x).bind(i, threads) o.bind(i, threads) }
""")
TWICE = MODULE.compile("twice", target="cuda")
SHIFTED = MODULE.compile("shifted", target="cuda")
TYPES = {
    "f16": torch.float16,
    "bf16": torch.bfloat16,
    "f32": torch.float32,
    "f64": torch.float64,
    "i8": torch.int8,
    "u8": torch.uint8,
    "i16": torch.int16,
    "u16": torch.uint16,
    "i32": torch.int32,
    "u32": torch.uint32,
    "i64": torch.int64,
    "u64": torch.uint64,
}
EDGES = [0.0, -0.0, 0.5, -0.5, 1, -1, 1.5, 2.5, 255, 256, 65504, 65520, 2**31, -(2**31), 2**32, 2**63, 2**64, 1e-40]


def hard_values(name, seed):
    """Every pair of edges, then random bits, then ordinary numbers."""
    torch.manual_seed(seed)
    dtype = TYPES[name]
    bits = torch.randint(256, ((1 << 18) * dtype.itemsize,), dtype=torch.uint8).view(dtype)
    if dtype.is_floating_point:
        edges = torch.tensor([*EDGES, torch.inf, -torch.inf, torch.nan], dtype=torch.float64).to(dtype)
    else:
        edges = torch.tensor([0, 1, -1, 2, 7, 31, 32, 64, 127, -128, -(2**15), -(2**31), -(2**63), 2**63 - 1]).to(dtype)
    pairs = edges.repeat(len(edges)) if seed % 2 else edges[:, None].expand(-1, len(edges)).flatten()
    ordinary = torch.randn(1 << 18, dtype=torch.float64) * 20
    return torch.cat([pairs, bits, (ordinary if dtype.is_floating_point else ordinary.long()).to(dtype)])


@pytest.mark.parametrize("name", TYPES)
def test_every_operation_has_the_bits_of_the_cpu(name):
    own = ["x + y", "x - y", "x * y", "min(x, y)", "max(x, y)", "max(x, 0)", "min(x, 0)", "select(x < y, x, z)"]
    if TYPES[name].is_floating_point:
        functions = ["abs", "floor", "ceil", "round", "sqrt", "exp", "log", "tanh", "erf", "sin", "cos"]
        own += [f"{function}(x)" for function in functions] + ["x / y", "x / 3", "-x", "pow(x, y)", "fma(x, y, z)"]
        own += ["x * y + z"]
    else:
        own += ["x // y", "x % y", "x // 7", "x % 7", "x << y", "x >> y", "abs(x)", "x ^ y"]
    results = [(name, text) for text in own] + [(other, f"{other}(x)") for other in TYPES]
    outputs = ", ".join(f"o{i}: {result}[N]" for i, (result, _) in enumerate(results))
    lines = "\n".join(f"o{i}[i] = of{i}(a[i], b[i], c[i])" for i in range(len(results)))
    header = f"(x: {name}, y: {name}, z: {name})"
    text = "".join(f"fn of{i}{header} -> {result} = {body}\n" for i, (result, body) in enumerate(results))
    module = plait.parse(f"{text}kernel k(a: {name}[N], b: {name}[N], c: {name}[N]) -> ({outputs}) {{ {lines} }}")
    inputs = [hard_values(name, seed) for seed in range(3)]
    wanted = tuple(torch.empty(len(inputs[0]), dtype=TYPES[result]) for result, _ in results)
    module.compile(schedule="naive")(*inputs, out=wanted)
    got = module.compile(target="cuda")(*(each.cuda() for each in inputs))
    wrong = []
    for (_, body), one, other in zip(results, (each.cpu() for each in got), wanted, strict=True):
        same = (one[:, None].view(torch.uint8) == other[:, None].view(torch.uint8)).all(1)
        if one.is_floating_point():
            same |= one.isnan() & other.isnan()
        for i in (~same).nonzero().flatten()[:1].tolist():
            wrong.append((body, [each[i].item() for each in inputs], one[i].item(), other[i].item()))
    assert wrong == []


def test_atomic_sums_keep_subnormals():
    tally = MODULE.compile("tally", target="cuda")
    at = (torch.arange(1 << 16) % 256).to(torch.uint8).cuda()
    for term, start in ((2.0**-149, 0.0), (0.0, 2.0**-140), (2.0**-126, -(2.0**-118) + 2.0**-140), (1.0, 2.0**-140)):
        totals = torch.full((256,), start).cuda()
        tally(torch.full((1 << 16,), term).cuda(), at, totals)
        assert totals.tolist() == [torch.tensor(start + 256 * term).item()] * 256


def test_views_are_read_and_written():
    x = torch.rand(70, 90, device="cuda")
    negated = torch.complex(x, x).conj().imag
    for view in (x.T, x[::2, 1::3], x[3:, 5:], x[:1].expand(4, 90), negated):
        assert torch.equal(TWICE(view), 2 * view)
    wanted = x + torch.arange(70, device="cuda")[:, None]
    SHIFTED(x.T)
    assert torch.equal(x, wanted)


def test_pinned_memory_is_the_hosts():
    x = torch.rand(7, 9).pin_memory()
    assert (TWICE(x) == 2 * x.numpy()).all() and (MODULE.twice(x) == 2 * x.numpy()).all()


def test_memory_is_not_reused_while_another_stream_reads_it():
    stream = torch.cuda.Stream()
    TWICE(torch.ones(4, 4, device="cuda"))
    with torch.cuda.stream(stream):
        torch.cuda._sleep(100_000_000)
    y = TWICE(torch.ones(1000, 1000, device="cuda"), stream=stream)
    torch.zeros(1000, 1000, device="cuda")
    stream.synchronize()
    assert (y == 2).all()


def test_cupy_arrays_pass_in_place():
    import cupy

    for allocate in (cupy.cuda.alloc, cupy.cuda.malloc_managed):
        x, y = (cupy.ndarray((7, 9), cupy.float32, allocate(7 * 9 * 4)) for _ in range(2))
        x[:] = 3
        TWICE(x, out=y)
        assert (y == 6).all()


def test_a_call_with_scratch_can_be_captured_in_a_graph():
    staged = MODULE.compile("staged", "stored", target="cuda")
    a = torch.rand(500, device="cuda")
    staged(a, 9)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        o = staged(a, 9)
    a.uniform_()
    graph.replay()
    assert torch.equal(o.cpu(), torch.from_numpy(MODULE.staged(a.cpu(), 9)))


def test_errors_leave_the_device_usable():
    a = torch.rand(5, device="cuda")
    with pytest.raises(plait.Error, match="found 5") as raised:
        MODULE.compile("lookup", target="cuda")(a, torch.tensor([0, 5], dtype=torch.int32, device="cuda"))
    assert raised.value.kind == "input"
    with pytest.raises(plait.Error, match="not enough memory on the device") as raised:
        MODULE.compile("staged", "stored", target="cuda")(torch.rand(1 << 20, device="cuda"), 1 << 20)
    assert raised.value.kind == "limit"
    assert torch.equal(TWICE(a[None]), 2 * a[None])


def test_a_process_that_has_used_the_device_can_tune(tmp_path, monkeypatch):
    monkeypatch.setenv("PLAIT_RECORDS", str(tmp_path / "records"))
    TWICE(torch.ones(4, 4, device="cuda"))
    tuning = MODULE.tune("twice", sizes={"R": 512, "C": 512}, budget=4, target="cuda")
    assert tuning.report["shapes"][0]["outcomes"]["measured"] > 0
