"""Lava's LearningDense for a connection that learns, and the neurons' part in a reward rule."""

from typing import Any

import numpy as np
from lava.magma.core.decorator import implements, requires, tag
from lava.magma.core.learning.learning_rule import Loihi2FLearningRule, Loihi3FLearningRule
from lava.magma.core.model.py.model import PyLoihiProcessModel
from lava.magma.core.model.py.ports import PyInPort, PyOutPort
from lava.magma.core.model.py.type import LavaPyType
from lava.magma.core.process.ports.ports import InPort, OutPort
from lava.magma.core.process.process import AbstractProcess
from lava.magma.core.process.variable import Var
from lava.magma.core.resources import CPU
from lava.magma.core.sync.protocols.loihi_protocol import LoihiProtocol
from lava.proc.dense.process import LearningDense
from lava.utils.weightutils import SignMode
from lava_ports import Entry

# Lava clips its traces at 0, so the reward travels with this added.
REWARD_OFFSET = 64
NO_DECAY = 2**50


class ThirdFactor(AbstractProcess):
    """Lava leaves the traces of a three-factor rule to the neurons, and has no model for them."""

    def __init__(self, *, shape: tuple[int], settings: Entry) -> None:
        super().__init__(shape=shape, settings=settings)
        self.s_in, self.a_in = InPort(shape=shape), InPort(shape=shape)
        self.y1_out, self.y2_out, self.y3_out = (OutPort(shape=shape) for _ in range(3))
        self.trace, self.reward = Var(shape=shape, init=0), Var(shape=shape, init=0)


@implements(proc=ThirdFactor, protocol=LoihiProtocol)
@requires(CPU)
@tag("fixed_pt")
class FixedThirdFactor(PyLoihiProcessModel):
    """y1 is the neuron's trace, y2 its reward of the tick before, and y3 the tag's decay."""

    s_in = LavaPyType(PyInPort.VEC_DENSE, bool, precision=1)
    a_in = LavaPyType(PyInPort.VEC_DENSE, np.int32, precision=16)
    y1_out = LavaPyType(PyOutPort.VEC_DENSE, np.int32, precision=7)
    y2_out = LavaPyType(PyOutPort.VEC_DENSE, np.int32, precision=7)
    y3_out = LavaPyType(PyOutPort.VEC_DENSE, np.int32, precision=7)
    trace: np.ndarray = LavaPyType(np.ndarray, np.int32)
    reward: np.ndarray = LavaPyType(np.ndarray, np.int32)

    def __init__(self, proc_params: Any) -> None:
        super().__init__(proc_params)
        self.settings = proc_params["settings"]
        self.generator = np.random.default_rng(self.settings["seed"] + 2)

    def random(self) -> float:
        return self.generator.random()

    def run_spk(self) -> None:
        fraction, whole = np.modf(self.trace * np.exp(-1 / self.settings["y_tau"]))
        impulses = self.s_in.recv().astype(bool) * self.settings["y_impulse"]
        self.trace = np.minimum(whole + (self.random() < fraction) + impulses, 127).astype(np.int32)
        self.y1_out.send(self.trace)
        self.y2_out.send((self.reward + REWARD_OFFSET).astype(np.int32))
        self.y3_out.send(np.full(self.trace.shape, self.settings["tag_decay"], np.int32))
        self.reward = np.clip(self.a_in.recv(), 1 - REWARD_OFFSET, REWARD_OFFSET - 1)


def _term(mantissa: int, shift: int, factors: str) -> str:
    # A shift counts in 128ths of a weight, and Lava's text in whole ones.
    return f"{'-' if mantissa < 0 else '+'} {abs(mantissa)}*2^{shift - 7} * {factors}"


def learning_rule(learning: Entry) -> Any:
    s = learning["settings"]
    pairings = " ".join(
        [
            _term(-s["minus_mant"], s["minus_exp"], "x0 * y1"),
            _term(-s["plus_mant"], s["plus_exp"], "y0 * x2"),
            _term(s["plus_mant"], s["plus_exp"], "y0 * x1"),
        ]
    )
    shared = {
        "x1_impulse": s["x_impulse"],
        "x1_tau": s["x_tau"],
        "x2_impulse": s["x_impulse"],
        "x2_tau": 0,
        "t_epoch": 1,
        "rng_seed": s["seed"],
    }
    if learning["rule"] == "stdp":
        return Loihi2FLearningRule(
            dw=pairings, y1_impulse=s["y_impulse"], y1_tau=s["y_tau"], **shared
        )
    rule = Loihi3FLearningRule(
        dt=f"{_term(-s['tag_mant'], 0, 'u0 * t * y3')} {pairings}",
        dw=_term(s["reward_mant"], s["reward_exp"], f"u0 * t * (y2 - {REWARD_OFFSET})"),
        **shared,
    )
    # Lava's own time constant would now and then take 1 from what the neurons supply.
    rule.y1_tau = rule.y2_tau = rule.y3_tau = NO_DECAY
    return rule


def connect(
    entry: Entry, weights: np.ndarray, spikes: Any, dendrites: Any, target: Any
) -> tuple[Any, Any, list]:
    """Gives the synapses, the port that takes their reward if any, and the variables to clear."""
    learning = entry["learning"]
    dense = LearningDense(
        weights=weights,
        learning_rule=learning_rule(learning),
        sign_mode=SignMode[learning["sign_mode"]],
        **{key: entry[key] for key in ("weight_exp", "num_weight_bits")},
    )
    spikes.connect(dense.s_in)
    dense.a_out.connect(dendrites)
    target.s_out.connect(dense.s_in_bap)
    memory = [dense.a_buff, dense.x1]
    if learning["rule"] == "stdp":
        return dense, None, [*memory, dense.y1]
    third = ThirdFactor(shape=weights.shape[:1], settings=learning["settings"])
    target.s_out.connect(third.s_in)
    third.y1_out.connect(dense.s_in_y1)
    third.y2_out.connect(dense.s_in_y2)
    third.y3_out.connect(dense.s_in_y3)
    return dense, third.a_in, [*memory, dense.tag_1, third.trace, third.reward]
