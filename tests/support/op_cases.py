"""A seeded random case of each op, with what PyTorch or SciPy computes for it.

A case is `(write, arrays, outside)`. `write(ops, *values)` builds it, and `outside(torch, *values)`
computes it in double precision. Every array after the first may be an input or a constant.
"""

import numpy as np
import scipy.signal

from nmc.dialects.window import Window

from .tensors import normal

CASES = {}
UNARY = "abs exp log sqrt sin cos tanh erf floor round relu sigmoid silu gelu softplus".split()  # noqa: SIM905
BINARY = "add sub mul div pow fmod maximum minimum greater equal".split()  # noqa: SIM905


def case(function):
    CASES[function.__name__] = function
    return function


def sizes(rng, count, most=7):
    return [int(size) for size in rng.integers(1, most + 1, count)]


def some_shape(rng, least=1):
    shape = sizes(rng, rng.integers(least, 5), 5)
    shape[rng.integers(len(shape))] = int(rng.integers(8, 70))
    return shape


def thinned(rng, shape):
    """A shape that broadcasts to `shape`."""
    return [size if rng.random() < 0.6 else 1 for size in shape][rng.integers(len(shape) + 1) :]


@case
def unary(rng):
    x = 3 * normal(rng, *some_shape(rng))

    def operand(name, value, absolute):
        return absolute(value) if name in ("log", "sqrt") else value

    def outside(torch, x):
        functions = (getattr(torch, n, None) or getattr(torch.nn.functional, n) for n in UNARY)
        return [f(operand(n, x, abs)) for n, f in zip(UNARY, functions, strict=True)]

    def write(ops, x):
        return [ops.apply(n, operand(n, x, lambda v: ops.apply("abs", v))) for n in UNARY]

    return write, [x], outside


@case
def binary(rng):
    shape = some_shape(rng)
    x, y = (rng.integers(1, 6, s).astype(np.float32) / 2 for s in (shape, thinned(rng, shape)))
    x.flat[:2] = y.flat[0], 3.25

    def outside(torch, x, y):
        results = [getattr(torch, "eq" if name == "equal" else name)(x, y) for name in BINARY]
        return [*results, torch.where(x > y, x, -y)]

    def write(ops, x, y):
        chosen = ops.apply("select", ops.apply("greater", x, y), x, ops.mul(y, -1.0))
        return [*(ops.apply(name, x, y) for name in BINARY), chosen]

    return write, [x, y], outside


@case
def matmul(rng):
    batch, (rows, inner, columns) = sizes(rng, rng.integers(1, 3), 3), sizes(rng, 3, 75)
    x = normal(rng, *thinned(rng, batch), rows, inner)
    y = normal(rng, *thinned(rng, batch), inner, columns)
    vector = normal(rng, inner)

    def write(ops, x, y, v):
        return ops.matmul(x, y), ops.matmul(x, v), ops.matmul(v, y)

    return write, [x, y, vector], lambda torch, x, y, v: [x @ y, x @ v, v @ y]


@case
def linear(rng):
    inputs, outputs = sizes(rng, 2, 90)
    x = normal(rng, *sizes(rng, rng.integers(3), 19), inputs)
    arrays = [x, normal(rng, outputs, inputs), normal(rng, outputs)]

    def outside(torch, *values):
        return [torch.nn.functional.linear(*values).tanh()]

    return lambda ops, *values: ops.apply("tanh", ops.linear(*values)), arrays, outside


@case
def conv2d(rng):
    groups, depthwise = int(rng.choice([1, 1, 2, 5])), rng.random() < 0.25
    inputs, outputs = (1, 1) if depthwise else sizes(rng, 2, 40)
    taps, stride, dilation = (sizes(rng, 2, most) for most in (4, 3, 2))
    top, left, bottom, right = padding = [size - 1 for size in sizes(rng, 4, 3)]
    image = [
        (k - 1) * d + more for k, d, more in zip(taps, dilation, sizes(rng, 2, 17), strict=True)
    ]
    x = normal(rng, *sizes(rng, rng.integers(2), 3), groups * inputs, *image)
    kernels = normal(rng, groups * outputs, inputs, *taps), normal(rng, 5, groups * outputs, 3, 3)
    steps = {"stride": stride, "dilation": dilation, "groups": groups}

    def write(ops, x, first, second, bias):
        y = ops.apply("silu", ops.conv2d(x, first, bias, padding=padding, **steps))
        return y, ops.conv2d(y, second, padding=(1, 1, 1, 1))

    def outside(torch, x, first, second, bias):
        f = torch.nn.functional
        y = f.silu(f.conv2d(f.pad(x, (left, right, top, bottom)), first, bias, **steps))
        return y, f.conv2d(y, second, padding=1)

    return write, [x, *kernels, normal(rng, groups * outputs)], outside


@case
def conv1d(rng):
    (groups, stride, dilation), (inputs, outputs, taps) = sizes(rng, 3, 3), sizes(rng, 3)
    arrays = [normal(rng, 2, groups * inputs, 40), normal(rng, groups * outputs, inputs, taps)]
    steps = {"stride": stride, "dilation": dilation, "groups": groups}
    return (
        lambda ops, x, w: ops.conv1d(x, w, padding=(2, 2), **steps),
        arrays,
        lambda torch, x, w: [torch.nn.functional.conv1d(x, w, padding=2, **steps)],
    )


@case
def pools(rng):
    size, stride = sizes(rng, 2, int(rng.choice([3, 12]))), sizes(rng, 2, 3)
    padding = [int(rng.integers(k // 2 + 1)) for k in size]
    x = normal(
        rng, *sizes(rng, 2), *(k + more for k, more in zip(size, sizes(rng, 2, 12), strict=True))
    )
    window = Window(tuple(size), tuple(stride), tuple(padding * 2))

    def outside(torch, x):
        f = torch.nn.functional
        mean = f.avg_pool2d(x, size, stride, padding)
        return f.max_pool2d(x, size, stride, padding), mean, mean * np.prod(size)

    return lambda ops, x: [ops.pool2d(k, x, window) for k in ("max", "avg", "sum")], [x], outside


@case
def reductions(rng):
    x = normal(rng, *(some_shape(rng) if rng.random() < 0.8 else (3, 5003))) + 0.5
    axis = int(rng.integers(-x.ndim, x.ndim))

    def write(ops, x):
        reduced = [ops.reduce(kind, x, axis) for kind in ("sum", "mean", "max", "min")]
        return [*reduced, ops.reduce("sum", x), ops.softmax(x, axis), ops.log_softmax(x)]

    def outside(torch, x):
        reduced = [f(x, axis) for f in (torch.sum, torch.mean, torch.amax, torch.amin)]
        return [*reduced, x.sum(-1), x.softmax(axis), x.log_softmax(-1)]

    return write, [np.repeat(x, 2, -1) if x.shape[-1] == 1 else x], outside


@case
def norms(rng):
    batch, channels, length = (size + 3 for size in sizes(rng, 3, 40))
    arrays = [normal(rng, batch, channels, length), normal(rng, length), normal(rng, length)]
    arrays += [normal(rng, channels) ** 2 + 0.1 for _ in range(4)]

    def write(ops, x, w, b, *statistics):
        return ops.layer_norm(x, w, b), ops.rms_norm(x, w), ops.batch_norm(x, *statistics)

    def outside(torch, x, w, b, scale, shift, mean, variance):
        f = torch.nn.functional
        norms = f.layer_norm(x, [length], w, b), f.rms_norm(x, [length], w, 1e-5)
        return *norms, f.batch_norm(x, mean, variance, scale, shift)

    return write, arrays, outside


@case
def layout(rng):
    x = normal(rng, *some_shape(rng, 2))
    order, axis = rng.permutation(x.ndim).tolist(), int(rng.integers(x.ndim))
    length = x.shape[order[axis]]
    start, step = int(rng.integers(length)), int(rng.integers(1, 4))
    indices = rng.integers(-length, length, sizes(rng, rng.integers(3)))

    def write(ops, x, indices):
        x = ops.transpose(x, order)
        part, flipped = ops.slice(x, axis, start, None, step), ops.slice(x, axis, None, None, -1)
        joined = ops.concat([part, flipped, x], axis)
        return (
            ops.reshape(joined, (ops.shape(joined)[0], -1)),
            ops.reshape(part, (-1,)),
            ops.gather(flipped, indices, axis),
            ops.pad(ops.broadcast(part, (2, *ops.shape(part))), [(1, 0), (2, 3)], 0.5),
        )

    def outside(torch, x, indices):
        x, before = x.permute(order), (slice(None),) * axis
        part, flipped = x[(*before, slice(start, None, step))], x.flip(axis)
        return (
            torch.cat([part, flipped, x], axis).flatten(1),
            part.flatten(),
            flipped[(*before, indices.long())],
            torch.nn.functional.pad(part.expand(2, *part.shape), (2, 3, 1, 0), value=0.5),
        )

    return write, [x, np.asarray(indices, np.float32)], outside


@case
def causal_conv(rng):
    time, channels = sizes(rng, 2, 30)
    taps = int(rng.integers(2, 6))
    arrays = [normal(rng, 2, time, channels), normal(rng, channels, taps)]

    def outside(torch, x, kernel, state):
        line = torch.cat([state, x], 1)
        return torch.nn.functional.conv1d(line.mT, kernel[:, None], groups=channels).mT, line[
            :, time:
        ]

    return (
        lambda ops, *v: ops.causal_conv(*v),
        [*arrays, normal(rng, 2, taps - 1, channels)],
        outside,
    )


def _scan(rng, transition):
    (groups, states), time = sizes(rng, 2, 19), int(rng.integers(1, 30))
    inputs, outputs = (1, 1) if rng.random() < 0.5 else sizes(rng, 2, 4)
    pair, method = [2] * (transition == "complex"), rng.choice(["zoh", "bilinear"])
    a = -np.abs(normal(rng, groups, states, *pair)) * 3
    if transition == "dense":
        a = normal(rng, groups, states, states) / states - np.eye(states, dtype=np.float32)
    b, c = normal(rng, groups, states, inputs, *pair), normal(rng, groups, outputs, states, *pair)
    step = np.exp(rng.uniform(-6, 0, groups)).astype(np.float32)
    u, state = normal(rng, 2, time, groups * inputs), normal(rng, 2, groups, states, *pair)

    def real_system(g):
        """Each complex state as two real ones."""
        if not pair:
            return a[g] if transition == "dense" else np.diag(a[g]), b[g], c[g]
        blocks = scipy.linalg.block_diag(*([[x, -y], [y, x]] for x, y in a[g]))
        return (
            blocks,
            b[g].swapaxes(1, 2).reshape(-1, inputs),
            (c[g] * [1, -1]).reshape(outputs, -1),
        )

    def outside(*_):
        y, final = np.zeros((2, time, groups, outputs)), np.zeros(state.shape)
        for k, g in np.ndindex(2, groups):
            system = [x.astype(float) for x in (*real_system(g), np.zeros((outputs, inputs)))]
            stepped = scipy.signal.cont2discrete(system, float(step[g]), method)[:2]
            drive = np.pad(u[k].reshape(time, groups, -1)[:, g], ((0, 1), (0, 0)))
            _, read, h = scipy.signal.dlsim(
                (*stepped, *system[2:], 1), drive, x0=state[k, g].ravel()
            )
            # SciPy reads the state before the step's input, and nmc after it.
            y[k, :, g], final[k, g] = read[1:], h[-1].reshape(state.shape[2:])
        return y.reshape(2, time, -1), final

    def write(ops, u, state, *given):
        system = (a, b, c) if transition == "dense" else given
        return ops.scan(transition, u, *system, state=state, step=step, method=method)

    return write, [u, state, a, b, c], outside


for _name in ("diagonal", "complex", "dense"):
    CASES[f"{_name}_scan"] = lambda rng, name=_name: _scan(rng, name)


def _selective(rng, generation):
    time, (groups, per_group) = int(rng.integers(1, 22)), sizes(rng, 2, 3)
    heads, width = groups * per_group, int(rng.choice([1, 3, 16, 80]))
    states, rank = (
        int(rng.choice([2, 6, 16, 40])),
        int(rng.integers(1, 4)) if generation == 3 else 1,
    )
    if generation == 1:
        heads, width = groups * int(rng.choice([1, 7, 32, 96])), 1
    lead, channels = (*sizes(rng, rng.integers(2), 2), time), heads * width
    a = {1: (heads, states), 2: (heads, 1), 3: (*lead, heads, 1)}[generation]
    arrays = [normal(rng, *lead, rank, channels), np.abs(normal(rng, *lead, heads)) / 3]
    arrays += [-np.abs(normal(rng, *a)), *normal(rng, 2, *lead, rank, groups, states)]
    arrays += [
        normal(rng, channels),
        normal(rng, *lead[:-1], *[2] * (generation == 3), channels, states),
    ]
    if generation == 3:
        arrays += [
            rng.random((*lead, heads), np.float32),
            3 * normal(rng, *lead, heads, states // 2),
        ]

    def write(ops, x, dt, a, b, c, d, state, blend=None, angle=None):
        return ops.selective_scan(
            x, dt, a, b, c, d, state=state, trapezoid=blend, rotation=angle, mimo=True
        )

    def outside(torch, x, dt, a, b, c, d, state, blend=None, angle=None):
        """The closed form, as masked attention: it shares no recurrence with either engine."""
        dt, blend = (
            v.repeat_interleave(width, -1)[..., None]
            for v in (dt, dt * 0 + 1 if blend is None else blend)
        )
        b, c = (v.repeat_interleave(channels // groups, -2) for v in (b, c))
        rate, (h, last) = (
            a.repeat_interleave(width, -2),
            state.unbind(-3) if generation == 3 else (state, state * 0),
        )
        drive = (x[..., None] * b).sum(-3)
        if angle is not None:
            rate = rate - 1j * angle.repeat_interleave(width, -2)
            h, last, drive, c = (
                torch.view_as_complex(v.unflatten(-1, (-1, 2)).contiguous())
                for v in (h, last, drive, c)
            )
        total = (dt * rate).cumsum(-3)
        before = torch.cat([last.unsqueeze(-3), drive[..., :-1, :, :]], -3)
        added = blend * dt * drive + (1 - blend) * dt * (dt * rate).exp() * before
        hs = total.exp() * (h.unsqueeze(-3) + (added / total.exp()).cumsum(-3))
        y = (c.conj() * hs.unsqueeze(-3)).sum(-1).real + d * x
        if angle is None:
            return y, hs[..., -1, :, :]
        return y, torch.view_as_real(
            torch.stack([hs[..., -1, :, :], drive[..., -1, :, :]], -3)
        ).flatten(-2)

    return write, arrays, outside


for _generation in (1, 2, 3):
    CASES[f"mamba{_generation}_scan"] = lambda rng, number=_generation: _selective(rng, number)
