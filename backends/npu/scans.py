"""Scans on the vector unit. A tile of channels keeps its state on the chip throughout."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from ...dialects import ssm
from ...dialects.arrays import Shape
from ...lowering.loops.views import View
from .launch import Launch, Schedule
from .tiling import Commands, Operand, Part, Tiling

_STEPS, _FEWEST_MOVES = (32, 8, 2, 1), 8


def _narrowing(shape: Shape, fixed: int | None) -> Iterator[Shape]:
    """Tiles of the channels' axes, from the whole down, that cut the outermost axes first."""
    for axis, size in enumerate(shape):
        sizes = dict.fromkeys(-(-size // parts) for parts in range(1, size + 1))
        for tile in ((*[1] * axis, part, *shape[axis + 1 :]) for part in sizes):
            if fixed is None or math.prod(tile) <= fixed:
                yield tile


def _tiled(
    launch: Launch, batch: Shape, channels: Shape, time: int, operands: Sequence[Operand]
) -> tuple[Tiling, Schedule, list[Operand]]:
    """The widest tile that fits. What several tiles read is held whole, if there is room."""
    wish, start = launch.wish, len(batch)
    timed = start + len(channels)
    # Nothing hides the first load and the last store, so they are a small part of a short scan.
    lengths = [min(steps, -(-time // _FEWEST_MOVES)) for steps in _STEPS]

    def shared(x: Operand, tile: Shape) -> bool:
        cut = (start + k for k, size in enumerate(channels) if tile[k] < size)
        return (
            x.role == "load"
            and any(x.view.shape[axis] == 1 for axis in cut)
            and x.view.shape[timed] > 1
        )

    for hold in wish.options("hold", (1, 0)):
        for tile in _narrowing(channels, wish.tile_n):
            placed = [replace(x, held=start) if hold and shared(x, tile) else x for x in operands]
            for steps in wish.options("tile_m", lengths):
                tiling = Tiling(
                    (*batch, *channels, time),
                    (*[1] * start, *tile, min(steps, time)),
                    wish.buffers or 2,
                )
                if tiling.fits(placed, launch.machine):
                    chosen = Schedule(
                        tiling.tile[-1], math.prod(tile), hold=hold, buffers=tiling.buffers
                    )
                    return tiling, chosen, placed
    raise launch.too_large("this scan")


def _scan_kernel(
    launch: Launch,
    batch: Shape,
    channels: Shape,
    state: Sequence[View],
    views: dict[str, View],
    scratch: dict[str, Shape],
    step: Callable[[Commands, dict[str, Part]], None],
) -> None:
    """Views are [*batch, *channels, time, ...]. `step` gets them without batch and time.

    `state` is the first one, and the final one if anything reads that.
    """
    time, axis = views["y"].shape[len(batch) + len(channels)], len(batch) + len(channels)
    inner = range(axis + 1, axis + 4)
    # The state arrives in the buffer that will leave, so that the chip holds it only once.
    named = {
        "h": replace(
            launch.operand(state[-1], "store" if state[1:] else "load", range(axis + 4)),
            first=state[0],
        )
    }
    named |= {
        k: launch.operand(v, "store" if k == "y" else "load", whole=inner) for k, v in views.items()
    }
    named |= {
        k: Operand(
            View.new((*batch, *shape[: len(channels)], 1, *shape[len(channels) :])), role="keep"
        )
        for k, shape in scratch.items()
    }
    tiling, launch.chosen, operands = _tiled(launch, batch, channels, time, [*named.values()])
    with launch.kernel(tiling, operands, launch.chosen) as walk, walk.open(axis + 1, operands):
        tiles = [walk[operand] for operand in operands]
        with walk.commands.code.loop(0, walk.sizes[axis]) as t:
            parts = {
                name: part.pick(axis, t if operand.view.shape[axis] > 1 else 0).axes(
                    *range(len(batch), len(part.sizes) - 1)
                )
                for name, operand, part in zip(named, operands, tiles, strict=True)
            }
            step(walk.commands, parts)


def _rotate(commands: Commands, pairs: tuple[Part, Part], by: Sequence[Part], spare: Part) -> None:
    """Multiply complex numbers in place."""
    commands.vector("mul $2 $0; mul $3 $1; sub $4 $5", spare, *pairs, *by)
    commands.vector("mul $2 $1; mul $3 $0; add $4 $5", pairs[1], *pairs, *by)
    commands.vector("", pairs[0], spare)


def scanned(launch: Launch, op: ssm.ScanOp, operands: Sequence[View]) -> list[View]:
    u, a, b, c, state = operands
    (groups, states, inputs, pair), transition = op.systems, op.transition.data
    batch, outputs = u.shape[:-2], c.shape[1]
    y, final = launch.new(op.output_shape()), launch.new(state.shape)

    def system(view: View) -> View:
        return view.repeat(1, 1).broadcast((*batch, groups, 1, *view.shape[1:]))

    views = {
        "y": y.split(-1, groups, outputs).move(-2, -3),
        "u": u.split(-1, groups, inputs).move(-2, -3),
        **{name: system(view) for name, view in (("a", a), ("b", b.move(2, -1)), ("c", c))},
    }
    scratch = {"drive": (groups, states, *pair), "spare": (groups, states)}
    scratch |= {"conjugate": (groups, states, 2)} if pair else {}

    def step(commands: Commands, v: dict[str, Part]) -> None:
        h, drive, both = v["h"], v["drive"], [2] * len(pair)
        commands.reduce("dot", drive, v["b"], v["u"].axes(0, None, *[None] * len(pair), 1))
        if transition == "diagonal":
            commands.vector("mul $0 $1; add $3 $2", h, v["a"], h, drive)
        elif transition == "dense":
            commands.reduce("dot", v["spare"], v["a"], h.axes(0, None, 1))
            commands.vector("add $0 $1", h, v["spare"], drive)
        else:
            factor = [v["a"].pick(2, k) for k in (0, 1)]
            _rotate(commands, (h.pick(2, 0), h.pick(2, 1)), factor, v["spare"])
            commands.vector("add $0 $1", h, h, drive)
            for k, formula in enumerate(("", "mul $0 -1.0")):
                commands.vector(formula, v["conjugate"].pick(2, k), h.pick(2, k))
        commands.reduce("dot", v["y"], v["c"], v.get("conjugate", h).axes(0, None, 1, *both))

    at = len(batch) + 1
    ends = [view.repeat(at, 1) for view in (state, final)[: 1 + bool(op.final.uses)]]
    _scan_kernel(launch, batch, (groups,), ends, views, scratch, step)
    return [y, final]


def selectively_scanned(
    launch: Launch, op: ssm.SelectiveScanOp, operands: Sequence[View]
) -> list[View]:
    x, dt, a, b, c, skip, state, *optional = operands
    batch, _, rank, count, heads, groups, states = op.sizes
    channels, at = (groups, heads // groups, count // heads), len(batch)
    y, final = launch.new(x.shape), launch.new(state.shape)

    def spread(view: View, axis: int) -> View:
        """With its axis of channels, heads or groups as three, before the time."""
        size = view.shape[axis]
        sizes = groups, channels[1] if size > groups else 1, channels[2] if size > heads else 1
        return view.move(axis, at).split(at, *sizes)

    def fixed(view: View) -> View:
        return spread(view.repeat(0, 1).broadcast((*batch, 1, *view.shape)), at + 1)

    views = {
        "y": spread(y, -1),
        "x": spread(x, -1),
        "dt": spread(dt, -1).repeat(-1, 1),
        "skip": fixed(skip).repeat(-1, 1),
    }
    views |= {
        "a": fixed(a) if len(a.shape) == 2 else spread(a, -2),
        "b": spread(b, -2),
        "c": spread(c, -2),
    }
    per_head = (*channels[:2], 1)
    scratch = {"scaled": (*channels, rank)} if op.trapezoid is None else {}
    scratch |= {"decay": (*per_head, 1)} if a.shape[-1] == 1 else {}
    scratch |= {"drive": (*channels, states)} if op.trapezoid is None and rank > 1 else {}
    if op.trapezoid:
        views["blend"] = spread(optional[0], -1).repeat(-1, 1)
        scratch |= {"now": (*per_head, 1)}
    if op.rotation:
        views["angle"] = spread(optional[-1], -2)
        scratch |= dict.fromkeys(("cos", "sin"), (*per_head, states // 2))
        scratch |= {"spare": (*channels, states // 2)}
    both = [
        spread(v if op.trapezoid else v.repeat(at, 1), -2).repeat(at + 3, 1) for v in (state, final)
    ]
    _scan_kernel(
        launch, batch, channels, both[: 1 + bool(op.final.uses)], views, scratch, _selective_step
    )
    return [y, final]


def _selective_step(commands: Commands, v: dict[str, Part]) -> None:
    """Each part is [groups, heads, channels, ...]."""
    h, x, dt, vector = v["h"].pick(3, 0), v["x"], v["dt"], commands.vector
    into = v["b"].axes(0, 1, 2, 4, 3)
    if "blend" in v:
        last = v["h"].pick(3, 1)
        vector("mul $0 $1", v["now"], v["blend"], dt)
        vector("sub $1 $2; mul $4 $3; add $0 $5", h, h, dt, v["now"], last)
        commands.reduce("dot", last, x.axes(0, 1, 2, None, 3), into)
        added = [v["now"], last]
    else:
        vector("mul $0 $1", v["scaled"], dt, x)
        added = [v["scaled"], v["b"].pick(3, 0)]
        if "drive" in v:
            commands.reduce("dot", v["drive"], v["scaled"].axes(0, 1, 2, None, 3), into)
            added = [v["drive"]]
    if "angle" in v:
        vector("mul $0 $1; cos $2", v["cos"], dt, v["angle"])
        vector("mul $0 $1; sin $2; mul $3 -1.0", v["sin"], dt, v["angle"])
        _rotate(commands, h.pairs(3), [v["cos"], v["sin"]], v["spare"])
    if "decay" in v:
        vector("mul $0 $1; exp $2", v["decay"], dt, v["a"])
        vector("mul $0 $1", h, v["decay"], h)
    else:
        vector("mul $0 $1; exp $3; mul $4 $2", h, dt, v["a"], h)
    vector("add $0 $1" if len(added) == 1 else "mul $1 $2; add $0 $3", h, h, *added)
    commands.reduce("dot", v["y"], h.axes(0, 1, 2, None, 3), v["c"])
    vector("mul $1 $2; add $0 $3", v["y"], v["y"], v["skip"], x)
