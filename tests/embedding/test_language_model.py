"""The example that generates text, on a small Llama with random weights."""

import runpy

import numpy as np
import pytest
import torch
import transformers

from support import ROOT

LanguageModel = runpy.run_path(ROOT / "examples/language_model/generate.py")["LanguageModel"]


@pytest.mark.parametrize(("weights", "error"), [("f32", 1e-5), ("bf16", 0.01), ("8", 0.03), ("4", 0.3)])
def test_a_tokens_logits_have_the_same_bits_however_it_is_decoded(weights, error):
    torch.manual_seed(0)
    sizes = {"hidden_size": 64, "intermediate_size": 512, "num_attention_heads": 4, "num_key_value_heads": 2}
    given = transformers.LlamaForCausalLM(transformers.LlamaConfig(vocab_size=100, num_hidden_layers=2, **sizes))
    model, tokens = LanguageModel(given, weights, 80), torch.randint(100, (3, 70))
    wanted, tokens = given(tokens).logits.detach().numpy(), tokens.numpy()
    prompts = model.logits(tokens, 0, model.new_cache(3), 70)
    assert np.linalg.norm(prompts - wanted) < error * np.linalg.norm(wanted)
    for rows in tokens, tokens[1:2]:
        cache = model.new_cache(len(rows))
        steps = np.concatenate([model.logits(rows[:, at : at + 1], at, cache) for at in range(70)], 1)
        assert steps[len(rows) // 2].tobytes() == prompts[1].tobytes()
