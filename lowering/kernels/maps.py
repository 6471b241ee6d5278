"""Kernels that visit each element once: elementwise ops, copies and gathers."""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field

import numpy as np
from xdsl.dialects.builtin import f32, i32
from xdsl.ir import SSAValue

from ...dialects import nn
from ...dialects.arrays import Shape
from ...dialects.scalar import Scalar
from ..loops.code import Code
from ..loops.views import View
from .program import Access, Program, nest


@dataclass(frozen=True)
class Formula:
    """An element of each result from one of each operand. Equal keys mean equal formulas."""

    key: Hashable
    compute: Callable[..., Sequence[Scalar]] = field(compare=False)

    @staticmethod
    def of(op: nn.ElementwiseOp) -> Formula:
        def compute(*operands: Scalar) -> list[Scalar]:
            return [op.element(*operands)]

        if not isinstance(op, nn.FusedOp):
            return Formula(op.name, compute)
        block = op.body.block
        values: list[SSAValue] = [*block.args, *(step.results[0] for step in op.steps)]
        numbers = {value: number for number, value in enumerate(values)}
        steps = ((s.name, *s.properties.values(), *map(numbers.get, s.operands)) for s in block.ops)
        return Formula(tuple(steps), compute)


def _same(x: Scalar) -> list[Scalar]:
    return [x]


COPY = Formula("copy", _same)


def elementwise(code: Code, accesses: Sequence[Access], formula: Formula, results: int = 1) -> None:
    """The first of `accesses` are the results."""
    with nest(code, accesses) as each:
        values = formula.compute(*(operand.load() for operand in each[results:]))
        for result, value in zip(each[:results], values, strict=True):
            result.store(value)


def map_into(program: Program, formula: Formula, results: Sequence[View], *operands: View) -> None:
    shape, order = results[0].shape, results[0].order
    views = [view.broadcast(shape).transpose(*order) for view in (*results, *operands)]
    program.launch(elementwise, views, formula, len(results))


def like(shape: Shape, *operands: View) -> View:
    """A new tensor, laid out as the first operand that has all its elements."""
    for view in operands:
        if view.shape == shape and view.buffer.values is None and view.buffer.size >= view.size:
            return View.new(shape, view.order)
    return View.new(shape)


def mapped(program: Program, formula: Formula, *operands: View) -> View:
    result = like(np.broadcast_shapes(*(view.shape for view in operands)), *operands)
    map_into(program, formula, [result], *operands)
    return result


def copied(program: Program, view: View) -> View:
    """A row-major copy, made when compiling if it can be."""
    if (values := view.values) is not None:
        return View.of(values)
    map_into(program, COPY, [result := View.new(view.shape)], view)
    return result


def row_major(program: Program, view: View) -> View:
    return view if view.is_row_major else copied(program, view)


def reshaped(program: Program, view: View, shape: Shape) -> View:
    result = view.reshape(shape) or copied(program, view).reshape(shape)
    assert result is not None
    return result


def joined(program: Program, parts: Sequence[View], axis: int, shape: Shape) -> View:
    largest = max(parts, key=lambda part: part.size if part.buffer.values is None else 0)
    result, start = View.new(shape, largest.order if all(largest.strides) else None), 0
    for part in parts:
        map_into(program, COPY, [result.slice(axis, start, part.shape[axis])], part)
        start += part.shape[axis]
    return result


def padded(program: Program, view: View, padding: Shape, fill: float) -> View:
    """With (top, left, bottom, right) more in the last two axes."""
    if not any(padding):
        return view
    (*planes, rows, columns), (top, left, bottom, right) = view.shape, padding
    result = View.new((*planes, top + rows + bottom, left + columns + right), view.order)
    middle = result.slice(-2, top, rows)
    margins = (
        *(result.slice(-2, *span) for span in ((0, top), (top + rows, bottom))),
        *(middle.slice(-1, *span) for span in ((0, left), (left + columns, right))),
    )
    views = [v.transpose(*result.order) for v in (middle.slice(-1, left, columns), view, *margins)]
    program.launch(_pad, [view for view in views if view.size], fill)
    return result


def _pad(code: Code, accesses: Sequence[Access], fill: float) -> None:
    elementwise(code, accesses[:2], COPY)
    for margin in accesses[2:]:
        with nest(code, [margin]) as (element,):
            element.store(code.constant(fill, f32))


def gathered(program: Program, source: View, indices: View, axis: int) -> View:
    entries = source.with_axes(axis, indices.shape, (0,) * len(indices.shape))
    for _ in source.shape[axis + 1 :]:
        indices = indices.repeat(-1, 1)
    result = View.new(entries.shape)
    views = [result, entries, indices.broadcast(result.shape)]
    program.launch(_gather, views, source.shape[axis], source.strides[axis])
    return result


def _gather(code: Code, accesses: Sequence[Access], size: int, stride: int) -> None:
    with nest(code, accesses) as (result, source, indices):
        given = indices.load()
        index = ((given < size) & (given.like(-size) <= given)).select(given, given.like(0)).to(i32)
        valid = index.to(f32).equals(given)
        value = source.moved(code.index((index < 0).select(index + size, index)), stride).load()
        result.store(valid.select(value, value.like(math.nan)))
