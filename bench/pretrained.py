"""The models that are timed, their inputs, and their ONNX files."""

from __future__ import annotations

import functools
from dataclasses import dataclass
from typing import Any

import harness
import timm
import torch
import transformers

THREADS = 2
MINILM, BERT = "sentence-transformers/all-MiniLM-L6-v2", "google-bert/bert-base-uncased"


@dataclass(frozen=True)
class Case:
    name: str
    model: str
    shape: tuple[int, ...]
    is_text: bool = False

    def inputs(self) -> list[Any]:
        random = torch.Generator().manual_seed(0)
        if not self.is_text:
            return [torch.randn(self.shape, generator=random)]
        return [torch.randint(1000, 20000, self.shape, generator=random), torch.ones(self.shape, dtype=torch.int64)]


CASES = [
    *(
        Case(f"{name} {batch}×{length}", model, (batch, length), True)
        for name, model in (("MiniLM", MINILM), ("BERT-base", BERT))
        for batch, length in ((1, 16), (1, 128), (8, 128))
    ),
    Case("ResNet-18", "timm/resnet18.a1_in1k", (1, 3, 224, 224)),
    Case("ViT-base", "google/vit-base-patch16-224", (1, 3, 224, 224)),
    Case("Whisper-tiny encoder", "openai/whisper-tiny", (1, 80, 3000)),
    Case("distilgpt2 1×128", "distilbert/distilgpt2", (1, 128), True),
]
# These run only when they are named.
OTHER_CASES = [
    Case("ResNet-50", "microsoft/resnet-50", (1, 3, 224, 224)),
    Case("DINOv2-small", "facebook/dinov2-small", (1, 3, 224, 224)),
    Case("T5-small encoder 1×128", "google-t5/t5-small", (1, 128), True),
    Case("wav2vec2-base", "facebook/wav2vec2-base-960h", (1, 48000)),
]


class FirstOutput(torch.nn.Module):  # type: ignore[misc]
    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = model

    def forward(self, x: Any, mask: Any = None) -> Any:
        return (self.model(x) if mask is None else self.model(x, attention_mask=mask))[0]


@functools.lru_cache(2)
def loaded(name: str, attention: str = "sdpa") -> Any:
    if name.startswith("timm/"):
        return timm.create_model(f"hf_hub:{name}", pretrained=True).eval()
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    kind = "CausalLM" if "gpt2" in name else "ImageClassification" if "vit" in name or "resnet" in name else ""
    options = {} if "resnet" in name else {"attn_implementation": attention}
    model = getattr(transformers, f"AutoModelFor{kind}" if kind else "AutoModel").from_pretrained(name, **options)
    model.config.use_cache = False
    return FirstOutput(model.get_encoder() if model.config.is_encoder_decoder else model).eval()


def exported(case: Case, attention: str = "sdpa") -> str:
    """The path of its ONNX file. A model of text takes any batch and length."""
    path = harness.BUILD / "bench-models" / f"{case.model.replace('/', '--')}-{attention}.onnx"
    if not path.exists():
        path.parent.mkdir(exist_ok=True)
        inputs = tuple((Case("", "", (2, 24), True) if case.is_text else case).inputs())
        names = [f"input_{number}" for number in range(len(inputs))]
        axes = {name: {0: "batch", 1: "length"} for name in names} if case.is_text else None
        model = loaded(case.model, attention)
        torch.onnx.export(model, inputs, path, input_names=names, dynamic_axes=axes, opset_version=17, dynamo=False)
    return str(path)
