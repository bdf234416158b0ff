"""Generates text with a Llama-style model from Hugging Face. It needs transformers, torch and ml_dtypes.

python examples/language_model/generate.py "Why is the sky blue?" --weights 8
"""

from __future__ import annotations

import argparse
import sys
import time
from pathlib import Path
from typing import Any

import ml_dtypes
import numpy as np
import plait

Array = np.ndarray[Any, Any]
FORMATS = ("f32", "bf16", "8", "4")
_TYPES = {"float32": "f32", "float16": "f16", "bfloat16": "bf16", "uint8": "u8"}


def stored(matrix: Array, format: str) -> list[Array]:
    """The arguments that project_FORMAT takes for it."""
    if format in ("f32", "bf16"):
        return [matrix.astype(ml_dtypes.bfloat16 if format == "bf16" else np.float32)]
    groups, middle = matrix.reshape(len(matrix), -1, 32), 2 ** (int(format) - 1)
    # The largest weight of a group becomes the most negative field, whose opposite does not exist.
    scale = (np.take_along_axis(groups, abs(groups).argmax(-1, keepdims=True), -1) / -middle).astype(np.float16)
    fields = (np.round(groups / np.where(scale == 0, 1, scale)) + middle).clip(0, 2 * middle - 1).astype(np.uint8)
    return [fields if format == "8" else fields[..., :16] | fields[..., 16:] << 4, scale[..., 0]]


class Text:
    """A kernel that is being written from instances of those in layers.plait, and the values of its const arguments."""

    def __init__(self, format: str, epsilon: float) -> None:
        self.format, self.epsilon = format, epsilon
        self.lines: list[str] = []
        self.weights: dict[str, Array] = {}

    def constant(self, array: Array) -> str:
        self.weights[name := f"w{len(self.weights)}"] = array
        return name

    def call(self, kernel: str, width: int, *arguments: object) -> str:
        name = f"{kernel}_{len(self.lines)}"
        self.lines.append(
            f"var {name}: f32[B, T, {width}]; in_{name}: {name} = {kernel}({', '.join(map(str, arguments))})"
        )
        return name

    def norm(self, x: str, gain: Array) -> str:
        return self.call("rms_norm", len(gain), x, self.constant(gain), self.epsilon)

    def project(self, x: str, *matrices: Array) -> str:
        matrix = np.concatenate(matrices)
        return self.call(f"project_{self.format}", len(matrix), x, *map(self.constant, stored(matrix, self.format)))

    def bound(self, arguments: list[str], last: str, width: int, threads: int) -> plait.Kernel:
        constants = [f"const {name}: {_TYPES[own.dtype.name]}{list(own.shape)}" for name, own in self.weights.items()]
        head = f"kernel model({', '.join(arguments + constants)}) -> (y: f32[B, T, {width}]) {{"
        text = "\n".join([head, "require B >= 1 and T >= 1", *self.lines, f"y[b, t, n] = {last}[b, t, n]", "}"])
        module = plait.load(Path(__file__).with_name("layers.plait")).extended(text)
        return module.compile("model", threads=threads).bind(**self.weights)


class LanguageModel:
    def __init__(self, model: Any, format: str, most_tokens: int = 1024, threads: int = 0) -> None:
        """`model` is a LlamaForCausalLM of transformers, without biases."""
        config, given = model.config, {name: own.float().numpy() for name, own in model.state_dict().items()}
        width, heads, depth = config.hidden_size, config.num_key_value_heads, config.head_dim
        self._embeddings, self._layers = given["model.embed_tokens.weight"], config.num_hidden_layers
        self._cache_shapes = (heads, depth, most_tokens), (heads, most_tokens, depth)
        body, arguments, x = Text(format, config.rms_norm_eps), ["P: size", f"x: f32[B, T, {width}]"], "x"
        angles = np.outer(np.arange(most_tokens), model.model.rotary_emb.inv_freq.float().numpy())
        turn = body.constant(np.stack([np.cos(angles), np.sin(angles)], 1).astype(np.float32))
        for number in range(self._layers):
            own = {name.split(".")[-2]: array for name, array in given.items() if f".layers.{number}." in name}
            caches = f"keys{number}", f"values{number}"
            for name, shape in zip(caches, self._cache_shapes, strict=True):
                arguments.append(f"inout {name}: f32[B, {', '.join(map(str, shape))}]")
            mixed = body.project(body.norm(x, own["input_layernorm"]), own["q_proj"], own["k_proj"], own["v_proj"])
            repeats = config.num_attention_heads // heads
            mixed = body.call("attend", len(own["q_proj"]), "P", repeats, mixed, turn, *caches)
            x = body.call("add", width, x, body.project(mixed, own["o_proj"]))
            hidden = body.project(body.norm(x, own["post_attention_layernorm"]), own["gate_proj"], own["up_proj"])
            hidden = body.call("gated", config.intermediate_size, hidden)
            x = body.call("add", width, x, body.project(hidden, own["down_proj"]))
        self._body = body.bound(arguments, body.norm(x, given["model.norm.weight"]), width, threads)
        head = Text(format, config.rms_norm_eps)
        self._head = head.bound(arguments[1:2], head.project("x", given["lm_head.weight"]), config.vocab_size, threads)

    def new_cache(self, sequences: int = 1) -> list[Array]:
        return [np.zeros((sequences, *shape), np.float32) for shape in self._cache_shapes * self._layers]

    def logits(self, tokens: Array, start: int, cache: list[Array], last: int = 1) -> Any:
        """Those after the `last` of the tokens, which follow `start` others. The tokens join the cache."""
        return self._head(self._body(start, self._embeddings[tokens], *cache)[:, -last:])


def main() -> None:
    import transformers

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("prompt")
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--weights", choices=FORMATS, default="8")
    parser.add_argument("--tokens", type=int, default=100, help="the most to generate")
    options = parser.parse_args()
    tokenizer = transformers.AutoTokenizer.from_pretrained(options.model)
    chat = tokenizer.apply_chat_template([{"role": "user", "content": options.prompt}], add_generation_prompt=True)
    tokens: list[int] = chat["input_ids"]
    given = transformers.AutoModelForCausalLM.from_pretrained(options.model)
    model, first = LanguageModel(given, options.weights, len(tokens) + options.tokens), len(tokens)
    cache, done, began = model.new_cache(), 0, time.perf_counter()
    while len(tokens) < first + options.tokens and tokens[-1] != tokenizer.eos_token_id:
        logits, done = model.logits(np.array([tokens[done:]]), done, cache), len(tokens)
        tokens.append(int(logits.argmax()))
    rate = (len(tokens) - first) / (time.perf_counter() - began)
    print(tokenizer.decode(tokens[first:], skip_special_tokens=True))
    print(f"{rate:.0f} tokens a second, with the prompt's time", file=sys.stderr)


if __name__ == "__main__":
    main()
