"""A fixed-point model for Lava's S4d process, which Lava itself simulates only in floats."""

import numpy as np
from lava.magma.core.decorator import implements, requires, tag
from lava.magma.core.model.py.model import PyLoihiProcessModel
from lava.magma.core.model.py.ports import PyInPort, PyOutPort
from lava.magma.core.model.py.type import LavaPyType
from lava.magma.core.resources import CPU
from lava.magma.core.sync.protocols.loihi_protocol import LoihiProtocol
from lava.proc.s4d.process import S4d


def _rounded(values: np.ndarray, shift: int, bits: int, added: np.ndarray | int = 0) -> np.ndarray:
    limit = 2 ** (bits - 1) - 1
    return np.clip(np.floor(values / 2**shift + 0.5) + added, -limit, limit)


@implements(proc=S4d, protocol=LoihiProtocol)
@requires(CPU)
@tag("fixed_pt")
class FixedS4d(PyLoihiProcessModel):
    """Doubles hold these integers and their 40-bit products exactly."""

    a_in = LavaPyType(PyInPort.VEC_DENSE, np.int32, precision=24)
    s_out = LavaPyType(PyOutPort.VEC_DENSE, np.int32, precision=24)
    s4_exp: np.ndarray = LavaPyType(np.ndarray, np.int32)
    inp_exp: np.ndarray = LavaPyType(np.ndarray, np.int32)
    s4_state: np.ndarray = LavaPyType(np.ndarray, complex)
    a: np.ndarray = LavaPyType(np.ndarray, complex)
    b: np.ndarray = LavaPyType(np.ndarray, complex)
    c: np.ndarray = LavaPyType(np.ndarray, complex)

    def run_spk(self) -> None:
        kept = self.a * self.s4_state
        real = _rounded(kept.real, 15, 24, self.a_in.recv())
        self.s4_state = real + 1j * _rounded(kept.imag, 15, 24)
        self.s_out.send(_rounded((self.c * self.s4_state).real, 23, 16).astype(np.int32))
