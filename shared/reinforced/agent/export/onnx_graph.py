"""A policy as an ONNX graph, written node by node: tracing it with torch takes longer than training."""

from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from reinforced.agent.run.frozen import FrozenPolicy

OPSET, IR_VERSION = 17, 8


class _Graph:
    def __init__(self) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[TensorProto] = []
        self.inputs: list[onnx.ValueInfoProto] = []
        self.outputs: list[onnx.ValueInfoProto] = []

    def __call__(self, operator: str, *inputs: Any, **attributes: Any) -> str:
        """Add a node. An input is another node's name, or a constant of float32 or int64."""
        names = [each if isinstance(each, str) else self._constant(np.asarray(each)) for each in inputs]
        output = f"{operator.lower()}_{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, names, [output], **attributes))
        return output

    def _constant(self, array: Any) -> str:
        array = array.astype(np.float32 if array.dtype.kind == "f" else np.int64)
        self.constants.append(numpy_helper.from_array(array, f"constant_{len(self.constants)}"))
        return str(self.constants[-1].name)

    def input(self, name: str, kind: int, size: int) -> str:
        self.inputs.append(helper.make_tensor_value_info(name, kind, ["batch", int(size)]))
        return name

    def output(self, name: str, value: str, kind: int, shape: list[int]) -> None:
        self.nodes.append(helper.make_node("Identity", [value], [name]))
        self.outputs.append(helper.make_tensor_value_info(name, kind, ["batch", *shape]))


def build_model(policy: FrozenPolicy, description: dict[str, Any]) -> onnx.ModelProto:
    graph, (shift, scale, bound) = _Graph(), policy.normalizer
    x = graph.input("observation", TensorProto.FLOAT, len(shift))
    if np.isfinite(bound):
        x = graph("Clip", graph("Mul", graph("Sub", x, shift), scale), -bound, bound)
    for index, (matrix, bias) in enumerate(policy.layers):
        x = graph("Gemm", graph("Relu" if policy.relu else "Tanh", x) if index else x, matrix, bias)
    if len(policy.std):
        _continuous(graph, x, policy, description["action_space"])
    else:
        _discrete(graph, x, policy, description["action_space"], description["action_mask"])
    proto = helper.make_graph(graph.nodes, "policy", graph.inputs, graph.outputs, graph.constants)
    opset = [helper.make_opsetid("", OPSET)]
    return helper.make_model(proto, producer_name="reinforced", opset_imports=opset, ir_version=IR_VERSION)


def _continuous(graph: _Graph, outputs: str, policy: FrozenPolicy, space: dict[str, Any]) -> None:
    layout, shape = policy.layout, [-1, *space["shape"]]
    mean = graph("Add", graph("Mul", outputs, layout.radius), layout.centre)
    action = graph("Reshape", graph("Min", graph("Max", mean, layout.low), layout.high), shape)
    if np.issubdtype(space["dtype"], np.floating):
        graph.output("action", action, TensorProto.FLOAT, shape[1:])
    else:
        graph.output(
            "action",
            graph("Cast", graph("Round", action), to=TensorProto.INT64),
            TensorProto.INT64,
            shape[1:],
        )
    std = graph("Expand", policy.std * layout.radius, graph("Shape", mean))
    for name, value in ("mean", mean), ("std", std):
        graph.output(name, graph("Reshape", value, shape), TensorProto.FLOAT, shape[1:])


def _discrete(graph: _Graph, outputs: str, policy: FrozenPolicy, space: dict[str, Any], masked: bool) -> None:
    counts, columns = policy.layout.choices, np.concatenate(policy.layout.logit_columns())
    # A logit for every option, so that users need not know that two options share one.
    logits = graph("Gather", graph("Pad", outputs, [0, 0, 0, 1]), columns, axis=1)
    if masked:
        logits = graph("Where", graph.input("action_mask", TensorProto.BOOL, len(columns)), logits, -np.inf)
    # [parts, options]: short parts repeat their last option, which ArgMax never prefers to its first copy.
    table = (counts.cumsum() - counts)[:, None] + np.minimum(np.arange(counts.max()), counts[:, None] - 1)
    best = graph("ArgMax", graph("Gather", logits, table, axis=1), axis=2, keepdims=0)
    action = graph("Add", graph("Reshape", best, [-1, *space["shape"]]), space.get("start", 0))
    graph.output("action", action, TensorProto.INT64, space["shape"])
    graph.output("logits", logits, TensorProto.FLOAT, [len(columns)])
