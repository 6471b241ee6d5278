"""A Loihi artifact's own files: network.json and its arrays, the scripts, and the netx file."""

import io
from pathlib import Path
from typing import Any

from xdsl.dialects.builtin import ModuleOp, StringAttr
from xdsl.ir import Operation
from xdsl.printer import Printer

from ...artifact import networks
from ...artifact.networks import describe_pattern, read_sparse
from ...artifact.store import SCRIPTS, ArrayStore, copy_scripts, save_document
from ...dialects.arrays import Array
from ...dialects.loihi import CompartmentsOp, SynapsesOp
from ...dialects.loihi.neurons import STOCK
from ...dialects.loihi.rules import SIGN_MODES, LoihiRewardedStdp, LoihiRule, LoihiStdp
from ...dialects.neuron import (
    Conv,
    Dense,
    NetworkOp,
    NeuronModel,
    Population,
    Projection,
    Reward,
    Source,
    Sparse,
    Weights,
)
from ...dialects.neuron.network import learners_of
from ...dialects.neuron.projections import LABEL, PLASTICITY
from ...dialects.ssm import Mode
from ...dialects.text import parse_attribute
from ...dialects.window import Window
from ...support.diagnostics import NmcError
from . import microcode, netx
from .netx import fits_conv, message_bits, needs_arrays

_SCRIPTS = sorted(Path(__file__).parent.glob("scripts/*.py"))
_MODELS = {kind.PROCESS: kind() for kind in STOCK} | {"S4d": Mode()}
_RULES = {rule.KIND: rule for rule in (LoihiStdp, LoihiRewardedStdp)}


def write(network: NetworkOp, folder: Path) -> dict[str, Any]:
    """Write a network of Loihi ops into `folder`. Gives entries for the manifest."""
    for op in network.body.block.ops:
        lowered = isinstance(op, CompartmentsOp | SynapsesOp)
        if isinstance(op, Population | Projection) and not lowered:
            raise NmcError(
                f"expected loihi ops, found {op.name}", op, hint="run --lower-to-loihi first"
            )
    store, sources = ArrayStore(folder), network.sources
    plastic = _describe_learning(network)
    text, own = microcode.source_of([*filter(microcode.needs_microcode, network.all(Population))])
    document = networks.describe_network(
        network,
        neurons=[_describe_neurons(op, own.get(op), store) for op in network.all(CompartmentsOp)],
        connections=[
            _describe_connection(op, sources[op.pre], store) | plastic.get(op, {})
            for op in network.all(SynapsesOp)
        ],
    )
    document["netx"] = netx.write(network, folder)
    save_document(folder / networks.NETWORK, document)
    copy_scripts(folder, *_SCRIPTS, lava_ports=SCRIPTS / "chip_ports.py")
    arrays = [op.symbol for op in network.all(CompartmentsOp) if needs_arrays(op)]
    entries = {"netx": document["netx"], "array_lif": arrays}
    if own:
        (folder / microcode.FILE).write_text(text, "ascii")
        layers = [op.symbol for op in own]
        entries["microcode"] = {"layers": layers, "file": microcode.FILE, "note": microcode.CAVEAT}
    return entries


def read(folder: Path) -> ModuleOp:
    """The network that `write` stored, verified."""
    return networks.read_network(folder, _build_ops)


def _build_ops(document: Any, store: ArrayStore) -> list[Operation]:
    return [
        *(_build_neurons(entry, store) for entry in document["neurons"]),
        *(_build_connection(entry, store) for entry in document["connections"]),
    ]


def _describe_neurons(op: CompartmentsOp, own: str | None, store: ArrayStore) -> dict[str, Any]:
    """`own` is the name of its process, if that is not one of Lava's."""
    if own:
        Printer(text := io.StringIO()).print_attribute(op.model)
        about = {"process": own, "model": text.getvalue(), "variables": microcode.variables_of(op)}
    else:
        stock = next(name for name, model in _MODELS.items() if model == op.model)
        about = {"process": "Array" * needs_arrays(op) + stock}
    return networks.describe_population(op, store, **about, parameters=store.save_all(op.params))


def _build_neurons(entry: Any, store: ArrayStore) -> CompartmentsOp:
    params, stored = store.load_all(entry["parameters"]), networks.read_population(entry, store)
    if "model" not in entry:
        model = _MODELS[entry["process"].removeprefix("Array")]
    elif not isinstance(model := parse_attribute(entry["model"]), NeuronModel):
        raise TypeError(f"expected a neuron model, found {model}")
    return CompartmentsOp(stored.name, stored.shape, model, params, stored.tier, stored.origin)


def _describe_connection(op: SynapsesOp, source: Source, store: ArrayStore) -> dict[str, Any]:
    weights = op.weights
    # The kernel is stored all the same, as the chip would share it; run.py unrolls it.
    unrolled = isinstance(weights, Conv) and (
        op.delay > 1 or op.exponent or not fits_conv(weights, source.signal)
    )
    entry = {
        "process": ("Delay" if op.longest_delay > 1 else "")
        + (Sparse if unrolled else type(weights)).__name__,
        "source": op.pre,
        "target": op.post,
        "shape": weights.shape,
        "delay": op.delay - 1,
        "weight_exp": op.exponent,
        "num_weight_bits": op.bits,
        "num_message_bits": message_bits(source.signal),
        "weights": store.save(weights.array),
        **networks.describe_delays(op, store),
        **({"receptor": op.receptor} if op.receptor else {}),
    }
    if not op.delay:
        entry["process"] = "Direct"
    if isinstance(weights, Sparse):
        return entry | describe_pattern(weights, store)
    if isinstance(weights, Conv):
        window = weights.window
        return entry | {
            "image": weights.image,
            "stride": window.stride,
            "padding": window.padding,
            "dilation": window.dilation,
            "groups": weights.groups,
        }
    return entry


def _describe_learning(network: NetworkOp) -> dict[Projection, dict[str, Any]]:
    entries: dict[Projection, dict[str, Any]] = {
        op: {"reward": True} for op in network.all(Projection) if op.is_reward
    }
    for learner in learners_of(network):
        op, rule = learner.op, learner.rule
        assert isinstance(rule, LoihiRule)
        learning = {
            "name": learner.name,
            "rule": rule.KIND,
            "sign_mode": SIGN_MODES[rule.bounds],
            "lag": network.source(op.post).lag + rule.LAG,
            "settings": rule.settings,
        }
        entries[op] = {"process": "LearningDense", "learning": learning}
    return entries


def _build_weights(entry: Any, values: Array, store: ArrayStore) -> Weights:
    match "Conv" if "image" in entry else entry["process"]:
        case "Dense" | "DelayDense" | "LearningDense":
            return Dense(values)
        case "Sparse" | "DelaySparse" | "Direct":
            return read_sparse(entry, values, store)
        case "Conv":
            steps = (tuple(entry[key]) for key in ("stride", "padding", "dilation"))
            window = Window(values.values.shape[2:], *steps)
            return Conv.of(values.values, tuple(entry["image"]), window, entry["groups"])
        case other:
            raise KeyError(other)


def _build_connection(entry: Any, store: ArrayStore) -> SynapsesOp:
    op = SynapsesOp(
        entry["source"],
        entry["target"],
        _build_weights(entry, store.load(entry["weights"]), store),
        entry["delay"] + 1,
        entry["weight_exp"],
        entry["num_weight_bits"],
        entry.get("receptor", 0),
    )
    op.delays = networks.read_delays(entry, op.weights, store)
    if entry.get("reward"):
        op.attributes[PLASTICITY] = Reward()
    elif learning := entry.get("learning"):
        op.attributes[PLASTICITY] = _RULES[learning["rule"]].of(**learning["settings"])
        op.attributes[LABEL] = StringAttr(learning["name"])
    return op
