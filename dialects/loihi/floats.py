"""The float neurons that Lava's stock processes stand for. Their states keep Lava's units."""

from collections.abc import Callable, Mapping

import numpy as np
from xdsl.builder import Builder
from xdsl.dialects import math
from xdsl.dialects.builtin import f32
from xdsl.ir import Block, Region
from xdsl.rewriter import InsertPoint

from ..arrays import Tensor
from ..neuron import Lif, ModelOp, Sum, YieldOp
from ..neuron.models import OUTPUT, Floats, Values
from ..scalar import Scalar, call
from .neurons import (
    DECAY_UNIT,
    STATE_SHIFT,
    Cuba,
    Delta,
    Graded,
    Rf,
    RfIz,
    Sigma,
    SigmaDelta,
    Stock,
)


def floats_of(model: Stock, given: Mapping[str, Tensor]) -> Floats | None:
    def power(key: str) -> Tensor:
        return 2.0 ** given.get(key, np.zeros(()))

    match model:
        case Cuba():
            params = {
                "syn_decay": 1 - (given["du"] + 1) / DECAY_UNIT,
                "decay": 1 - given["dv"] / DECAY_UNIT,
                "threshold": given["vth"] * 2.0**STATE_SHIFT,
                "drift": given.get("bias_mant", 0) * power("bias_exp"),
            }
            return Floats(Lif.of(), params, np.array(2.0**STATE_SHIFT))
        case Graded():
            return Floats(Sum(), {}, np.ones(()))
        case Sigma():
            return _defined(model, {}, np.ones(()), _sigma)
        case Delta():
            params = {"vth": given["vth"], "unit": 1 / power("state_exp")}
            return _defined(model, params, power("state_exp") * power("spike_exp"), _delta)
        case SigmaDelta() if np.all(given.get("relu", 0)):
            params = {"vth": given["vth"], "unit": 1 / power("state_exp")}
            params["offset"] = given.get("bias", np.zeros(()))
            return _defined(model, params, np.ones(()), _sigma_delta)
        case Rf() | RfIz():
            params = {key: given[f"{key}_decay"] / DECAY_UNIT for key in ("sin", "cos")}
            step = _rf if isinstance(model, Rf) else _rf_iz
            return _defined(model, params | {"vth": given["vth"]}, power("state_exp"), step)
        case _:
            return None


def _defined(
    model: Stock, params: dict[str, Tensor], gain: Tensor, step: Callable[[Values], Values]
) -> Floats:
    states = model.states(())
    names = (*model.inputs, *states, *params)
    block = Block(arg_types=[f32] * len(names))
    builder = Builder(InsertPoint.at_end(block))
    results = step({key: Scalar(builder, arg) for key, arg in zip(names, block.args, strict=True)})
    block.add_op(YieldOp([results[key].value for key in (OUTPUT, *states)]))
    inputs = ("real_input", *model.inputs[1:])
    name, starts = model.name.partition(".")[2], [(key, 0.0) for key in states]
    return Floats(
        ModelOp(name, starts, [*params], Region(block), inputs=inputs).model, params, gain
    )


def _sigma(given: Values) -> Values:
    return dict.fromkeys((OUTPUT, "sigma"), given["sigma"] + given["input"])


def _delta(given: Values) -> Values:
    delta = given["input"] - given["act"] + given["residue"]
    sent = (call(math.AbsFOp, delta) < given["vth"]).select(0, delta)
    return {OUTPUT: sent * given["unit"], "act": given["input"], "residue": delta - sent}


def _sigma_delta(given: Values) -> Values:
    sigma = given["sigma"] + given["input"]
    return {**_delta({**given, "input": (sigma + given["offset"]).at_least(0)}), "sigma": sigma}


def _turned(given: Values) -> tuple[Scalar, Scalar]:
    sin, cos, real, imag = (given[key] for key in ("sin", "cos", "real", "imag"))
    return cos * real - sin * imag + given["input"], sin * real + cos * imag + given["imag_input"]


def _rf(given: Values) -> Values:
    real, imag = _turned(given)
    fired = (given["vth"] <= real) & (imag.like(0) <= imag) & (given["imag"] < 0)
    return {OUTPUT: fired, "real": real, "imag": imag}


def _rf_iz(given: Values) -> Values:
    real, imag = _turned(given)
    fired = given["vth"] <= imag
    return {
        OUTPUT: fired,
        "real": fired.select(0, real),
        "imag": fired.select(given["vth"] - 1, imag),
    }
