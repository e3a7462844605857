"""Matrix products for passes that autograd does not record.

Torch gives float32 products to MKL, which leaves AVX-512 unused on AMD's processors. oneDNN, which
also comes with torch, uses it there, and adds the bias and the ReLU without another pass.
"""

import platform

import torch
from torch import Tensor

_HAS_ONEDNN = torch._C._has_mkldnn and platform.machine() in ("x86_64", "AMD64")
_HAS_BF16 = any(map(torch.cpu.get_capabilities().get, ("amx_bf16", "avx512_bf16")))
# oneDNN compiles a kernel for each shape, and a call costs more than a smaller product saves.
_LEAST_MULTIPLIES = 2**20
_LEAST_WIDTH = 64


def product_dtype(precision: str, device: torch.device) -> torch.dtype:
    """The type for matrix products. `auto` is bfloat16 on a CPU that has instructions for it."""
    is_quick = device.type == "cpu" and _HAS_BF16
    is_bf16 = precision == "bf16" or (precision == "auto" and is_quick)
    return torch.bfloat16 if is_bf16 else torch.float32


def linear(
    inputs: Tensor, weight: Tensor, bias: Tensor | None = None, *, relu: bool = False
) -> Tensor:
    """`inputs @ weight.T + bias`, for matrices. With `relu`, a NaN may come out as zero."""
    if _suits_onednn(inputs, weight):
        fused: Tensor = torch.ops.mkldnn._linear_pointwise.default(
            inputs, weight, bias, "relu" if relu else "none", [], ""
        )
        return fused
    output = inputs @ weight.T
    if bias is not None:
        output += bias
    return output.relu_() if relu else output


def sum_of_outer_products(left: Tensor, right: Tensor) -> Tensor:
    """`left.T @ right`, as for a weight's gradient."""
    # oneDNN's `linear` copies its first matrix transposed, which only wide float32 ones repay.
    if not left.is_cpu or left.dtype != torch.float32 or left.shape[1] < _LEAST_WIDTH:
        return left.T @ right
    if left.shape[1] > right.shape[1]:
        return linear(right.T, left.T).T
    return linear(left.T, right.T)


def _suits_onednn(inputs: Tensor, weight: Tensor) -> bool:
    return (
        _HAS_ONEDNN
        and inputs.is_cpu
        and inputs.shape[0] * weight.numel() >= _LEAST_MULTIPLIES
        and (inputs.dtype == torch.float32 or _HAS_BF16)
    )
