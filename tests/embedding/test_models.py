"""Whole models under both front ends: small ones with random weights, and a pretrained MiniLM."""

import sys
import warnings

import huggingface_hub
import numpy as np
import plait.onnx
import pytest
import torch
import transformers

from support import run

SMALL = {"hidden_size": 64, "num_attention_heads": 4, "num_hidden_layers": 2, "intermediate_size": 128}
TEXT = SMALL | {"vocab_size": 100, "use_cache": False, "pad_token_id": 0, "bos_token_id": 1, "eos_token_id": 2}
CONFIGS = {
    "Bert": TEXT,
    "GPT2": TEXT,
    "Llama": TEXT | {"num_key_value_heads": 2},
    "Swin": {"embed_dim": 16, "depths": [2, 1], "num_heads": [2, 2], "image_size": 32, "window_size": 4},
    "ResNet": {"embedding_size": 16, "hidden_sizes": [128, 256], "depths": [1, 1]},
}


class FirstOutput(torch.nn.Module):
    def __init__(self, model):
        super().__init__()
        self.model = model

    def forward(self, x, mask=None):
        return (self.model(x) if mask is None else self.model(x, attention_mask=mask))[0]


@pytest.fixture(autouse=True)
def inference():
    torch.compiler.reset()
    torch.manual_seed(0)
    with torch.no_grad(), warnings.catch_warnings(action="ignore"):
        yield


def random_model(name, **more):
    config = getattr(transformers, f"{name}Config")(**CONFIGS[name] | more)
    return FirstOutput(getattr(transformers, f"{name}Model")(config)).eval()


def tokens(*lengths, width=None):
    mask = torch.arange(width or max(lengths)) < torch.tensor(lengths)[:, None]
    return torch.randint(3, 100, mask.shape), mask.long()


def exported(model, inputs, path):
    names = ["x", "mask"][: len(inputs)]
    axes = {name: {0: "batch", 1: "length"} if len(inputs) == 2 else {0: "batch"} for name in names}
    torch.onnx.export(model, inputs, path, input_names=names, dynamic_axes=axes, opset_version=17, dynamo=False)
    return path


def through(front_end, model, inputs, folder, threads=2):
    if front_end == "torch":
        return torch.compile(model, backend="plait", options={"strict": True, "threads": threads})
    session = plait.onnx.InferenceSession(exported(model, inputs, folder / f"{threads}.onnx"), threads=threads)
    names = [each.name for each in session.get_inputs()]
    return lambda *given: torch.from_numpy(session.run(None, dict(zip(names, map(np.asarray, given), strict=True)))[0])


@pytest.mark.parametrize("front_end", ["torch", "onnx"])
@pytest.mark.parametrize("name", CONFIGS)
def test_a_rows_bits_ignore_its_batch_its_padding_and_the_threads(name, front_end, tmp_path):
    model, is_text = random_model(name), "vocab_size" in CONFIGS[name]
    batch = tokens(70, 19, 3, 33, 5) if is_text else (torch.randn(3, 3, 32, 32),)
    fast, alone = (through(front_end, model, batch, tmp_path, threads) for threads in (2, 1))
    together, wanted = fast(*batch), model(*batch)
    for row in (1, 2):
        real = slice(int(batch[1][row].sum()) if is_text else None)
        torch.testing.assert_close(together[row, real], wanted[row, real], rtol=1e-4, atol=1e-4)
        own = [each[row : row + 1, real].contiguous() for each in batch]
        assert alone(*own)[0].numpy().tobytes() == together[row, real].numpy().tobytes()


@pytest.mark.parametrize("front_end", ["torch", "onnx"])
@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_a_model_of_halves_is_no_further_from_f32_than_pytorch(dtype, front_end, tmp_path):
    class Widened(FirstOutput):
        def forward(self, x, mask):
            return super().forward(x, mask).float()

    model, batch = random_model("Bert", attn_implementation="eager"), tokens(20, 20)
    wanted, model = model(*batch), Widened(model.model.to(dtype)).eval()
    fast = through(front_end, model, batch, tmp_path)
    assert 0 < (fast(*batch) - wanted).norm() < 1.2 * (model(*batch) - wanted).norm()


@pytest.mark.parametrize("front_end", ["torch", "onnx"])
@pytest.mark.parametrize("name", ["Bert", "Llama"])
def test_padding_before_a_row_changes_no_bit(name, front_end, tmp_path):
    class Placed(FirstOutput):
        def forward(self, x, mask):
            return self.model(x, attention_mask=mask, position_ids=(mask.cumsum(1) - 1).clamp(min=0))[0]

    ids, mask = (each.flip(1) for each in tokens(40, 21))
    fast = through(front_end, Placed(random_model(name).model).eval(), (ids, mask), tmp_path)
    assert fast(ids, mask)[1, -21:].numpy().tobytes() == fast(ids[1:, -21:], mask[1:, -21:])[0].numpy().tobytes()


LONG = """
import sys, numpy as np, plait.onnx
session = plait.onnx.InferenceSession(sys.argv[1], threads=2)
for length in (64, 8192):
    session.run(None, dict.fromkeys(["x", "mask"], np.ones((1, length), np.int64)))
    print(*(line.split()[1] for line in open("/proc/self/status") if "VmHWM" in line))
"""


@pytest.mark.parametrize(("name", "attention"), [("Bert", "eager"), ("Bert", "sdpa"), ("Llama", "sdpa")])
def test_attention_needs_no_memory_for_all_pairs(name, attention, tmp_path):
    model = random_model(name, max_position_embeddings=8192, attn_implementation=attention, num_hidden_layers=1)
    before, after = map(
        int, run(sys.executable, "-c", LONG, exported(model, tokens(9, 4), tmp_path / "m.onnx")).split()
    )
    # A byte for each pair of positions would be 64 MiB.
    assert after - before < 40 * 1024


def test_a_pretrained_minilm():
    name = "sentence-transformers/all-MiniLM-L6-v2"
    sentences = ["A dog runs across the park.", "A puppy is playing outside on the grass.", "Interest rates rose."]
    batch = dict(transformers.AutoTokenizer.from_pretrained(name)(sentences, padding=True, return_tensors="pt"))
    model, real = transformers.AutoModel.from_pretrained(name).eval(), batch["attention_mask"].bool()
    session = plait.onnx.InferenceSession(huggingface_hub.hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"))
    from_onnx = torch.from_numpy(session.run(None, {key: value.numpy() for key, value in batch.items()})[0])
    for states in from_onnx, torch.compile(model, backend="plait", options={"strict": True})(**batch)[0]:
        torch.testing.assert_close(states[real], model(**batch)[0][real], rtol=1e-4, atol=1e-4)
        dog, puppy, rates = torch.nn.functional.normalize((states * real[..., None]).sum(1))
        assert dog @ puppy > 0.25 > abs(dog @ rates)
