"""Deciding whose NIR file it is, and refusing one that can mean several things."""

from collections.abc import Sequence

from ....support.diagnostics import NmcError, suggest
from ...notes import Notes
from ...options import ImportOptions, flags_of
from ..graph import Graph
from .base import Clock, Exporter, Reading
from .frameworks import Norse, Rockpool, Sinabs, SnnTorch, SpikingJelly, Spyx

__all__ = ["AmbiguousFile", "Clock", "Exporter", "Reading", "choose_exporter", "every_reading"]

_PLAIN = Exporter()
_FRAMEWORKS: Sequence[Exporter] = SpikingJelly(), SnnTorch(), Rockpool(), Spyx(), Sinabs(), Norse()


class AmbiguousFile(NmcError):
    """The file can be read in several ways that give different spikes."""

    readings: Sequence[Reading] = ()


def choose_exporter(graph: Graph, options: ImportOptions, notes: Notes) -> Exporter:
    _check_layers(graph, options)
    if options.exporter == _PLAIN.name:
        return _PLAIN
    if options.exporter:
        named = next(each for each in _FRAMEWORKS if each.name == options.exporter)
        if why := "nmc wrote it" if graph.dt else named.contradiction(graph):
            likely = " or ".join(f"--from {each.name}" for each in _marked(graph) or [_PLAIN])
            message = f"this file is not {named.title}'s: {why}"
            raise NmcError(message, graph.file, hint=f"try {likely}")
        return named
    if not (marked := _marked(graph)):
        return _PLAIN
    if question := next(filter(None, (each.unsaid(graph, options) for each in marked)), None):
        raise _ambiguous(graph, marked, question)
    notes.add("exporter", f"{marked[0].title}, whose marks it bears; --from nir ignores them")
    return marked[0]


def every_reading(graph: Graph) -> list[Reading]:
    """The usual ways to read the file, the likeliest first."""
    possible = [each for each in _FRAMEWORKS if not (graph.dt or each.contradiction(graph))]
    exporters = dict.fromkeys([*_marked(graph), _PLAIN, *possible])
    return [reading for each in exporters for reading in each.readings(graph)]


def _marked(graph: Graph) -> list[Exporter]:
    if graph.dt:
        return []
    marked = [each for each in _FRAMEWORKS if not each.contradiction(graph) and each.wrote(graph)]
    # SpikingJelly's numbers can be snnTorch's too, but its names and types cannot.
    return marked[:1] if marked[:1] == [_FRAMEWORKS[0]] else marked


def _ambiguous(graph: Graph, marked: list[Exporter], question: str) -> AmbiguousFile:
    readings = [reading for each in marked for reading in each.readings(graph)]
    readings.append(_PLAIN.reading("its own equations, as no framework above steps them"))
    width = max(len(reading.words) for reading in readings)
    rows = [f"\n    {each.words:{width}}  {flags_of(each.options)}" for each in readings]
    marks = " or ".join(f"{each.title}'s" for each in marked)
    last = graph.before_outputs()
    readout = (
        f". If the result is a voltage, add --voltage {last[0]}, and --reset {last[0]}=none if "
        "that layer never resets"
        if last and isinstance(marked[0], SnnTorch)
        else ""
    )
    error = AmbiguousFile(
        f"this file bears {marks} marks, and does not say {question}. Choose one:{''.join(rows)}",
        graph.file,
        code="AMBIGUOUS_FILE",
        hint=f"`nmc verify --reference Y` finds the one that gives the framework's output{readout}",
    )
    error.readings = readings
    return error


def _check_layers(graph: Graph, options: ImportOptions) -> None:
    firing = [node.name for node in graph.firing]
    for name in (*options.resets, *options.voltage):
        if name not in firing:
            message = f"there is no layer of spiking neurons called '{name}'"
            raise NmcError(message, graph.file, hint=suggest(name, firing))
    for name in set(options.voltage) - set(last := graph.before_outputs()):
        raise NmcError(
            f"expected --voltage to name a layer that feeds an Output, found '{name}'",
            graph.file,
            hint=f"{suggest(name, last)}; or record it with --probe {name}:voltage",
        )
