import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st

from standfirst.runtime.source_attention import PlainSource, source_for


@given(
    make=st.sampled_from([PlainSource, source_for]),
    dtype=st.sampled_from([torch.float32, torch.bfloat16]),
    length=st.integers(1, 70),
    heads=st.integers(1, 4),
    width=st.sampled_from([4, 64]),
    beams=st.integers(1, 6),
)
def test_a_prepared_source_attends_as_pytorch_does(make, dtype, length, heads, width, beams):
    torch.manual_seed(length)
    q, k, v = (torch.randn(n, heads, width).to(dtype) for n in (beams, length, length))
    theirs = F.scaled_dot_product_attention(*(x.transpose(0, 1).float() for x in (q, k, v)))
    ours = make(k, v, beams)(q * width**-0.5).float().transpose(0, 1)
    torch.testing.assert_close(ours, theirs, rtol=0, atol=1e-5 if dtype == torch.float32 else 0.05)
