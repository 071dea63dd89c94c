"""An ONNX graph, run by onnxruntime. It has no gradient, so it is attacked through a surrogate."""

from typing import Any, Self

import torch
from torch import Tensor, nn

from patchgen.errors import InputError
from patchgen.models.classifier import Classifier
from patchgen.models.sources.batches import in_batches_of
from patchgen.models.sources.parts import Options, Parts, extra, kind_in
from patchgen.models.sources.weights import Weights

_TYPES = {"tensor(float16)": torch.float16, "tensor(double)": torch.float64, "tensor(uint8)": torch.uint8}
_PASSIVE = {"Identity", "Reshape", "Squeeze", "Unsqueeze", "Flatten", "Cast"}


class _Session(nn.Module):
    def __init__(self, session: Any) -> None:
        super().__init__()
        (self._input,), self._session = session.get_inputs(), session
        self._batch, *sides = (side if isinstance(side, int) and side > 0 else None for side in self._input.shape)
        self._channels_last = sides[2] in (1, 3) and sides[0] not in (1, 3)
        self.channels, self.height, self.width = (sides[2], *sides[:2]) if self._channels_last else sides
        self.dtype = _TYPES.get(self._input.type, torch.float32)

    def forward(self, inputs: Tensor) -> list[Tensor]:
        inputs = inputs.detach().cpu()
        inputs = (inputs.round().clamp(0, 255) if self.dtype == torch.uint8 else inputs).to(self.dtype)
        return in_batches_of(self._batch, self._run, inputs.permute(0, 2, 3, 1) if self._channels_last else inputs)

    def _run(self, inputs: Tensor) -> list[Tensor]:
        try:
            outputs = self._session.run(None, {self._input.name: inputs.contiguous().numpy()})
        except Exception as error:  # onnxruntime's errors share no other base.
            raise RuntimeError(str(error)) from error
        return [torch.from_numpy(each) for each in outputs if getattr(each, "ndim", 0) and each.dtype.kind == "f"]

    def __deepcopy__(self, _: object) -> Self:
        return self


def load(name: str, weights: Weights | None, options: Options) -> Parts:
    if weights:
        raise InputError("An ONNX file holds its own weights. Leave out the @ and what follows it.")
    runtime, onnx = extra("onnxruntime", "onnx"), extra("onnx", "onnx")
    settings = runtime.SessionOptions()
    settings.intra_op_num_threads, settings.log_severity_level = torch.get_num_threads(), 4
    settings.add_session_config_entry("session.intra_op.allow_spinning", "0")  # It takes turns with torch.
    try:
        session = runtime.InferenceSession(name, settings, providers=["CPUExecutionProvider"])
    except Exception as error:
        raise InputError(f"{name} is not a readable ONNX model ({str(error)[:200]}). Export it again.") from error
    if [len(each.shape) for each in session.get_inputs()] != [4]:
        raise InputError(f"{name} must take one batch of pictures and nothing else. Export it again.")
    net, kind = _Session(session), kind_in(options)
    known = {"channels": "grey" if net.channels == 1 else "rgb", "input_size": (net.height or 224, net.width or 224)}
    squashed = kind is Classifier and _ends_in_sigmoid(onnx.load(name, load_external_data=False).graph)
    scale = {"std": 1 / 255} if net.dtype == torch.uint8 else {}
    return Parts(net, kind, known | scale | ({"outputs": "probabilities"} if squashed else {}))


def _ends_in_sigmoid(graph: Any) -> bool:
    makers = {output: node for node in graph.node for output in node.output}
    node = makers.get(graph.output[0].name)
    while node is not None and node.op_type in _PASSIVE:
        node = makers.get(node.input[0])
    return node is not None and node.op_type == "Sigmoid"
