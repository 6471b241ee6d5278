"""A description's populations."""

import math
from dataclasses import replace

import numpy as np

from ...dialects.arrays import Shape, Tensor
from ...dialects.neuron import InputOp, PopulationOp, Signal, Source
from ...support.limits import MAX_NEURONS
from .. import dynamics
from ..options import ImportOptions
from .entries import IMPLIED, Entry, Time, spellings

KEYS = spellings(
    {
        "name": "id",
        "size": "shape n count",
        "model": "type kind neuron_model",
        "params": "parameters",
        "description": "",
    }
)
_MODELS = spellings(
    {
        "input": "source spike_source spike_input spike_generator",
        "lif": "leaky leaky_integrate_and_fire",
        "if": "iaf integrate_and_fire",
        "cuba_lif": "cuba synaptic",
        "li": "leaky_integrator readout",
        "cuba_li": "",
        "integrator": "i",
    }
)
_TIMES = {
    "tau": "tau_m tau_mem tau_v tau_rc",
    "tau_syn": "tau_s tau_i",
    "refractory": "t_ref tau_ref tau_refrac t_refrac refractory_period",
}
_PARAMS = spellings(
    {key: " ".join(f"{w} {w}_ms" for w in (key, *_TIMES[key].split())) for key in _TIMES}
    | {
        "decay": "beta",
        "syn_decay": "alpha",
        "threshold": "v_th v_thr v_thresh v_threshold theta",
        "v_reset": "reset_potential",
        "v_leak": "v_rest e_l",
        "floor": "v_floor v_min",
        "r": "r_m resistance",
        "bias": "i_offset i_bias i_e",
        "reset": "reset_mechanism reset_mode",
        "max_spikes": "",
    }
)
_USUAL_SECONDS = {"tau": ("decay", 20e-3), "tau_syn": ("syn_decay", 5e-3)}
_VOLTAGES = ("threshold", "v_reset", "floor")


def _model(entry: Entry) -> tuple[str, Entry]:
    kind, given = entry.choice("model", _MODELS, "lif"), entry.values.get("params", {})
    params = Entry(entry.document, entry.text("name"), given, _PARAMS, "parameter")
    has_current = "tau_syn" in params or "syn_decay" in params
    return "cuba_lif" if kind == "lif" and has_current else kind, params


def _defaulted(kind: str, params: Entry) -> dict[str, float]:
    return {
        key: usual
        for key, (instead, usual) in _USUAL_SECONDS.items()
        if key in dynamics.PARAMETERS.get(kind, ()) and key not in params and instead not in params
    }


def times(entry: Entry) -> list[Time]:
    """Its time constants, as evidence of the file's unit of time."""
    kind, params = _model(entry)
    keys = [key for key in _TIMES if key in params]
    given = [Time.at(params, key, "delay" if key == "refractory" else "tau") for key in keys]
    # Without a leak, r is a gain per second.
    has_rate = "r" in params and "tau" not in dynamics.PARAMETERS.get(kind, ())
    return [*given, IMPLIED] if has_rate or _defaulted(kind, params) else given


def population(entry: Entry, dt: float, options: ImportOptions) -> Source:
    name, shape, notes = entry.text("name"), _shape(entry), entry.document.notes
    kind, params = _model(entry)
    if "model" not in entry:
        notes.add(name, "LIF neurons, as it names no model")
    _check_known(params, kind, dt)
    if kind == "input":
        return InputOp(name, Signal.of(shape))
    with params.blaming():
        firing = _firing(params, options)
        given = {
            key: params.seconds(key) if key in _TIMES else params.numbers(key)
            for key in dynamics.PARAMETERS[kind]
            if key in params
        }
        for key, usual in _defaulted(kind, params).items():
            given[key] = np.asarray(max(usual, dt))
            notes.add(name, f"{key} = {1000 * max(usual, dt):g} ms")
        if dynamics.fires(kind) and "threshold" not in given:
            notes.add(name, "a threshold of 1 above rest")
        if "v_leak" in params:
            given["v_leak"] = params.numbers("v_leak")
        rest = _measure_from_rest(given, shape)
        op = PopulationOp(name, shape, *dynamics.neurons(kind, given, shape, dt, firing))
    op.rescale("voltage", offset=rest)
    return op


def _shape(entry: Entry) -> Shape:
    sizes = entry.numbers("size")
    whole = sizes.ndim < 2 and sizes.size <= 8 and sizes.min() >= 1 and not np.any(sizes % 1)
    if not whole or math.prod(shape := tuple(map(int, sizes.flat))) > MAX_NEURONS:
        raise entry.refuse("size", "a whole number from 1 to 2^30, or a shape")
    return shape


def _check_known(params: Entry, kind: str, dt: float) -> None:
    known = [] if kind == "input" else [*dynamics.PARAMETERS[kind], "v_leak"]
    if "threshold" in known:
        known += ["reset", "max_spikes", "refractory"]
    for key, word in params.spelt.items():
        if key not in known:
            hint = f"it has {', '.join(dict.fromkeys(known)) or 'none'}"
            raise params.error(f"the model '{kind}' has no parameter '{word}'", hint)
    if "refractory" in params and params.seconds("refractory").max() > dt * (1 + 1e-6):
        raise params.error(
            f"'{params.spelt['refractory']}' is longer than a step of {1000 * dt:g} ms, "
            "but nmc's neurons have no refractory period",
            "remove it, or choose a step at least as long",
        )


def _firing(params: Entry, options: ImportOptions) -> ImportOptions:
    if "reset" in params:
        if str(params.get("reset")).lstrip("-+.")[:1].isdigit() and "v_reset" not in params:
            params.values["v_reset"], params.spelt["v_reset"] = params.get("reset"), "reset"
        else:
            modes = spellings({"zero": "hard", "subtract": "soft", "none": ""})
            options = replace(options, reset=params.choice("reset", modes, "zero"))
    if "max_spikes" in params:
        if (most := params.number("max_spikes")) % 1:
            raise params.refuse("max_spikes", "a whole number")
        options = replace(options, max_spikes=int(most))
    return options


def _measure_from_rest(given: dict[str, Tensor], shape: Shape) -> Tensor:
    """Subtract the resting potential from the voltages in `given`, and return it.

    States start at zero, so zero must be rest.
    """
    rest = dynamics.spread("v_rest", given.pop("v_leak", np.zeros(())), shape)
    for key in _VOLTAGES:
        if key in given:
            given[key] = dynamics.spread(key, given[key], shape) - rest
    return rest.reshape(-1) if rest.ndim else rest
