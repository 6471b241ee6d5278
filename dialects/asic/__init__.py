"""The `asic` dialect: a digital crossbar chip whose widths and sizes are its user's choice."""

from dataclasses import asdict, fields
from typing import Any, Self, cast

from xdsl.dialects.builtin import DictionaryAttr, IntAttr
from xdsl.ir import Dialect
from xdsl.irdl import IRDLOperation, irdl_op_definition, prop_def, traits_def
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.traits import HasParent
from xdsl.utils.exceptions import VerifyException
from xdsl.utils.hints import isa

from ...support.diagnostics import NmcError
from ..core import CoreOp
from ..meta import from_attribute, to_attribute
from ..neuron import InputOp, NetworkOp, Population, Projection
from ..neuron.models import require_within
from .chip import SHIFTS, Chip
from .crossbars import crossbars, usage
from .models import Gate, Neuron, Relay, Soma, signed_range

_LIMITS = {
    "neurons": ("MAX_NEURONS_EXCEEDED", "max_neurons_per_core"),
    "axons": ("MAX_FAN_IN_EXCEEDED", "max_input_axons_per_core"),
    "words": ("CORE_MEMORY_EXCEEDED", "asic.crossbar_words"),
    "routes": ("MAX_FAN_OUT_EXCEEDED", "max_output_axons_per_core"),
}


@irdl_op_definition
class ChipOp(IRDLOperation):
    """The hardware that a network runs on: its neuron, its widths, and the sizes of a core."""

    name = "asic.chip"
    settings = prop_def(DictionaryAttr)
    traits = traits_def(HasParent(NetworkOp))

    def __init__(self, chip: Chip) -> None:
        super().__init__(properties={"settings": to_attribute(asdict(chip))})

    @property
    def chip(self) -> Chip:
        # Format 1 held numbers as `#builtin.int`, which MLIR does not know.
        given = {
            key: value.data if isa(value, IntAttr) else from_attribute(value)
            for key, value in self.settings.data.items()
        }
        return Chip(**cast(dict[str, Any], {f.name: given.get(f.name) for f in fields(Chip)}))

    def verify_(self) -> None:
        self.chip.check()

    def print(self, printer: Printer) -> None:
        printer.print_string("".join(f" {key} {value}" for key, value in asdict(self.chip).items()))

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        values: list[Any] = []
        for field in fields(Chip):
            parser.parse_keyword(field.name)
            values.append(
                parser.parse_identifier() if field.type is str else parser.parse_integer()
            )
        return cls(Chip(*values))


def chip_of(network: NetworkOp) -> Chip:
    if len(ops := network.all(ChipOp)) != 1:
        raise NmcError(f"expected one asic.chip in the network, found {len(ops)}", network)
    return ops[0].chip


@irdl_op_definition
class SynapsesOp(Projection):
    """Signed weights in the crossbars of their targets' cores. `exponent` shifts them left."""

    name = "asic.synapses"

    def verify_(self) -> None:
        super().verify_()
        if not self.weights.is_integer:
            raise VerifyException(f"expected integer weights, found {self.weights.values.dtype}")
        require_within("a shift", self.exponent, SHIFTS)


@irdl_op_definition
class NeuronsOp(Population):
    """Neurons, gates or relays: columns of the chip's crossbars."""

    name = "asic.neurons"

    def verify_(self) -> None:
        if not isinstance(self.model, Soma):
            raise VerifyException(
                f"expected #asic.neuron, #asic.gate or #asic.relay, found {self.model}"
            )
        super().verify_()

    @classmethod
    def verify_network(cls, network: NetworkOp) -> None:
        chip = chip_of(network)
        for op in network.body.block.ops:
            try:
                _check_against(chip, op)
            except VerifyException as error:
                raise NmcError(str(error), op) from None
        if cores := network.all(CoreOp):
            for op, needs in zip(cores, usage(crossbars(network, chip.lanes)), strict=True):
                for key, need in needs.items():
                    if need > (limit := getattr(chip, key)):
                        code, setting = _LIMITS[key]
                        raise NmcError(
                            f"the core of '{op.tiles[0].population}' needs {need} {key}, but the "
                            f"limit is {limit} ({setting})",
                            op,
                            code=code,
                        )


def _check_against(chip: Chip, op: object) -> None:
    if isinstance(op, InputOp):
        if op.signal.range is None:
            raise VerifyException(f"expected spikes or counts, found {op.signal.text}")
        require_within("the values of an input", op.signal.range, chip.carried)
    elif isinstance(op, Population):
        if op.model not in chip.somas:
            known = " or ".join(map(str, chip.somas))
            raise VerifyException(f"the chip has {known}, found {op.model}")
        if set(op.params) != set(stored := chip.parameters(op.model)):
            raise VerifyException(f"the chip stores {sorted(stored)}, found {sorted(op.params)}")
    elif isinstance(op, Projection):
        require_within("weights", op.weights.array.bounds, signed_range(chip.weight_bits))
        require_within("a delay", op.delay, (1, chip.delay))


DIALECT = Dialect("asic", [ChipOp, NeuronsOp, SynapsesOp], [Neuron, Gate, Relay])
