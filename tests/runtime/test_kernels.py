"""A torch that lacks a private kernel, or has changed it, costs speed and nothing else."""

import re
import sys
from pathlib import Path

import pytest
import torch
import torch.nn.functional as F
from builders import tiny_bart
from hypothesis import given
from hypothesis import strategies as st

from standfirst.model.bart.beam_cache import BeamCache
from standfirst.model.bart.network import Bart
from standfirst.runtime import attention, kernels, linears, source_attention
from standfirst.runtime.precision import autocast, choose_precision, quantize_linears

CPU = torch.device("cpu")
ROOT = Path(__file__).parents[2]


def forget_trials():
    for module in attention, kernels, linears, source_attention:
        for value in vars(module).values():
            if hasattr(value, "cache_clear"):
                value.cache_clear()


@pytest.fixture
def later_torch(monkeypatch):
    """Gives `kernels` a torch with no private call."""

    class PublicTorch:
        def __getattr__(self, name):
            if name == "ops" or re.match("_[a-z]", name):
                raise AttributeError(name)
            return getattr(torch, name)

    monkeypatch.setattr(kernels, "torch", PublicTorch())
    monkeypatch.setattr(torch.Tensor, "to_mkldnn", None)
    forget_trials()
    yield
    forget_trials()


def first_logits(wanted):
    bart, ids = Bart(tiny_bart(std=0.1)).eval(), torch.arange(4, 44)
    precision = choose_precision(wanted, CPU, "int8", "bf16")
    quantize_linears(bart, precision, narrow="decoder")
    with torch.inference_mode(), autocast(precision, CPU):
        source = bart.encode(bart.embed(ids), torch.arange(len(ids)), [len(ids)])
        cache = BeamCache(bart, [source], 2, 9)
        return cache.step(torch.tensor([[2, 5]]), torch.tensor([[0, 0]])), precision


@pytest.mark.parametrize("wanted", ["auto", "bf16", "fp32"])
def test_a_model_runs_with_no_private_kernel(later_torch, wanted):
    ids = torch.arange(4, 44)[None]
    exact = tiny_bart(std=0.1)(ids.repeat(2, 1), decoder_input_ids=torch.tensor([[2], [5]]))
    logits, precision = first_logits(wanted)
    assert precision != "int8"
    torch.testing.assert_close(logits, exact.logits[:, 0], atol=0.05, rtol=0)


def test_the_small_kernels_have_plain_twins(later_torch):
    x = torch.randn(2, 3, 4)
    torch.testing.assert_close(kernels.softmax(x), x.softmax(2))
    torch.testing.assert_close(kernels.gelu_in_place(x.clone()), F.gelu(x))
    kernels.scale_in_place(halves := [x.clone()], 0.5)
    torch.testing.assert_close(halves[0], x / 2)


def test_a_kernel_whose_meaning_has_changed_is_not_used(monkeypatch):
    monkeypatch.setattr(kernels, "bf16_linear", lambda x, packed, bias: bias.expand(len(x), -1))
    assert not linears.works.__wrapped__(linears.Bf16Linear)


def test_a_trial_draws_no_random_number():
    before = torch.get_rng_state()
    linears.works.__wrapped__(linears.Int8Linear)
    assert torch.equal(before, torch.get_rng_state())


def test_no_other_module_makes_a_private_call():
    private = re.compile(r"\btorch(\.\w+)*\.(ops\b|_[a-z]|ao\b|quantization\b)|\.to_mkldnn\(")
    sources = (
        p for top in ("app", "model", "pipeline", "runtime") for p in ROOT.glob(f"{top}/**/*.py")
    )
    assert [p.name for p in sources if private.search(p.read_text())] == ["kernels.py"]


@pytest.fixture(scope="module")
def flash_on_cpu():
    """Puts the definition of attention under torch's real `varlen_attn`, which is for GPUs only."""

    def flash(q, k, v, q_starts, k_starts, longest_q, longest_k, dropout, causal, *_, **__):
        assert q_starts.dtype == k_starts.dtype == torch.int32
        assert longest_q >= q_starts.diff().max() and longest_k >= k_starts.diff().max()
        rows, columns = (
            torch.bucketize(torch.arange(len(x)), starts, right=True)
            for x, starts in [(q, q_starts), (k, k_starts)]
        )
        visible = rows[:, None] == columns
        heads = (x.transpose(0, 1) for x in (q, k, v))
        attended = F.scaled_dot_product_attention(*heads, visible.tril() if causal else visible)
        return attended.transpose(0, 1), *(torch.zeros(1) for _ in range(4))

    library = torch.library.Library("aten", "IMPL")
    library.impl("_flash_attention_forward", flash, "CPU")
    yield
    library._destroy()


@given(
    lengths=st.lists(st.tuples(st.integers(1, 9), st.integers(1, 140)), min_size=1, max_size=4),
    causal=st.booleans(),
)
def test_variable_length_attention_keeps_sequences_apart(flash_on_cpu, lengths, causal):
    queries, keys = zip(*lengths, strict=True)
    keys = queries if causal else keys
    torch.manual_seed(0)
    arguments = *(torch.randn(sum(n), 2, 8) for n in (queries, keys, keys)), queries, keys, causal
    torch.testing.assert_close(
        attention.attend_varlen(*arguments), attention.attend_packed(*arguments)
    )


def test_variable_length_attention_is_used_only_where_it_works(flash_on_cpu, monkeypatch):
    assert attention._has_varlen.__wrapped__(CPU, 8)
    monkeypatch.setitem(sys.modules, "torch.nn.attention.varlen", None)
    assert not attention._has_varlen.__wrapped__(CPU, 8)
