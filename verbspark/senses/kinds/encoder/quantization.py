"""Linear layers in 8-bit integers, for CPUs."""

import torch

# With 7-bit weights, AVX2's sums of two 8-bit products cannot saturate.
_MAX_WEIGHT, _MAX_INPUT, _INPUT_ZERO_POINT = 63, 127, 128
_ROWS_PER_BLOCK = 4096


class QuantizedLinear(torch.nn.Module):
    """A `torch.nn.Linear` with one scale for each token, not for each batch.

    Integer products are exact, so a token's output does not depend on the rest of its batch.
    """

    def __init__(self, linear: torch.nn.Linear) -> None:
        super().__init__()
        weight = linear.weight.detach()
        self.bias = torch.zeros(len(weight)) if linear.bias is None else linear.bias.detach()
        self.weight_scales = _compute_scales(weight, _MAX_WEIGHT)[:, 0]
        self.weight_zero_points = torch.zeros(len(weight), dtype=torch.int64)
        # In blocks, since a multilingual model's output layer alone has most of a gigabyte.
        blocks = (x.split(_ROWS_PER_BLOCK) for x in (weight, self.weight_scales[:, None]))
        integers = torch.cat(
            [(w / s).round_().to(torch.int8) for w, s in zip(*blocks, strict=True)]
        )
        self.packed_weight = torch.ops.onednn.qlinear_prepack(integers, None)

    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        """Map (..., input features) to (..., output features)."""
        scales = _compute_scales(inputs, _MAX_INPUT)
        offset = torch.tensor(_INPUT_ZERO_POINT + 0.5)  # the cast truncates
        integers = torch.addcdiv(offset, inputs, scales).to(torch.uint8)
        weight = self.packed_weight, self.weight_scales, self.weight_zero_points
        unscaled_float_output: tuple[object, ...] = 1.0, 0, torch.float32, "none", [], ""
        outputs = torch.ops.onednn.qlinear_pointwise(
            integers, 1.0, _INPUT_ZERO_POINT, *weight, None, *unscaled_float_output
        )
        return torch.addcmul(self.bias, outputs, scales, out=outputs)


def quantize_linear_layers(model: torch.nn.Module) -> None:
    """Replace every `torch.nn.Linear` in `model` by a `QuantizedLinear`."""
    for name, child in model.named_children():
        if isinstance(child, torch.nn.Linear):
            setattr(model, name, QuantizedLinear(child))
        else:
            quantize_linear_layers(child)


def _compute_scales(rows: torch.Tensor, max_integer: int) -> torch.Tensor:
    magnitudes = torch.maximum(rows.amax(-1, keepdim=True), -rows.amin(-1, keepdim=True))
    return magnitudes.clamp_min(1e-6) / max_integer
