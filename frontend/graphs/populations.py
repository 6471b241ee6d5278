"""A description's populations."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from ...dialects.arrays import Array, Shape, Tensor
from ...dialects.neuron import InputOp, ModelOp, PopulationOp, Signal, Source
from ...dialects.neuron.symbols import Definitions
from ...support.diagnostics import NmcError
from ...support.limits import MAX_NEURONS
from .. import dynamics
from ..options import ImportOptions
from .entries import IMPLIED, Entry, Time, plain, spellings

if TYPE_CHECKING:
    from ..language.neurons import Neuron

KEYS = spellings(
    {
        "name": "id",
        "size": "shape n count",
        "model": "type kind neuron_model",
        "params": "parameters",
        "integration": "method",
        "description": "",
    }
)
_MODELS = spellings(
    {
        "input": "source spike_source spike_input spike_generator",
        "poisson": "poisson_source poisson_generator spike_source_poisson",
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
    "tau_adapt": "tau_w tau_a",
    "tau_exc": "tau_e tau_syn_e tau_syn_ex",
    "tau_inh": "tau_syn_i tau_syn_in",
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
        "v_init": "v_initial v_0",
        "e_exc": "e_rev_e e_ex",
        "e_inh": "e_rev_i e_in",
        "reset": "reset_mechanism reset_mode",
        "max_spikes": "",
        "rate": "rate_hz",
    }
)
METHODS = spellings({"euler": "forward_euler", "exact": "linear"})
_USUAL_SECONDS = {"tau": ("decay", 20e-3), "tau_syn": ("syn_decay", 5e-3)}
_VOLTAGES = ("threshold", "v_reset", "floor", "v_init")
# A rate or a frequency among their parameters is in real time.
_IN_REAL_TIME = ("poisson", "izhikevich", "resonate_and_fire")


def _library() -> Mapping[str, Neuron]:
    # Parsing it takes a moment, which most descriptions need not spend.
    from ..language.neurons import library_neurons

    return library_neurons()


def _model(entry: Entry) -> tuple[str, Entry]:
    name, given = entry.text("name"), entry.values.get("params", {})
    if "model" in entry and plain(entry.text("model")) not in map(plain, _MODELS):
        kind = entry.choice("model", _MODELS | {key: key for key in _library()}, "")
        own = _library()[kind].defaults
        known = {word: key for word, key in _PARAMS.items() if key in (*own, "v_init")}
        return kind, Entry(entry.document, name, given, known | {k: k for k in own}, "parameter")
    kind = entry.choice("model", _MODELS, "lif")
    params = Entry(entry.document, name, given, _PARAMS, "parameter")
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
    has_rate |= kind in _IN_REAL_TIME
    return [*given, IMPLIED] if has_rate or _defaulted(kind, params) else given


def population(entry: Entry, dt: float, options: ImportOptions, models: Definitions) -> Source:
    name, shape, notes = entry.text("name"), _shape(entry), entry.document.notes
    kind, params = _model(entry)
    params.draws = name, shape
    exact = entry.choice("integration", METHODS, entry.document.integration) == "exact"
    if "model" not in entry:
        notes.add(name, "LIF neurons, as it names no model")
    if kind not in _MODELS:
        with params.blaming():
            definition, arrays = _from_library(_library()[kind], params, shape, dt, exact)
        return PopulationOp(name, shape, models.define(definition), arrays)
    _check_known(params, kind)
    if kind == "input":
        return InputOp(name, Signal.of(shape))
    if kind == "poisson":
        with params.blaming():
            rate, seed = params.numbers("rate"), entry.document.seed_of(name)
            return PopulationOp(name, shape, *dynamics.poisson(rate, shape, dt, seed))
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
        given |= {key: params.numbers(key) for key in ("v_leak", "v_init") if key in params}
        rest = _measure_from_rest(given, shape)
        model, arrays = dynamics.neurons(kind, given, shape, dt, firing, exact)
        if (steps := _refractory_steps(params, shape, dt)).max() > 1:
            definition, arrays = dynamics.with_refractory_period(model, arrays, steps.clip(1))
            model = models.define(definition)
    (op := PopulationOp(name, shape, model, arrays)).rescale("voltage", offset=rest)
    return op


def _refractory_steps(params: Entry, shape: Shape, dt: float) -> Tensor:
    """The least time between two spikes."""
    seconds = params.seconds("refractory") if "refractory" in params else np.zeros(())
    steps, moved = dynamics.whole_steps(dynamics.spread("refractory", seconds, shape), dt)
    if moved and seconds.max() > dt:
        text = f"its refractory period is rounded to steps of {1000 * dt:g} ms"
        params.document.notes.add(params.path, text)
    return steps


def _from_library(
    neuron: Neuron, params: Entry, shape: Shape, dt: float, exact: bool
) -> tuple[ModelOp, dict[str, Array]]:
    from ..language.builder import ModelBuilder

    given = {k: params.seconds(k) if k in _TIMES else params.numbers(k) for k in params.values}
    neuron = neuron.exactly() if exact else neuron
    for key in (key for key in given if key.startswith("tau")):
        least = given[key].min()
        if least <= 0 or (neuron.method == "euler" and least < dt * (1 - 1e-6)):
            raise NmcError(f"expected '{key}' of at least one step, {dt:g} s, found {least:g} s")
    _refractory_steps(params, shape, dt)
    builder = ModelBuilder(params.document.folder, ImportOptions(), params.document.notes)
    builder.dt = dt
    return neuron.model(builder, shape, given)


def _shape(entry: Entry) -> Shape:
    sizes = entry.numbers("size")
    whole = sizes.ndim < 2 and sizes.size <= 8 and sizes.min() >= 1 and not np.any(sizes % 1)
    if not whole or math.prod(shape := tuple(map(int, sizes.flat))) > MAX_NEURONS:
        raise entry.refuse("size", "a whole number from 1 to 2^30, or a shape")
    return shape


def _check_known(params: Entry, kind: str) -> None:
    sources: dict[str, list[str]] = {"input": [], "poisson": ["rate"]}
    known = sources[kind] if kind in sources else [*dynamics.PARAMETERS[kind], "v_leak", "v_init"]
    if "threshold" in known:
        known += ["reset", "max_spikes", "refractory"]
    for key, word in params.spelt.items():
        if key not in known:
            hint = f"it has {', '.join(dict.fromkeys(known)) or 'none'}"
            raise params.error(f"the model '{kind}' has no parameter '{word}'", hint)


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
