"""torch.compile with the back end "plait", which these tests find by its entry point alone."""

import copy
import functools
import warnings

import plait
import pytest
import torch
from torch import nn


@pytest.fixture(autouse=True)
def inference():
    torch.compiler.reset()
    torch.manual_seed(0)
    with torch.no_grad():
        yield


def compiled(model, dynamic=None, **options):
    return torch.compile(model, backend="plait", dynamic=dynamic, options={"strict": True} | options)


def assert_right(fast, model, *inputs):
    torch.testing.assert_close(fast(*inputs), model(*inputs), rtol=1e-4, atol=1e-4, check_stride=True)


def perceptron(width=300):
    return nn.Sequential(nn.Linear(40, width), nn.GELU(), nn.LayerNorm(width), nn.Linear(width, 300)).eval()


def convolutions():
    stem = nn.Conv2d(3, 16, 3, 2, 1), nn.BatchNorm2d(16), nn.ReLU(), nn.MaxPool2d(3, 2, 1)
    block = nn.Conv2d(16, 16, 3, padding=1, groups=16), nn.SiLU(), nn.Conv2d(16, 32, 3, padding=1, groups=2)
    rest = nn.GroupNorm(4, 32), nn.ConvTranspose2d(32, 8, 4, 2, 1), nn.Upsample(scale_factor=2, mode="bilinear")
    return nn.Sequential(*stem, *block, *rest).eval()


def wide_convolutions():
    """Winograd's method transforms both dimensions for the first, and one for the others."""
    return nn.Sequential(
        nn.Conv2d(40, 72, 3), nn.Conv2d(72, 250, 3, padding=(2, 0)), nn.Conv2d(250, 80, 3, padding=1)
    ).eval()


def encoder():
    layer = nn.TransformerEncoderLayer(32, 4, 64, batch_first=True)
    return nn.TransformerEncoder(layer, 2, enable_nested_tensor=False).eval()


def speech():
    positions = nn.utils.parametrizations.weight_norm(nn.Conv1d(32, 32, 8, padding=4, groups=2), dim=2)
    return nn.Sequential(nn.Conv1d(1, 32, 10, 5), nn.GELU(), positions, nn.AvgPool1d(2)).eval()


@pytest.mark.parametrize("dynamic", [False, True])
@pytest.mark.parametrize(
    ("make", "shapes"),
    [
        (perceptron, [(5, 40), (1, 40)]),
        (convolutions, [(2, 3, 33, 40), (3, 3, 48, 37)]),
        (wide_convolutions, [(2, 40, 14, 9), (3, 40, 7, 22)]),
        (encoder, [(2, 9, 32), (3, 50, 32)]),
        (speech, [(2, 1, 400), (3, 1, 777)]),
    ],
)
def test_layers(make, shapes, dynamic):
    model = make()
    fast = compiled(model, dynamic)
    for shape in shapes:
        assert_right(fast, model, torch.randn(shape))


@pytest.mark.parametrize("norm_first", [False, True])
def test_the_fused_layers_of_torch_nn_take_masks(norm_first):
    layer = nn.TransformerEncoderLayer(32, 4, 64, activation="gelu", batch_first=True, norm_first=norm_first).eval()
    padding, future = torch.arange(9) >= torch.tensor([[9], [4]]), torch.ones(9, 9).triu(1).bool()

    def model(x):
        attend = functools.partial(layer.self_attn, x, x, x)
        layers = layer(x, future), layer(x, src_key_padding_mask=padding), layer(x, future, padding)
        return (
            layers,
            attend(padding),
            attend(need_weights=False)[0],
            attend(attn_mask=future, average_attn_weights=False),
        )

    assert_right(compiled(model), model, torch.randn(2, 9, 32))


def test_bf16_goes_in_and_comes_out():
    model, x = perceptron().bfloat16(), torch.randn(5, 40).bfloat16()
    torch.testing.assert_close(compiled(model)(x), model(x), rtol=0.02, atol=0.02)


def test_channels_last_comes_back_as_it_went_in():
    model = nn.Conv2d(8, 8, 3).eval()
    assert_right(compiled(model), model, torch.randn(2, 8, 9, 9).contiguous(memory_format=torch.channels_last))


def test_dynamic_lengths_compile_once(monkeypatch):
    texts, model = [], encoder()
    monkeypatch.setattr("plait._models.variant.parse", lambda text: texts.append(text) or plait.parse(text))
    fast = compiled(model, True)
    for length in (9, 2, 17, 130):
        assert_right(fast, model, torch.randn(3, length, 32))
    assert len(texts) == 1


def test_a_reshape_across_uneven_rows_serves_all_lengths(monkeypatch):
    def shifted(x):
        """Relative positions, as Transformer-XL and Conformer line them up."""
        scores = nn.functional.pad(x @ torch.cat([x, x[1:]]).T, (1, 0))
        return scores.view(-1, len(x))[1:].view(len(x), -1)[:, : len(x)].softmax(-1) @ x

    texts = []
    monkeypatch.setattr("plait._models.variant.parse", lambda text: texts.append(text) or plait.parse(text))
    fast = compiled(shifted, True)
    for length in (9, 30):
        assert_right(fast, shifted, torch.randn(length, 16))
    assert len(texts) == 1


CHANGES = {
    "in place": lambda model: model[0].weight.mul_(2),
    "one element": lambda model: model[3].weight[7, 9].add_(5),
    "through data": lambda model: model[3].weight.data.normal_(),
    "other data": lambda model: setattr(model[3].bias, "data", torch.randn(300)),
    "another parameter": lambda model: setattr(model[0], "weight", nn.Parameter(torch.randn(300, 40))),
    "a state": lambda model: model.load_state_dict(perceptron().state_dict()),
}


@pytest.mark.parametrize("change", CHANGES)
def test_a_change_to_a_weight_is_noticed(change):
    model, x = perceptron(), torch.randn(4, 40)
    fast = compiled(model)
    before = fast(x)
    CHANGES[change](model)
    assert not torch.equal(fast(x), before)
    assert_right(fast, model, x)


def test_inductors_freezing_changes_nothing():
    model, x = convolutions(), torch.randn(1, 3, 32, 32)
    with torch._inductor.config.patch(freezing=True):
        assert_right(fast := compiled(model), model, x)
        model[0].weight.neg_()
        assert_right(fast, model, x)


def test_inference_mode():
    with torch.inference_mode():
        model, x = perceptron(), torch.randn(4, 40)
        assert_right(fast := compiled(model), model, x)
        model[3].weight.neg_()
        assert_right(fast, model, x)


def test_models_of_one_class_keep_their_own_weights():
    models, x = [perceptron(), perceptron()], torch.randn(4, 40)
    for model, fast in 2 * [(model, compiled(model)) for model in models]:
        assert_right(fast, model, x)


def spectral(x):
    return torch.linalg.eigvalsh(x @ x.T).exp2() + torch.special.i0(x[0])


def test_pytorch_runs_what_plait_lacks_and_one_warning_lists_it():
    fast, x = compiled(spectral, strict=False), torch.rand(4, 4)
    with warnings.catch_warnings(record=True, action="always") as caught:
        assert_right(fast, spectral, x)
        assert_right(fast, spectral, x)
    [message] = [str(each.message) for each in caught if "Plait" in str(each.message)]
    assert "aten._linalg_eigh" in message and "aten.i0" in message and "exp2" not in message


def test_strict_makes_that_an_error():
    with pytest.raises(
        torch._dynamo.exc.BackendCompilerFailed, match="Plait cannot compile aten._linalg_eigh"
    ) as caught:
        compiled(spectral)(torch.rand(4, 4))
    assert caught.value.inner_exception.kind == "unsupported"


def test_an_unknown_option():
    with pytest.raises(torch._dynamo.exc.BackendCompilerFailed, match="there is no option 'stricter'"):
        compiled(torch.nn.functional.gelu, stricter=True)(torch.rand(4))


def test_views_and_writes_keep_their_meaning():
    def function(x, total):
        total += x.sum(0)
        doubled = x * 2
        return doubled, doubled.T, x[1:]

    x, total = torch.randn(3, 4), torch.zeros(4)
    doubled, turned, rest = compiled(function)(x, total)
    torch.testing.assert_close(total, x.sum(0))
    doubled[0, 1] = x[1, 0] = 7
    assert turned[1, 0] == rest[0, 0] == 7


def test_an_index_out_of_range():
    fast = compiled(nn.Embedding(10, 4))
    for index in (10, -1):
        with pytest.raises(IndexError, match="out of range"):
            fast(torch.tensor([1, index]))


def test_gradients_are_still_right():
    model, x = perceptron(16), torch.randn(4, 40)
    other = copy.deepcopy(model)
    with torch.enable_grad(), warnings.catch_warnings(action="ignore"):
        compiled(model, strict=False)(x).square().sum().backward()
        other(x).square().sum().backward()
    torch.testing.assert_close(model[0].weight.grad, other[0].weight.grad, rtol=1e-3, atol=1e-3)


def test_a_profile_has_the_names_of_modules():
    fast, x = compiled(nn.Sequential(perceptron(), nn.Linear(300, 200)).eval()), torch.randn(200, 40)
    fast(x)
    with plait.profile() as times:
        fast(x)
    assert all(times[layer] > 0 for layer in ("0.0", "0.3", "1"))
