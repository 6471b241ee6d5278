"""Deciding from shapes whether a backend's pipeline will take a model."""

import math

from xdsl.dialects.builtin import ModuleOp

from ..dialects.functions import is_tensor_model
from ..dialects.ports.interface import is_scalar_program
from ..lowering.estimation import margins
from ..lowering.estimation.links import Uncertain
from ..lowering.estimation.sizing import Sizer
from ..lowering.estimation.sketch import Sketch, read_graph, sketch, with_partial_sums
from ..lowering.mapping.relays import RelayDelays
from ..lowering.partition.networks import takes_whole_networks
from ..lowering.quantise.passes import Quantise
from ..lowering.quantise.slice_weights import SliceWeights
from ..support.diagnostics import NmcError
from .chips import ChipBackend
from .interface import Config, Sizing

# The margins rule out the refusals of just these. Any other sends the model down the real pipeline.
_KNOWN_PASSES = frozenset(
    """fold-projections remove-dead-neurons split-stages set-input-range legalise-neurons
    normalise-neurons quantise slice-weights split-fan-in split-fan-out balance-delays relay-delays
    measure-activity partition pack place route schedule check-resources split-step
    check-plasticity convert-ann-to-snn convert-scan-to-neuron recognise-neurons
    convert-products-to-neurons convert-pools-to-neurons convert-neurons-to-gates scale-inputs
    forecast-approximations quantise-neurons split-delays""".split()  # noqa: SIM905
)
_KNOWN_OPTIONS = "weight_bits", "input_max", "max_chips"
_LEAST_PRECISION = 4


def size_from_shapes(backend: ChipBackend, module: ModuleOp, config: Config) -> Sizing | str:
    """Size a model from its shapes. If they do not settle whether it compiles, give the reason."""
    try:
        sizer, refusal = _size(backend, module, config)
    except Uncertain as doubt:
        return str(doubt)
    layers = {
        **{name: (op.size, sizer.cuts[name].shares) for name, op in sizer.sketch.layers.items()},
        **{name: (size, None) for name, size in sizer.sketch.readouts.items()},
    }
    return Sizing(sizer.cores, sizer.shares, layers, refusal)


def _size(backend: ChipBackend, module: ModuleOp, config: Config) -> tuple[Sizer, str | None]:
    target, (bits, longest_delay) = config.target, _number_format(backend, config)
    if backend.info.required_features - target.features:
        raise Uncertain("the target lacks a feature")
    if any(map(is_tensor_model, module.ops)):
        raise Uncertain("a tensor model has no neurons until it is converted")
    if any(map(is_scalar_program, module.ops)):
        raise Uncertain("a scalar program has no neurons")
    graph = read_graph(module)
    outline = _with_input_copies(sketch(graph, whole=takes_whole_networks(target)), config)
    for op in outline.layers.values():
        margins.check_neurons(op, target.capabilities, config.approximate)
    for key, option in backend.info.options.items():
        if key not in _KNOWN_OPTIONS and config.options[key] != option.default:
            raise Uncertain(f"the option {key} is set")
    outline = with_partial_sums(outline, target)
    margins.check_fans(outline, target)
    tiers = margins.tiers_of(outline, longest_delay)
    # The verdict does not count on the mapper finding any structure in a sparse matrix.
    sizer = Sizer(outline, target, bits, tiers)
    chips = config.options.get("max_chips") or target.mesh.max_chips
    allowed = chips * target.mesh.cores if chips else None
    refusal, least = None, margins.fewest_cores(sizer)
    if allowed is None or least <= allowed:
        margins.check_mapping(sizer, graph.dt, allowed)
    else:
        refusal = (
            f"MAX_CHIPS_EXCEEDED: its neurons alone need {math.ceil(least)} cores, "
            f"but the chips allowed have {allowed} (max_chips)"
        )
    sizer.sample_tiles()
    return sizer, refusal


def _number_format(backend: ChipBackend, config: Config) -> tuple[int, int]:
    """The bits of a stored weight and the longest delay, as the backend's own passes have them."""
    target = config.target
    try:
        passes = {step.name: step for step in backend.passes(config)}
    except NmcError as error:
        raise Uncertain(error.message) from None
    match [passes.get(kind.name) for kind in (Quantise, SliceWeights, RelayDelays)]:
        case [Quantise(bits=bits), SliceWeights(precisions=precisions), RelayDelays(longest=delay)]:
            if unknown := passes.keys() - _KNOWN_PASSES - backend.sure_passes:
                raise Uncertain(f"the pass {min(unknown)} may refuse it")
            if config.opt_level not in (1, 2) or target.cores:
                raise Uncertain("they cover only -O1 and -O2, on chips with one size of core")
            if max(precisions) < max(bits, _LEAST_PRECISION):
                raise Uncertain("weights are built from narrow slices")
            delays = filter(None, (delay, target.capabilities.max_delay_ticks))
            return min(p for p in precisions if p >= bits), min(delays, default=2**15)
        case _:
            raise Uncertain(f"{target.name} is not mapped in the usual way")


def _with_input_copies(outline: Sketch, config: Config) -> Sketch:
    most, bits = config.options.get("input_max") or 1, config.target.capabilities.graded_spike_bits
    if bits and most >= max(2, 2 ** (bits - 1)):
        raise Uncertain("the input's range may be too wide")
    return outline if bits or config.approximate else outline.with_copies(most)
