"""The `casm` dialect: arithmetic in Cairo's prime field, in SSA form and then as instructions."""

from xdsl.ir import Dialect

from .instructions import AsmOp, InstructionAttr
from .neurons import FixedNeuron
from .ops import OPS, Constants, FeltType

DIALECT = Dialect("casm", [*OPS, AsmOp], [FeltType, InstructionAttr, FixedNeuron], [Constants()])
