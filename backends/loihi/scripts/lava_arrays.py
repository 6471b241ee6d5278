"""Lava's LIF and ATRLIF for neurons whose decays or thresholds differ. Its own have one of each."""

from typing import Any

import numpy as np
from lava.magma.core.decorator import implements, requires, tag
from lava.magma.core.model.py.ports import PyOutPort
from lava.magma.core.model.py.type import LavaPyType
from lava.magma.core.process.ports.ports import InPort, OutPort
from lava.magma.core.process.process import AbstractProcess
from lava.magma.core.process.variable import Var
from lava.magma.core.resources import CPU
from lava.magma.core.sync.protocols.loihi_protocol import LoihiProtocol
from lava.proc.atrlif.models import PyATRLIFModelFixed
from lava.proc.atrlif.process import ATRLIF
from lava.proc.lif.models import AbstractPyLifModelFixed


class ArrayLIF(AbstractProcess):
    """Every parameter has a value for each neuron. There is no model of it for a chip."""

    def __init__(self, *, shape: tuple[int], **parameters: Any) -> None:
        super().__init__(shape=shape)
        self.a_in, self.s_out = InPort(shape=shape), OutPort(shape=shape)
        for key in ("u", "v", "du", "dv", "vth", "bias_mant", "bias_exp"):
            values = np.full(shape, parameters.get(key, 0), np.int32)
            setattr(self, key, Var(shape=shape, init=values))


@implements(proc=ArrayLIF, protocol=LoihiProtocol)
@requires(CPU)
@tag("fixed_pt")
class FixedArrayLIF(AbstractPyLifModelFixed):
    """The dynamics are inherited, so they are Lava's."""

    s_out = LavaPyType(PyOutPort.VEC_DENSE, np.int32, precision=24)
    du: np.ndarray = LavaPyType(np.ndarray, np.int32, precision=12)
    dv: np.ndarray = LavaPyType(np.ndarray, np.int32, precision=12)
    vth: np.ndarray = LavaPyType(np.ndarray, np.int32, precision=17)

    def scale_threshold(self) -> None:
        self.effective_vth, self.isthrscaled = self.vth << self.vth_shift, True

    def spiking_activation(self) -> np.ndarray:
        return self.v > self.effective_vth


class ArrayATRLIF(ATRLIF):
    """Its decays and threshold have a value for each neuron. There is no model of it for a chip."""

    def __init__(self, *, shape: tuple[int], **parameters: Any) -> None:
        super().__init__(shape=shape, **parameters)
        for key in ("delta_i", "delta_v", "delta_r", "theta_0"):
            getattr(self, key).shape = shape
            getattr(self, key).init = np.full(shape, parameters[key])


class FixedArrayATRLIF(PyATRLIFModelFixed):
    """Lava's model, unchanged: its arithmetic takes arrays."""

    implements_process = ArrayATRLIF
