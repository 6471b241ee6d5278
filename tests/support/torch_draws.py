"""Seeded calls of PyTorch's ops, over their attributes and awkward values.

Each draw is `(function, inputs)`. PyTorch itself may reject one, which then does not count.
"""

import numpy as np
import torch
from torch.nn import functional as F

from .draws import Draw

DRAWS = {}


def draw(function):
    DRAWS[function.__name__] = function
    return function


def named(name):
    return getattr(torch, name, None) or getattr(F, name)


def options(r, **choices):
    """Each keyword is given, or left to its default."""
    return {key: r.pick(*values) for key, values in choices.items() if r.flag()}


UNARY = """abs ceil cos erf exp expm1 floor log log1p logical_not neg reciprocal relu relu6 round
rsqrt selu sigmoid sign silu sin sqrt square tanh trunc mish hardsigmoid hardswish logsigmoid
isinf isnan isfinite nan_to_num frac softsign tanhshrink log2 exp2 sgn signbit"""
BINARY = """add sub mul div fmod remainder floor_divide pow maximum minimum eq ne lt le gt ge
logical_and logical_or rsub"""


@draw
def unary(r: Draw):
    function = named(r.cycle(*UNARY.split()))
    return function, [r.awkward(400, special=True)]


@draw
def activations(r: Draw):
    name, choices = r.cycle(
        ("round", {"decimals": (-2, -1, 0, 1, 2, 5)}),
        ("elu", {"alpha": (0.0, 0.3, -2.0)}),
        ("celu", {"alpha": (0.3, 2.0)}),
        ("gelu", {"approximate": ("tanh", "none")}),
        ("softplus", {"beta": (0.1, 3.0, -1.0), "threshold": (0.0, 2.0, 18.0)}),
        ("leaky_relu", {"negative_slope": (0.0, -1.0, 3.0)}),
        ("hardtanh", {"min_val": (-3.0, 0.0), "max_val": (0.0, 0.1, np.inf)}),
        ("clamp", {"min": (-np.inf, 0, 2.5), "max": (-1.0, 0, np.inf)}),
        ("hardshrink", {"lambd": (0.0, 0.1)}),
        ("softshrink", {"lambd": (0.0, 0.1)}),
    )
    given = options(r, **choices)
    return lambda x: (getattr(F, name, None) or named(name))(x, **given), [r.awkward(400)]


@draw
def binary(r: Draw):
    function, whole = named(r.cycle(*BINARY.split())), r.flag(0.3)
    x, y = (r.whole(300) if whole else r.awkward(300, special=True) for _ in "xy")
    number = r.pick(2, -3, 7, *[0.1, -0.1, 0.5, 1e-3, 2.5, np.inf] * (function != torch.pow))
    if whole:
        y = np.clip(y, -2, 3) if function == torch.pow else y + (y == 0)
        x, number = np.clip(x, -9, 9) if function == torch.pow else x, r.pick(2, 3)
    constants = torch.tensor(x), torch.tensor(y)

    def each(x, y):
        known = function(*constants)
        known = known.nan_to_num(0, 1, -1) if known.is_floating_point() else known
        return function(x, y), function(x, x.new_full((), number)), known + (x > 0)

    return each, [x, y]


@draw
def divisions(r: Draw):
    y, x = r.pick(0.1, -0.1, 0.3, 3, -7, 1e-3, 1e-7), r.awkward(300)
    x = r.pick(x, x, r.whole(300), r.whole(300).astype(np.int32))

    def each(x):
        modes = (torch.div(x, y, rounding_mode=mode) for mode in (None, "trunc", "floor"))
        return x % y, x // y, x.fmod(y), torch.remainder(5.0, x + 0.5), *modes

    return each, [x]


@draw
def blends(r: Draw):
    weight, alpha = r.pick(0, 1, 1.0, 0.25, 0.75, -2.0), r.pick(0, 2, -0.5)

    def each(x, y):
        sums = torch.add(x, y, alpha=alpha), torch.rsub(x, y, alpha=alpha)
        return *sums, torch.lerp(x * 1e9, y, weight), torch.addcmul(x, y, y, value=alpha)

    return each, [r.ties(50), r.ties(50)]


@draw
def masks(r: Draw):
    mask, fill = torch.tensor(r.ties(5, 3) > 0), r.pick(-np.inf, np.inf, -np.inf, -3e38)
    mask[0] = True
    after = r.cycle(
        lambda y: y,
        torch.isinf,
        lambda y: (y * 0.5 == -np.inf) | (y.abs().log() >= np.inf),
        lambda y: y.softmax(-1).nan_to_num(),
        lambda y: y.log_softmax(-1),
        lambda y: y.logsumexp(-1),
        lambda y: y.amax(-1) + y.amin(-1),
        lambda y: F.max_pool1d(y[None], 2),
        lambda y: (y - y).argmax(-1),
        lambda y: y.exp().sum(-1),
    )
    return lambda x: after(x.masked_fill(mask, fill)), [r.ties(5, 3)]


@draw
def reductions(r: Draw):
    names = "sum mean prod amax amin max min argmax argmin any all var std logsumexp norm"
    name, x = r.cycle(*names.split(), "cumsum", "cumprod", "softmax"), r.ties(*r.shape(0, 3, 4))
    x = r.pick(x, x, x.astype(np.int64), x > 0)
    axes = r.axes(x.ndim)
    given = options(r, dim=(r.axis(x.ndim), r.axis(x.ndim), axes), keepdim=(True, False))
    if name in ("var", "std"):
        given |= options(r, correction=(0, 1, 0.5, 7))
    elif name == "norm":
        given |= options(r, ord=(0, 1, 3, 0.5, -1, np.inf, -np.inf))
    elif name in ("sum", "cumsum", "prod", "mean"):
        given |= options(r, dtype=(torch.float32, torch.int64, torch.float64))
    if name in ("cumsum", "cumprod", "softmax"):
        given = {key: given[key] for key in given.keys() - {"keepdim"}} | {"dim": r.axis(x.ndim)}
    function = torch.linalg.vector_norm if name == "norm" else named(name)
    return lambda x: function(x, **given), [x]


@draw
def norms(r: Draw):
    x = r.normal(2, 4, 3, 5) * r.pick(1, 1e-4, 1e-6, 1e3)
    x = x.astype(r.pick(np.float32, np.float64))
    weight, eps = torch.tensor(r.normal(4).astype(x.dtype)), options(r, eps=(1e-12, 0.1))
    shape, groups, p = x.shape[r.integer(1, 3) :], r.pick(1, 2, 4), r.pick(1, 2, 3)
    return r.cycle(
        lambda x: F.rms_norm(x, shape, **eps),
        lambda x: F.rms_norm(x.double() * 0.5, shape),
        lambda x: F.layer_norm(x, shape, **eps),
        lambda x: F.group_norm(x, groups, weight, **eps),
        lambda x: F.instance_norm(x, bias=weight, **eps),
        lambda x: F.batch_norm(x, weight * 0, weight.abs(), weight, **eps),
        lambda x: F.normalize(x, p, **eps),
        lambda x: F.local_response_norm(x, groups),
        lambda x: F.prelu(x, weight[: groups // 4 * 3 + 1]),
    ), [x]


@draw
def pools(r: Draw):
    kind, rank = r.cycle("max", "avg", "adaptive_max", "adaptive_avg", "lp"), r.integer(1, 3)
    x, size = r.normal(*[2] * r.integer(1, 2), *r.shape(rank, rank, 8)), r.shape(rank, rank, 4)
    given = options(r, stride=(r.shape(rank, rank, 4), 2), ceil_mode=(True, True))
    if kind in ("max", "avg"):
        given |= options(r, padding=([r.integer(0, n // 2) for n in size],))
    if kind == "max":
        given |= options(r, dilation=(r.shape(rank, rank, 3),))
    elif kind == "avg":
        given |= options(r, count_include_pad=(False,))
        given |= options(r, divisor_override=(3,)) if rank > 1 else {}
    args = (2, size[0]) if kind == "lp" else (size,)
    given = {} if "adaptive" in kind else given
    return lambda x: getattr(F, f"{kind}_pool{rank}d")(x, *args, **given), [x]


@draw
def convolutions(r: Draw):
    kind, rank, groups = r.cycle("conv", "conv_transpose"), r.integer(1, 3), r.pick(1, 2, 4)
    x = r.normal(*[2] * r.flag(), 4, *r.shape(rank, rank, 7))
    outputs = r.integer(1, 2)
    channels = (groups * outputs, 4 // groups) if kind == "conv" else (4, outputs)
    weight = torch.tensor(r.normal(*channels, *r.shape(rank, rank, 3)))
    sides = [r.integer(0, 4) for _ in range(rank)]
    given = options(r, stride=(r.shape(rank, rank, 3),), dilation=(r.shape(rank, rank, 3),))
    given |= options(r, bias=(torch.tensor(r.normal(groups * outputs)),))
    if kind == "conv":
        given |= options(r, padding=(sides, sides, "same", "valid"))
    else:
        given |= options(r, padding=([n // 2 for n in sides],), output_padding=(1,))
    return lambda x: getattr(F, f"{kind}{rank}d")(x, weight, groups=groups, **given), [x]


@draw
def resizing(r: Draw):
    mode, rank = r.cycle("nearest", "nearest-exact", "linear", "bicubic", "area"), r.integer(1, 3)
    rank, given = 2 if mode == "bicubic" else rank, {}
    if mode in ("linear", "bicubic"):
        given = options(r, align_corners=(True, False))
    mode = ("", "bi", "tri")[rank - 1] + mode if mode == "linear" else mode
    if r.flag():
        given |= {"size": r.shape(rank, rank, 25)}
    else:
        given |= {"scale_factor": [r.scale() for _ in range(rank)]}
        given |= options(r, recompute_scale_factor=(True, False))
    return lambda x: F.interpolate(x, mode=mode, **given), [
        r.normal(1, 2, *r.shape(rank, rank, 15))
    ]


@draw
def padding(r: Draw):
    mode, rank = r.cycle("constant", "reflect", "replicate", "circular"), r.integer(1, 3)
    sides, value = [r.integer(-2, 3) for _ in range(2 * rank)], r.pick(None, 1.5, -np.inf)
    x = r.normal(1, 2, *[n + 2 for n in r.shape(rank, rank, 4)])
    return lambda x: F.pad(x, sides, mode, value if mode == "constant" else None), [x]


@draw
def layout(r: Draw):
    x = r.normal(*r.shape(0, 4, 5))
    a, b, axes = r.axis(x.ndim), r.axis(x.ndim), r.axes(x.ndim)
    n, k, far = r.integer(1, 3), r.integer(-3, 3), r.integer(-7, 7)
    size = x.shape[a] if x.ndim else 1
    index = torch.tensor(r.rng.integers(0, size, r.shape(x.ndim, x.ndim, 2)))
    return r.cycle(
        lambda x: x.roll([far] * len(axes), axes),
        lambda x: x.roll(far),
        lambda x: x.flip(axes),
        lambda x: x.narrow(a, k, n),
        lambda x: x.chunk(n + 1, a),
        lambda x: x.split(n, a),
        lambda x: x.tensor_split(n, a),
        lambda x: x.unbind(a),
        lambda x: x[None].unfold(a, n, abs(k) + 1),
        lambda x: x.squeeze(axes),
        lambda x: x.squeeze(a),
        lambda x: x.transpose(a, b),
        lambda x: x.movedim(a, b),
        lambda x: x.flatten(a, b),
        lambda x: x.repeat(n, *[2] * x.ndim),
        lambda x: x.tile((n, 3)),
        lambda x: x.repeat_interleave(n, a),
        lambda x: x.tril(k) + 2 * x.triu(far),
        lambda x: torch.cat([x[k:far:n], x, torch.empty(0)]),
        lambda x: torch.stack([x, x > 0], a),
        lambda x: x.gather(a, index),
        lambda x: x.index_select(a, index.flatten()[0]),
        lambda x: x[..., index.flatten()[:1] - size, None],
        lambda x: x[index.flatten()[:1] * 0, ..., index.flatten() * 0],
        lambda x: x.diagonal(k, a, b),
        lambda x: x.view(torch.int32),
    ), [x]


@draw
def writes(r: Draw):
    k, rows = r.integer(-3, 3), torch.tensor(r.rng.integers(-4, 4, 5))

    def through(view):
        def each(x):
            y = x.clone()
            z = view(y)
            z.mul_(2)
            return y, z

        return each

    return r.cycle(
        through(lambda y: y[k:, ::2]),
        through(lambda y: y.T[k]),
        through(lambda y: y.double()),
        through(lambda y: y.float()),
        through(lambda y: y.to(torch.float32, copy=True)),
        through(lambda y: y.to("cpu", non_blocking=True, copy=True)),
        through(lambda y: y.to(torch.float32, True, True)),
        through(lambda y: y.T.contiguous()),
        through(lambda y: F.dropout(y, 0.5, False)),
        through(lambda y: y[rows]),
        through(lambda y: y.split(3)[1]),
        through(lambda y: y.flatten()),
        through(lambda y: y.conj()),
        lambda x: x.index_put((rows,), x[0], accumulate=True),
        lambda x: x.long().copy_(x * 3).div_(2, rounding_mode="trunc"),
        lambda x: x.clone().t_().unsqueeze_(0),
        lambda x: torch.add(x, x, out=torch.empty_like(x)),
    ), [r.normal(4, 4)]


@draw
def factories(r: Draw):
    start, step, count = r.pick(0, -1, 0.1, 1), r.pick(0.1, 0.3, 1, -0.7, 3), r.integer(1, 50)
    kind = options(r, dtype=(torch.int64, torch.float32, torch.float64))
    make = r.cycle(
        lambda: torch.arange(start, start + count * step, step, **kind),
        lambda: torch.linspace(start, start + count * step, r_steps, **kind),
        lambda: torch.full((2,), step, **kind),
        lambda: torch.eye(3, count, **kind),
    )
    r_steps = r.integer(1, 30)
    return lambda x: x + make(), [np.zeros(1, np.float32)]


@draw
def products(r: Draw):
    q, k = r.normal(2, 4, r.integer(1, 5), 3), r.normal(2, r.pick(4, 4, 2), r.integer(1, 5), 3)
    seen = torch.tensor(r.ties(q.shape[2], k.shape[2]) > 0)
    added = torch.zeros(seen.shape).masked_fill(~seen, -np.inf)
    given = r.pick({}, {"is_causal": True}, {"attn_mask": seen}, {"attn_mask": added})
    given |= options(r, scale=(0.5, 2.0)) | {"enable_gqa": k.shape[1] == 2}
    factors = options(r, beta=(0, 0.5), alpha=(0, -2))
    equation = r.pick("...ij,...kj", "abij,ackj->bik", "a...j,a...j->...", "abij,cdej->")
    return r.cycle(
        lambda q, k: F.scaled_dot_product_attention(q, k, k * 2, **given),
        lambda q, k: F.scaled_dot_product_attention(
            q[:, :2], k[:, :2], k[:, :2], torch.where(q[:, :2, :, :1] > 0, 0.0, -np.inf)
        ),
        lambda q, k: torch.addmm(q[0, 0, :, :1], q[0, 0], k[0, 0].T, **factors),
        lambda q, k: torch.einsum(equation, q, k),
        lambda q, k: (q @ k[0, 0, 0], k[0, 0, 0] @ q.mT, q[0, 0, 0] @ k[0, 0, 0]),
        lambda q, k: F.linear(q, k[0, 0, 0]),
    ), [q, k]


@draw
def transforms(r: Draw):
    given = options(r, n=(1, 4, 7, 12), dim=(0, 1), norm=("ortho", "forward"))
    back = options(r, n=(3, 4, 9), dim=(0, 1), norm=("ortho", "forward"))

    def each(x):
        y = torch.fft.rfft(x, **given)
        return y.real, y.imag, torch.fft.irfft(y * y.conj() + y, **back)

    return each, [r.normal(5, 6)]
