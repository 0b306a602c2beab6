"""The quick kernels against the plain arithmetic that they stand for."""

import pytest
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st
from torch import nn

from standfirst.runtime import kernels
from standfirst.runtime.attention import attend
from standfirst.runtime.devices import has_int8
from standfirst.runtime.linears import Int8Linear, NarrowInt8Linear
from standfirst.runtime.precision import autocast, quantize_linears

CPU = torch.device("cpu")
x86 = pytest.mark.skipif(not has_int8(CPU), reason="needs AVX2")
pytestmark = pytest.mark.filterwarnings("ignore:.*deprecated")


def error(ours, exact):
    return float(((ours - exact).norm() / exact.norm()).detach())


@x86
@given(
    kind=st.sampled_from([Int8Linear, NarrowInt8Linear]),
    tokens=st.integers(1, 9),
    width=st.integers(17, 70),
    bias=st.booleans(),
)
def test_an_int8_token_is_near_fp32s_whatever_its_size_and_neighbours(kind, tokens, width, bias):
    torch.manual_seed(width)
    linear = nn.Linear(width, 40, bias)
    x = (torch.randn(tokens, width) + torch.randn(tokens, 1)) * 10 ** torch.randn(tokens, 1)
    frozen = kind(linear, torch.float32, None)
    for token, output in zip(x, frozen(x), strict=True):
        assert error(output, linear(token)) < 0.03
        torch.testing.assert_close(frozen(token[None])[0], output, atol=0, rtol=0)


@x86
@pytest.mark.parametrize("kind", [Int8Linear, NarrowInt8Linear])
def test_huge_tiny_and_zero_tokens_share_an_int8_batch(kind):
    torch.manual_seed(0)
    linear = nn.Linear(256, 64)
    x = torch.randn(5, 256) * torch.tensor([1, 1000, 0.01, 0, 1])[:, None]
    fast = kind(linear, torch.float32, None)
    assert ((fast(x) - linear(x)).norm(dim=1) / linear(x).norm(dim=1)).max() < 0.03
    assert torch.equal(fast(x)[:1], fast(x[:1]))


@x86
def test_a_token_of_zeros_gives_the_bias():
    linear = nn.Linear(32, 8)
    output = Int8Linear(linear, torch.float32, None)(torch.zeros(1, 32))
    torch.testing.assert_close(output[0], linear.bias)


@x86
def test_a_layer_norms_large_gain_does_not_drown_the_other_channels():
    torch.manual_seed(0)
    gains, linear = torch.ones(256), nn.Linear(256, 64, bias=False)
    gains[7], linear.weight.data[:, 7] = 200, linear.weight.data[:, 7] / 200
    x = torch.randn(50, 256) * gains
    told, untold = (error(Int8Linear(linear, x.dtype, g)(x), linear(x)) for g in (gains, None))
    assert told < 0.02 and untold > 0.1


def test_a_layer_frozen_in_bf16_is_near_fp32_and_leaves_a_tied_table_alone():
    torch.manual_seed(0)
    model, x = nn.Sequential(nn.Linear(48, 20)), torch.randn(2, 3, 48)
    table, exact = model[0].weight, model(x)
    quantize_linears(model, "bf16")
    with autocast("bf16", CPU):
        assert 0 < error(model(x), exact) < 0.01
    assert table.dtype == torch.float32


@pytest.mark.parametrize(("queries", "keys"), [(1, 1), (5, 37), (700, 700)])
@pytest.mark.parametrize("learning", [False, True])
def test_attention_in_bf16_is_near_pytorchs_in_fp32(queries, keys, learning):
    torch.manual_seed(0)
    exact = [torch.randn(n, 3, 24, requires_grad=learning) for n in (queries, keys, keys)]
    theirs = F.scaled_dot_product_attention(*(x.transpose(0, 1) for x in exact)).transpose(0, 1)
    with torch.set_grad_enabled(learning):
        ours = attend(*(x.bfloat16() for x in exact))
    assert error(ours, theirs) < 0.02
    if learning:
        gradients = (torch.autograd.grad(y.square().sum(), exact) for y in (ours, theirs))
        assert error(*map(torch.cat, gradients)) < 0.03


@x86
@pytest.mark.parametrize("shape", [(64, 64), (192, 128), (128, 320), (70, 64), (64, 30)])
def test_packed_int8_weights_give_the_exact_product(shape):
    torch.manual_seed(0)
    layers = [torch.randint(-63, 64, shape, dtype=torch.int8) for _ in range(2)]
    packed = list(map(kernels.pack_onednn_int8, layers))
    rows = torch.randint(256, (7, shape[1]), dtype=torch.uint8)
    scales, zeros = torch.ones(shape[0]), torch.zeros(shape[0], dtype=torch.long)
    for integers, weights in zip(layers, packed, strict=True):
        product = kernels.onednn_int8_linear(rows, weights, scales, zeros)
        assert torch.equal(product, rows.float() @ integers.float().T)
