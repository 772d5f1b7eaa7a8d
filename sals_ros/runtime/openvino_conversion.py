"""Converting a torch module to OpenVINO and quantizing it. torch and NNCF are imported only when converting."""

import logging
import sys
import warnings
from collections.abc import Sequence
from contextlib import redirect_stdout
from typing import TYPE_CHECKING

from sals_ros.runtime.network import Network, Sample
from sals_ros.runtime.openvino_core import HAS_VNNI, ov

if TYPE_CHECKING:
    import torch

SMOOTH_QUANT_ALPHA = 0.5
SMOOTH_QUANT_DISABLED = -1


def requires_conv_rewrite(network: Network) -> bool:
    """Without VNNI, an int8 transformer is no faster than a float one unless its linear layers are convolutions."""
    return not HAS_VNNI and network.quantize and network.is_transformer


def convert_network(network: Network) -> ov.Model:
    from sals_ros.runtime.pointwise import replace_linear_layers

    samples = network.get_samples()
    module = network.build_module()
    quantize = network.quantize and not (requires_conv_rewrite(network) and network.requires_vnni_for_int8)
    if quantize and requires_conv_rewrite(network):
        module = replace_linear_layers(module)
    # NNCF prints its progress on standard output, which is reserved for a command's results.
    with warnings.catch_warnings(), redirect_stdout(sys.stderr):
        warnings.simplefilter("ignore")  # deprecation warnings that torch and NNCF raise about each other
        model = export_module(module, samples[0], network.dynamic_axes)
        return quantize_model(model, network, samples) if quantize else model


def export_module(module: "torch.nn.Module", inputs: Sample, dynamic_axes: dict[int, tuple[int, ...]]) -> ov.Model:
    """Convert `module` through `torch.export`.

    Each operation is named `<submodule path>/<graph node>/...`, which is what `Network.float_layer_patterns` matches.
    """
    import torch
    from openvino.frontend.pytorch.fx_decoder import TorchFXPythonDecoder

    axes = [dynamic_axes.get(index, ()) for index in range(len(inputs))]
    with torch.no_grad():
        program = torch.export.export(
            module.eval(),
            tuple(map(torch.tensor, inputs)),
            dynamic_shapes=tuple(dict.fromkeys(indices, torch.export.Dim.DYNAMIC) for indices in axes),
        )
    model = ov.convert_model(TorchFXPythonDecoder.from_exported_program(program, dynamic_shapes=False))
    # The converter drops unused inputs. Restore them, so that every engine takes the module's own arguments.
    used_parameters = {parameter.get_friendly_name(): parameter for parameter in model.get_parameters()}
    parameters = [
        used_parameters[name] if name in used_parameters else ov.opset15.parameter(array.shape, array.dtype, name)
        for name, array in zip(program.graph_signature.user_inputs, inputs, strict=True)
    ]
    model = ov.Model(model.get_results(), parameters)
    paths = {
        node.name: path for node in program.graph.nodes for path, _ in node.meta.get("nn_module_stack", {}).values()
    }
    for operation in reversed(model.get_ordered_ops()):
        name = operation.get_friendly_name()
        if "/" in name:
            operation.set_friendly_name(f"{paths.get(name.partition('/')[0], '')}/{name}")
        elif consumers := operation.output(0).get_target_inputs():  # unnamed by the converter
            consumer = min(port.get_node().get_friendly_name() for port in consumers)
            operation.set_friendly_name(f"{consumer.partition('/')[0]}/{name}")
    return model


def quantize_model(model: ov.Model, network: Network, samples: Sequence[Sample]) -> ov.Model:
    logging.getLogger("torch.utils.cpp_extension").setLevel(logging.ERROR)  # importing NNCF warns of a missing CUDA
    import nncf

    nncf.disable_logging()
    is_rewritten = requires_conv_rewrite(network)
    alpha = SMOOTH_QUANT_ALPHA if network.smooth_quant else SMOOTH_QUANT_DISABLED
    return nncf.quantize(
        model,
        nncf.Dataset(samples),
        subset_size=len(samples),
        model_type=nncf.ModelType.TRANSFORMER if network.is_transformer else None,
        preset=nncf.QuantizationPreset.MIXED,
        ignored_scope=nncf.IgnoredScope(patterns=list(network.float_layer_patterns), validate=False),
        advanced_parameters=nncf.AdvancedQuantizationParameters(
            smooth_quant_alphas=nncf.AdvancedSmoothQuantParameters(
                matmul=alpha, convolution=alpha if is_rewritten else SMOOTH_QUANT_DISABLED
            ),
            # The AVX2 convolution kernel accumulates in 16 bits, which weights of more than 7 bits can overflow.
            overflow_fix=nncf.OverflowFix.ENABLE if is_rewritten else None,
        ),
    )
