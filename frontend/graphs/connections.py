"""A description's connections."""

from collections.abc import Mapping

import numpy as np

from ...dialects.neuron import InputOp, ProjectionOp, Source, Weights
from ...lowering.neuron import algebra
from ...support.limits import MAX_UNIFORM_SYNAPSES
from .. import dynamics
from .entries import Entry, spellings
from .units import Time

KEYS = spellings(
    {
        "pre": "source from src",
        "post": "target to dst",
        "weight": "weights w",
        "delay_ms": "delay",
        "plasticity": "learning learning_rule",
        "pattern": "connectivity",
        "name": "",
        "description": "",
    }
)
_PATTERNS = spellings({"all_to_all": "dense full", "one_to_one": ""})


def times(entry: Entry) -> list[Time]:
    return [Time.at(entry, "delay_ms", "delay")] if "delay_ms" in entry else []


def connection(entry: Entry, sources: Mapping[str, Source], dt: float) -> ProjectionOp:
    pre, post = (sources[entry.name_among(key, sources)] for key in ("pre", "post"))
    if isinstance(post, InputOp):
        raise entry.error(f"expected neurons as 'post', found the input '{post.symbol}'")
    subject, notes, steps = f"{pre.symbol} -> {post.symbol}", entry.document.notes, 0
    with entry.blaming():
        if "delay_ms" in entry:
            if (seconds := entry.seconds("delay_ms")).size > 1:
                raise entry.refuse("delay_ms", "one number")
            whole, moved = dynamics.whole_steps(seconds, dt)
            steps = whole.item()
            if moved:
                notes.add(subject, f"its delay is rounded to {steps} steps of {1000 * dt:g} ms")
        op = ProjectionOp(pre.symbol, post.symbol, _weights(entry, subject, pre, post), steps)
    return op


def _weights(entry: Entry, subject: str, pre: Source, post: Source) -> Weights:
    notes, shape = entry.document.notes, (post.size, pre.size)
    if "weight" not in entry:
        notes.add(subject, "a weight of 1")
    with np.errstate(over="ignore"):
        values = np.asarray(entry.numbers("weight") if "weight" in entry else 1, np.float32)
    listed = values.ndim == 1 and values.size == pre.size == post.size > 1
    if entry.choice("pattern", _PATTERNS, "one_to_one" if listed else "") == "one_to_one":
        if pre.size != post.size or values.size not in (1, pre.size):
            raise entry.error(
                "one to one, expected as many sources as targets, and one weight or one each; "
                f"found {pre.size}, {post.size} and {values.size}"
            )
        return algebra.diagonal(values.reshape(-1), pre.size)
    if values.size == 1:
        if pre.size * post.size > MAX_UNIFORM_SYNAPSES:
            raise entry.error(f"expected at most 2^29 synapses, found {post.size}x{pre.size}")
        if pre.size == post.size > 1 and "pattern" not in entry:
            notes.add(subject, "all to all; otherwise give 'pattern: one_to_one'")
        return algebra.dense(np.full(shape, values.item(), np.float32))
    if values.ndim == 1 and 1 in shape and values.size == max(shape):
        return algebra.dense(values.reshape(shape))
    values = entry.matrix("weight", values, *shape)
    if pre.size == post.size and not (entry.document.weight_rows or (values == values.T).all()):
        notes.add(subject, "its square weight has a row for each target; see 'weight_rows'")
    return algebra.dense(values)
