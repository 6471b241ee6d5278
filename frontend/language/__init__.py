"""Imports the `.nmc` language, which docs/reference/language.md describes."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation, SSAValue

from ...dialects import ssm
from ...dialects.arrays import Shape
from ...dialects.functions import function_from, name_ports
from ...dialects.models import networks_in
from ...dialects.neuron import InputOp, ProbeOp
from ...dialects.neuron.models import OUTPUT
from ...dialects.neuron.sources import PACE
from ...dialects.neuron.symbols import Definitions
from ...dialects.text import verify
from ...lowering.finding import Labels, find_neurons
from ...lowering.neuron.ssm_to_neuron import ConvertSsmToNeuron
from ...lowering.tensor.constants import FoldConstants
from ...support.diagnostics import NmcError, fill_locations, suggest
from ...support.limits import MAX_AXES, MAX_NEURONS, MAX_WRITTEN_BYTES
from ...support.reading import check_length
from ..dynamics import DEFAULT_DT
from ..notes import Notes
from ..options import ImportOptions, check_options
from ..weights import Folder
from . import values
from .builder import ModelBuilder
from .expressions import Scope, name_of
from .neurons import Neuron
from .state_ops import mark_plastic
from .syntax import Node, Source, kind_of

_TYPES = ("f32", "i32", "i64")
_TIME = "time"


def import_language(text: str, name: str, options: ImportOptions, first_line: int = 1) -> ModuleOp:
    check_length(len(text), MAX_WRITTEN_BYTES)
    source, folder = Source(text, name, first_line), Folder(name)
    constants: dict[str, Any] = {}
    models: dict[str, Operation] = {}
    notes, neurons, definitions = Notes(), dict[str, Callable[..., Any]](), Definitions()
    for item in source.parse():
        builder = ModelBuilder(folder, options, notes)
        builder.own_neurons, builder.definitions = neurons, definitions
        if kind_of(item) == "neuron":
            neuron = Neuron(Scope(source, builder, constants), item)
            if neuron.name in neurons:
                raise source.error(neuron.title, f"a second neuron is called '{neuron.name}'")
            neurons[neuron.name] = neuron.function
        elif kind_of(item) == "assign":
            assign(Scope(source, builder, constants), item)
            if builder.block.first_op is not None:
                message = "outside a model, only files, arithmetic and layout can be used"
                raise source.error(item.children[-1], message, "move this line into the model")
        elif (title := name_of(item.children[0])) in models:
            raise source.error(item, f"a second model is called '{title}'")
        else:
            models[title] = ModelReader(Scope(source, builder, dict(constants))).read(item)

    if not models:
        hint = "write one as: model name(x: f32[1, 4]) { return relu(x) }"
        raise NmcError("expected a model, found none", name, hint=hint)
    if clash := definitions.keys() & models.keys():
        raise NmcError(f"a model and a neuron are both called '{min(clash)}'", models[min(clash)])
    module = ModuleOp([*definitions.values(), *models.values()])
    verify(module)
    check_options(module, options)
    notes.record_in(module)
    return module


@dataclass(frozen=True)
class Probe:
    label: str
    layer: str
    variable: str
    value: SSAValue


def probe_of(scope: Scope, token: Node, word: Node | None) -> Probe:
    b, name = scope.builder, name_of(token)
    with scope.source.blaming(token):
        b.step_length()
    named = [key for key, value in b.layers.items() if value is scope.names.get(name)]
    if (layer := named[0] if named else name) not in b.layers:
        message = f"expected an input or a layer of neurons, found '{name}'"
        raise scope.source.error(token, message, suggest(name, b.layers))
    known: dict[str, SSAValue] = dict.fromkeys((OUTPUT, "spikes"), b.layers[layer])
    if isinstance(op := b.layers[layer].owner, ssm.NeuronsOp):
        known.update(zip(op.model.states(op.params), op.next_states, strict=True))
        if op.model.output_range is None:
            del known["spikes"]
    if (variable := str(word or OUTPUT)) not in known:
        message = f"'{name}' has no variable '{variable}'"
        raise scope.source.error(word, message, suggest(variable, known))
    label = name if word is None else f"{name}:{word}"
    return Probe(label, layer, OUTPUT if variable == "spikes" else variable, known[variable])


def as_network(function: FuncOp, probes: list[Probe], builder: ModelBuilder) -> Operation:
    """The function as a network. If it has ops that no network holds, probes stay its results."""
    outputs = list(ssm.unpack_model(function)[2].items())
    module = ModuleOp([ssm.with_outputs(function, dict(outputs[: len(outputs) - len(probes)]))])
    try:
        for step in (FoldConstants(), ConvertSsmToNeuron()):
            step.apply(Context(), module)
    except NmcError:
        if builder.plastic or builder.rules:
            raise
        return function
    (network,) = networks_in(module)
    for port in [op for op in network.all(InputOp) if op.symbol == PACE]:
        network.body.block.erase_op(port)
    for probe in probes:
        network.body.block.add_op(op := ProbeOp(probe.label, probe.layer, probe.variable))
        op.location = network.sources[probe.layer].location
    mark_plastic(network, builder.plastic)
    network.location = function.location
    network.detach()
    return network


def assign(scope: Scope, statement: Node) -> None:
    *targets, expression = statement.children
    names = [*map(name_of, targets)]
    if len(names) == 1:
        scope.names[names[0]] = scope.single(expression, names[0])
        return
    value = scope.evaluate(expression)
    results = value.values if isinstance(value, values.Several) else (value,)
    if len(results) != len(names):
        raise scope.source.error(expression, f"expected {len(names)} results, found {len(results)}")
    scope.names.update(zip(names, results, strict=True))


class ModelReader:
    """Reads a `model` block as a function, or as a network if a function cannot hold it."""

    def __init__(self, scope: Scope) -> None:
        self.scope, self.builder, self.error = scope, scope.builder, scope.source.error
        self.inputs: list[str] = []
        self.feedback: dict[str, tuple[Node, SSAValue]] = {}
        self.probes: dict[str, Probe] = {}

    def read(self, model: Node) -> Operation:
        title, *parts, close = model.children
        parts = [part for part in parts if part is not None]
        self._header(title, [p for p in parts if kind_of(p) in ("parameter", "setting")])
        layers, later = self.builder.layers, list[Node]()
        for part in parts:
            match kind_of(part):
                case "assign":
                    assign(self.scope, part)
                case "feedback":
                    self._feedback(*part.children)
                case "probe" if self.feedback and name_of(part.children[0]) not in layers:
                    later.append(part)
                case "probe":
                    self._probe(part)
                case _:
                    pass
        if not parts or kind_of(parts[-1]) != "return":
            raise self.error(close, f"expected '{title}' to end with a return")
        results = self._results(parts[-1])
        for declared in (part for part in parts if kind_of(part) == "results"):
            self._check_results(declared, list(results.values()))
        function = self._function(name_of(title), results)
        fill_locations(function, self.scope.source.location(title))
        if self.feedback:
            function = self._with_neurons(function, later)
        if self.probes or self.builder.plastic or self.builder.rules or PACE in self.inputs:
            return as_network(function, list(self.probes.values()), self.builder)
        return function

    def _probe(self, statement: Node) -> None:
        probe = probe_of(self.scope, *statement.children)
        self.probes[probe.label] = probe

    def _with_neurons(self, function: FuncOp, probes: list[Node]) -> FuncOp:
        """Make neurons of the element-wise states, and add the probes that waited for them."""
        names: dict[SSAValue, str] = {
            value: key for key, value in self.scope.names.items() if isinstance(value, SSAValue)
        }
        names |= {state: key for key, (_, state) in self.feedback.items()}
        found = find_neurons(function, Labels(names), self.builder.definitions)
        self.builder.layers |= {op.layer.data: op.output for op in found}
        for statement in probes:
            self._probe(statement)
        if not probes:
            return function
        results = ssm.unpack_model(function)[2] | {key: x.value for key, x in self.probes.items()}
        located = ssm.with_outputs(function, results)
        fill_locations(located, function.location)
        return located

    def _header(self, title: Node, parameters: list[Node]) -> None:
        timed: list[bool] = []
        settings: dict[str, Any] = {}
        for parameter in parameters:
            token, detail = parameter.children
            if (name := name_of(token)) in (*self.inputs, *settings):
                raise self.error(token, f"a second parameter is called '{name}'")
            if kind_of(parameter) == "setting":
                self.scope.names[name], settings[name] = self.scope.single(detail), detail
                continue
            timed.append(_is_timed(detail))
            if timed[0] != timed[-1]:
                raise self.error(detail, "expected all inputs or none to have an axis of time")
            self.inputs.append(name)
            argument = self.builder.argument(self._shape(detail))
            self.scope.names[name] = self.builder.layers[name] = argument
        if not self.inputs:
            if "dt" not in settings:
                hint = "a network that runs by itself states its step, as in (dt = 1e-4)"
                raise self.error(title, "expected at least one input, such as x: f32[1, 784]", hint)
            self.inputs.append(PACE)
            self.builder.argument((1,))
        elif not timed[0]:
            return
        self.builder.seed = 0 if "seed" in self.inputs else self.scope.names.get("seed", 0)
        dt = self.builder.options.dt
        if "dt" in settings:
            with self.scope.source.blaming(settings["dt"]):
                dt = ImportOptions(dt=values.number(self.scope.names["dt"])).dt
        elif dt is None:
            text = f"{DEFAULT_DT:g} s; set it with --dt, or 'dt = ...' after the inputs"
            self.builder.notes.add("dt", text)
        self.builder.dt = float(dt or DEFAULT_DT)
        self.scope.names.setdefault("dt", self.builder.dt)

    def _shape(self, type: Node) -> Shape:
        element, *sizes = type.children
        if element not in _TYPES:
            raise self.error(element, f"there is no type '{element}'", "nmc computes in f32")
        shape: list[int] = []
        for size in sizes[_is_timed(type) :]:
            with self.scope.source.blaming(size):
                shape.append(values.integer(self.scope.single(size)))
                if shape[-1] < 1 or math.prod(shape) > MAX_NEURONS or len(shape) > MAX_AXES:
                    raise NmcError(
                        f"expected a shape of 1 to 2^30 elements in at most {MAX_AXES} axes, "
                        f"found {shape}"
                    )
        return tuple(shape) or (1,) * _is_timed(type)

    def _feedback(self, token: Node, type: Node) -> None:
        with self.scope.source.blaming(token):
            self.builder.step_length()
        if (name := name_of(token)) in self.scope.names:
            raise self.error(token, f"'{name}' is defined already")
        self.scope.names[name] = state = self.builder.argument(self._shape(type))
        self.feedback[name] = token, state

    def _results(self, statement: Node) -> dict[str, SSAValue]:
        items: list[Node] = statement.children[1:]
        if len(items) == 1 and kind_of(items[0]) == "list" and items[0].children[0] == "(":
            items = items[0].children[1:]
        results: dict[str, SSAValue] = {}
        for index, item in enumerate(items):
            name = "output" if len(items) == 1 else f"output{index}"
            if kind_of(item) in ("NAME", "keyword"):
                name = name_of(item if kind_of(item) == "NAME" else item.children[0])
            if name in results or name in self.probes:
                message = f"a second result is called '{name}'"
                raise self.error(item, message, "name it, as in 'return y, again = y'")
            value = self.scope.single(
                item.children[1] if kind_of(item) == "keyword" else item, name
            )
            self.builder.location = self.scope.source.location(item)
            with self.scope.source.blaming(item):
                results[name] = self.builder.value(values.tensor(value))
        return results

    def _check_results(self, declared: Node, results: list[SSAValue]) -> None:
        expected = [list(self._shape(type)) for type in declared.children]
        if expected != (found := [list(self.builder.shape(value)) for value in results]):
            shapes = [", ".join(map(str, listed)) for listed in (expected, found)]
            raise self.error(declared, f"expected results of {shapes[0]}, found {shapes[1]}")

    def _function(self, name: str, results: dict[str, SSAValue]) -> FuncOp:
        b = self.builder
        if b.dt is None:
            function = function_from(name, b.block, list(results.values()))
            name_ports(function, self.inputs, list(results))
            return function
        for key, (token, state) in self.feedback.items():
            if (value := self.scope.names[key]) is state:
                hint = suggest(key, set(self.scope.names) - {key})
                raise self.error(token, f"'{key}' is fed back, but never assigned", hint)
            with self.scope.source.blaming(token):
                b.next_states[state] = value = b.value(values.tensor(value))
                if value.type != state.type:
                    raise NmcError(
                        f"'{key}' is declared as {list(b.shape(state))}, "
                        f"but assigned {list(b.shape(value))}"
                    )
        results = results | {label: probe.value for label, probe in self.probes.items()}
        return b.finish(name, self.inputs, results, b.dt)


def _is_timed(type: Node) -> bool:
    return type.children[1:2] == [_TIME]
