"""Turns a torch module into ONNX."""

import logging
import warnings
from collections.abc import Mapping, Sequence

import torch
from torch import Tensor, nn

# Controllers bundle older runtimes. ONNX Runtime has read these since 1.14.
_OLD_OPSET, _OLD_IR_VERSION = 18, 8


def to_onnx(
    module: nn.Module,
    inputs: Mapping[str, Tensor],
    outputs: Sequence[str],
    metadata: Mapping[str, str],
    *,
    for_controller: bool = False,
) -> bytes:
    """Export `module` on example `inputs`. Only a controller's model has a fixed batch size."""
    # The exporter has remarks on its own internals, and none that a user could act on.
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(
            module.eval(),
            tuple(inputs.values()),
            input_names=list(inputs),
            output_names=outputs,
            dynamic_shapes=None if for_controller else ({0: "batch"},) * len(inputs),
            opset_version=_OLD_OPSET if for_controller else None,
            verbose=False,
        )
    assert program is not None
    for node in program.model.graph.all_nodes():
        node.metadata_props.clear()  # stack traces, with this machine's paths
    program.model.metadata_props.update(metadata)
    if for_controller:
        program.model.ir_version = _OLD_IR_VERSION
    return bytes(program.model_proto.SerializeToString())
