"""--in on files as NumPy, Pillow and safetensors write them."""

import io
import json
import struct
from pathlib import Path

import numpy as np
import pytest
from command import failure, reply
from PIL import Image, ImageOps

RANDOM = np.random.default_rng(1)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def copying(declared):
    point = ", ".join("ijk"[: declared.count(",") + 1])
    Path("k.plait").write_text(f"kernel k(a: {declared}) -> (o: {declared}) {{ o[{point}] = a[{point}] }}")
    return "run", "k.plait", "--schedule", "naive", "--out", "o=o.npy", "--in"


def read(declared, path):
    """What a kernel sees, and the notes."""
    notes = reply(*copying(declared), f"a={path}")["notes"]
    return np.load("o.npy"), "\n".join(notes)


def refuse(cause, declared, path):
    failure("input", cause, *copying(declared), f"a={path}")


def save_safetensors(path, **arrays):
    header, data = {"__metadata__": {"format": "pt"}}, b""
    for name, (dtype, array) in arrays.items():
        header[name] = {"dtype": dtype, "shape": array.shape, "data_offsets": [len(data), len(data) + array.nbytes]}
        data += array.tobytes()
    text = json.dumps(header).encode() + b"  "
    Path(path).write_bytes(struct.pack("<Q", len(text)) + text + data)


@pytest.mark.parametrize(
    ("values", "scalar", "wanted"),
    [
        ([0.1, -1e-60, np.inf, np.nan], "f32", np.array([0.1, -0.0, np.inf, np.nan], np.float32)),
        ([0.1, 65504.0], "f16", np.array([0.1, 65504], np.float16)),
        ([-(2**31), 2**31 - 1], "i32", np.array([-(2**31), 2**31 - 1], np.int32)),
        ([3.0, 255.0], "u8", np.array([3, 255], np.uint8)),
        ([2**24, -7], "f32", np.array([2**24, -7], np.float32)),
        ([0, 1], "bool", np.array([False, True])),
        ([2.0**63], "u64", np.array([2**63], np.uint64)),
    ],
)
def test_another_type_is_converted_with_a_note(values, scalar, wanted):
    np.save("a.npy", values)
    got, notes = read(f"{scalar}[N]", "a.npy")
    assert got.dtype == wanted.dtype and np.array_equal(got, wanted, equal_nan=wanted.dtype.kind == "f")
    assert notes.startswith("a was converted from ") and notes.endswith(f"to {scalar}")


@pytest.mark.parametrize(
    ("value", "scalar"),
    [(2**31, "i32"), (-1, "u8"), (0.5, "i64"), (np.nan, "i32"), (2**24 + 1, "f32"), (2**53 + 1, "f64"), (2, "bool")]
    + [(1e300, "f32"), (2.0**63, "i64")],
)
def test_a_whole_number_is_never_changed(value, scalar):
    np.save("a.npy", [0, value])
    refuse(f"{scalar} cannot hold its element [1]", f"{scalar}[N]", "a.npy")


def test_the_content_tells_the_format():
    a = RANDOM.random(5, np.float32)
    with open("A.NPY", "wb") as file:
        np.save(file, a)
    assert np.array_equal(read("f32[N]", "A.NPY")[0], a)
    reply(*copying("f32[N]")[:-3], "--in", "a=A.NPY", "--out", "o=O.NPY")
    assert np.array_equal(np.load("O.NPY"), a)
    pixels = RANDOM.integers(0, 256, (3, 4), np.uint8)
    for name in ("a.jpg", "a.npy", "download"):
        Image.fromarray(pixels).save(name, "PNG")
        assert np.array_equal(read("u8[H, W]", name)[0], pixels)
    Path("a.csv").write_text("1,2,3\n")
    refuse("not a .npy, .npz, .safetensors, PNG or JPEG file", "f32[N]", "a.csv")


@pytest.mark.parametrize("form", ["savez", "savez_compressed", "safetensors"])
def test_an_archive_gives_the_array_of_that_name_or_its_only_one(form):
    def save(**arrays):
        if form == "safetensors":
            save_safetensors("w", **{name: ("F32", array) for name, array in arrays.items()})
        else:
            with open("w", "wb") as file:
                getattr(np, form)(file, **arrays)

    x, y = RANDOM.random((2, 3, 4), np.float32)
    save(other=x)
    assert np.array_equal(read("f32[M, N]", "w")[0], x)
    save(**{"layer.0:weight": x, "a": y})
    assert np.array_equal(read("f32[M, N]", "w")[0], y)
    assert np.array_equal(read("f32[M, N]", "w:layer.0:weight")[0], x)
    save(p=x, q=y)
    refuse("choose one as FILE:NAME; its arrays are p, q", "f32[M, N]", "w")
    Path("w").write_bytes(Path("w").read_bytes()[:-30])
    refuse("cut off", "f32[M, N]", "w:q")


def test_a_damaged_npz_is_refused():
    np.savez("w.npz", a=np.arange(9, dtype=np.float32))
    Path("w.npz").write_bytes(Path("w.npz").read_bytes().replace(np.float32(7).tobytes(), b"\0\0\0\0"))
    refuse("CRC", "f32[N]", "w.npz")


def test_a_scalar_comes_from_an_archive_too():
    Path("k.plait").write_text("kernel k(gain: f32, n: size) -> (o: f32[n]) { o[i] = gain }")
    np.savez("w.npz", gain=0.5, n=2)
    reply("run", "k.plait", "--in", "gain=w.npz", "--in", "n=w.npz", "--out", "o=o.npy")
    assert np.load("o.npy").tolist() == [0.5, 0.5]


def test_bf16_comes_in_and_goes_out():
    bits = np.array([0x3F80, 0xC049], np.uint16)
    save_safetensors("a.safetensors", a=("BF16", bits))
    np.save("void.npy", bits.view("V2"))
    np.save("wide.npy", [1.001, -3.14159])
    for path in ("a.safetensors", "void.npy", "wide.npy"):
        got, notes = read("bf16[N]", path)
        assert (got.dtype, got.tolist()) == (np.float32, [1, -3.140625]) and "o is saved as f32" in notes
    refuse("'|V2' is not supported", "f32[N]", "void.npy")


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("name", ["a.jpg", "a.png"])
def test_a_photograph_is_turned_upright(name, orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    Image.fromarray(RANDOM.integers(0, 256, (5, 9, 3), np.uint8)).save(name, exif=exif)
    got, notes = read("u8[H, W, 3]", name)
    assert np.array_equal(got, ImageOps.exif_transpose(Image.open(name)))
    assert ("upright" in notes) == (orientation > 1)


def test_cmyk_and_padded_jpegs():
    Image.new("CMYK", (8, 8), (200, 30, 90, 40)).save("a.jpg", quality=100)
    assert np.abs(read("u8[H, W, 3]", "a.jpg")[0] - np.array(Image.open("a.jpg").convert("RGB"), int)).max() <= 1
    saved = io.BytesIO()
    Image.fromarray(RANDOM.integers(0, 256, (16, 16), np.uint8)).save(saved, "JPEG")
    whole = saved.getvalue()
    for padded in (whole[:-2] + bytes(40) + whole[-2:], whole + bytes(40), whole.replace(b"\xff\xdb", b"\0\0\xff\xdb")):
        Path("a.jpg").write_bytes(padded)
        assert np.array_equal(read("u8[H, W]", "a.jpg")[0], Image.open(saved))


def test_one_channel_of_a_palette_is_never_a_silent_guess():
    labels = Image.fromarray(np.array([[0, 1, 2]], np.uint8), "P")
    labels.putpalette([0, 0, 0, 255, 0, 0, 0, 255, 0])
    labels.save("a.png")
    refuse("write FILE:indices or FILE:brightness", "u8[H, W]", "a.png")
    assert read("i32[H, W]", "a.png:indices")[0].tolist() == [[0, 1, 2]]
    assert read("u8[H, W]", "a.png:brightness")[0].tolist() == [[0, 76, 150]]
    assert read("bool[H, W]", "a.png")[0].tolist() == [[False, True, True]]
    assert "brightness of the image's palette" in read("f32[H, W]", "a.png")[1]
    labels.putpalette([9, 9, 9, 70, 70, 70, 200, 200, 200])
    labels.save("a.png")
    got, notes = read("u8[H, W]", "a.png")
    assert got.tolist() == [[9, 70, 200]] and "FILE:indices" in notes


def test_a_mask_is_true_where_it_is_not_black():
    mask = RANDOM.random((4, 6)) < 0.5
    for pixels in (mask, mask.astype(np.uint8), mask * np.uint8(255), mask[..., None] * np.uint8([255, 0, 0])):
        Image.fromarray(pixels).save("a.png")
        got, notes = read("bool[H, W]", "a.png")
        assert np.array_equal(got, mask) and notes == ""
    Image.fromarray(np.uint8([[0, 100, 160, 255]])).save("a.png")
    got, notes = read("bool[H, W]", "a.png")
    assert got.tolist() == [[False, False, True, True]] and "more than half" in notes
    reply(*copying("bool[H, W]")[:-3], "--in", "a=a.png", "--out", "o=o.png")
    assert np.array(Image.open("o.png")).tolist() == [[0, 0, 255, 255]]
