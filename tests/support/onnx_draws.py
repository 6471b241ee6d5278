"""Seeded ONNX nodes, over their opsets, attributes and awkward values.

onnxruntime itself may reject one, which then does not count.
"""

import numpy as np
from onnx import helper, numpy_helper

from .draws import Draw

DRAWS = {}


def draw(function):
    DRAWS[function.__name__] = function
    return function


def node(op, opset, inputs, constants=(), outputs=1, **attributes):
    """The model and its inputs. A constant of None is an operand left out."""
    given = {f"x{k}": np.asarray(x) for k, x in enumerate(inputs)}
    stored = {f"c{k}": np.asarray(x) for k, x in enumerate(constants) if x is not None}
    names = [*given, *(f"c{k}" * (x is not None) for k, x in enumerate(constants))]
    results = [f"y{k}" for k in range(outputs)]
    ports = [
        helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
        for name, x in given.items()
    ]
    graph = helper.make_graph(
        [helper.make_node(op, names, results, **attributes)],
        "net",
        ports,
        [helper.make_empty_tensor_value_info(name) for name in results],
        [numpy_helper.from_array(x, name) for name, x in stored.items()],
    )
    opsets = [helper.make_opsetid("", opset)]
    return helper.make_model(graph, ir_version=9, opset_imports=opsets), given


def options(r, **choices):
    return {key: r.pick(*values) for key, values in choices.items() if r.flag()}


def floats(*values):
    return np.array(values, np.float32)


UNARY = """Abs Ceil Cos Cosh Erf Exp Floor HardSwish IsNaN Log Mish Neg Reciprocal Relu Round
Sigmoid Sign Sin Sinh Softplus Softsign Sqrt Tan Tanh"""
BINARY = "Add Sub Mul Div Mod Mod Pow Max Min Equal Less LessOrEqual Greater GreaterOrEqual PRelu"


@draw
def unary(r: Draw):
    return node(r.cycle(*UNARY.split()), 20, [r.awkward(400)])


@draw
def activations(r: Draw):
    op, choices = r.cycle(
        ("Elu", {"alpha": (0.0, -0.3)}),
        ("Celu", {"alpha": (0.3, 2.0)}),
        ("Selu", {"alpha": (0.3,), "gamma": (2.0,)}),
        ("Gelu", {"approximate": ("tanh",)}),
        ("HardSigmoid", {"alpha": (0.0, -0.3), "beta": (0.0, 0.9)}),
        ("LeakyRelu", {"alpha": (0.0, -2.0)}),
        ("ThresholdedRelu", {"alpha": (0.0, 0.1, -2.0)}),
        ("Shrink", {"bias": (0.3,), "lambd": (0.0, 0.1)}),
        ("IsInf", {"detect_negative": (0,), "detect_positive": (0,)}),
        ("Clip", {"min": (0.0, 2.0), "max": (0.0, 1.0)}),
    )
    x = r.awkward(400, special=op == "IsInf")
    return node(op, 10 if op == "Clip" else 20, [x], **options(r, **choices))


@draw
def binary(r: Draw):
    op, whole = r.cycle(*BINARY.split()), r.flag(0.4)
    x, y = (r.whole(300) if whole else r.awkward(300) for _ in "xy")
    if op == "Pow":
        x, y = np.clip(x, -9, 9), np.clip(y, -2 * (not whole), 5)
    elif whole:
        y += y == 0
    given = {"fmod": r.flag() or not whole} if op == "Mod" else {}
    return r.pick(node(op, 18, [x, y], **given), node(op, 18, [x], [y[0]], **given))


@draw
def reductions(r: Draw):
    kinds = "L1 L2 LogSum LogSumExp Max Mean Min Prod Sum SumSquare"
    kind, x = r.cycle(*kinds.split()), r.ties(*r.shape(0, 3, 4))
    x = r.pick(x, x, x if "Log" in kind else (x * 2).astype(np.int32))
    axes, given = r.axes(x.ndim), options(r, keepdims=(0, 1))
    if r.flag():
        return node(f"Reduce{kind}", 11, [x], **given, **({"axes": axes} if axes else {}))
    given |= options(r, noop_with_empty_axes=(1,))
    return node(f"Reduce{kind}", 18, [x], [np.array(axes, np.int64)] * r.flag(0.8), **given)


@draw
def along_an_axis(r: Draw):
    op = r.cycle(
        "ArgMax", "ArgMin", "Softmax", "LogSoftmax", "CumSum", "LpNormalization", "Flatten"
    )
    x = r.ties(*r.shape(1, 4, 4))
    if op == "CumSum":
        return node(op, 14, [x], [r.axis(x.ndim)], **options(r, exclusive=(1,), reverse=(1,)))
    given = options(r, axis=(r.axis(x.ndim),))
    if op.startswith("Arg"):
        given |= options(r, keepdims=(0,), select_last_index=(1,))
    return node(op, r.pick(12, 13), [x], **given, **options(r, p=(1,)) if "Lp" in op else {})


def windows(r, size):
    rank = len(size)
    given = options(r, strides=(r.shape(rank, rank, 4),), dilations=(r.shape(rank, rank, 2),))
    pads = [r.integer(0, n - 1) for n in size * 2]
    modes = ({"auto_pad": mode} for mode in ("VALID", "SAME_UPPER", "SAME_LOWER"))
    return given | r.pick({}, {"pads": pads}, {"pads": pads}, *modes)


@draw
def pools(r: Draw):
    op, size = r.cycle("MaxPool", "AveragePool", "LpPool"), r.shape(1, 3, 4)
    x = r.normal(2, 2, *[n + 3 for n in r.shape(len(size), len(size), 6)])
    given, outputs = windows(r, size) | options(r, ceil_mode=(1,)), 1
    if "SAME" in given.get("auto_pad", ""):
        given.pop("dilations", None)  # onnxruntime fails ONNX's own case of this
    if op == "MaxPool":
        given, outputs = given | options(r, storage_order=(1,)), r.integer(1, 2)
    else:
        given |= options(r, p=(1, 3)) if op == "LpPool" else options(r, count_include_pad=(1,))
    return node(op, r.pick(12, 19, 22), [x], outputs=outputs, kernel_shape=size, **given)


@draw
def convolutions(r: Draw):
    op, size, groups = r.cycle("Conv", "ConvTranspose"), r.shape(1, 3, 3), r.pick(1, 2, 4)
    x = r.normal(2, 4, *[n + 2 for n in r.shape(len(size), len(size), 5)])
    weight = r.normal(*((groups * 2, 4 // groups) if op == "Conv" else (4, 2)), *size)
    given = windows(r, size)
    if op == "ConvTranspose":
        strides = given.get("strides", [1] * len(size))
        given |= options(r, output_padding=([r.integer(0, n - 1) for n in strides],))
        if r.flag(0.3):
            lengths = zip(x.shape[2:], strides, strict=True)
            given["output_shape"] = [n * stride + r.integer(-2, 1) for n, stride in lengths]
    return node(op, 11, [x], [weight, *[r.normal(groups * 2)] * r.flag()], group=groups, **given)


@draw
def old_resizing(r: Draw):
    x, mode = r.normal(1, 2, *r.shape(2, 2, 15)), r.cycle("nearest", "nearest", "linear")
    scales = floats(1, 1, r.scale(), r.scale())
    return r.pick(
        node("Resize", 10, [x], [scales], mode=mode),
        node("Resize", 10, [x], [scales], mode=mode),
        node("Upsample", 9, [x], [scales + floats(0, 0, 1, 1)], mode=mode),
        node("Upsample", 7, [x], scales=(scales + floats(0, 0, 1, 1)).tolist(), mode=mode),
    )


@draw
def resizing(r: Draw):
    x, mode = r.normal(1, 2, *r.shape(2, 2, 15)), r.cycle("nearest", "nearest", "linear", "cubic")
    ways = "half_pixel half_pixel_symmetric pytorch_half_pixel align_corners asymmetric"
    given = options(r, coordinate_transformation_mode=(*ways.split(), "tf_crop_and_resize"))
    if mode == "nearest":
        given |= options(r, nearest_mode=("floor", "ceil", "round_prefer_ceil"))
    else:
        given |= options(r, antialias=(1, 0))
    if mode == "cubic":
        given |= options(r, cubic_coeff_a=(-0.5,), exclude_outside=(1,))
    crops = "tf_crop_and_resize" in given.values()
    roi = floats(0, 0, 0.2, -0.3, 1, 1, 0.9, 1.1) if crops else None
    if r.flag() and not crops:
        return node(
            "Resize", 19, [x], [roi, floats(1, 1, r.scale(), r.scale())], mode=mode, **given
        )
    sizes = r.shape(2, 2, 25)
    if crops or r.flag(0.7):
        return node("Resize", 19, [x], [roi, None, [1, 2, *sizes]], mode=mode, **given)
    given |= {"axes": [2, 3], "keep_aspect_ratio_policy": r.pick("not_larger", "not_smaller")}
    return node("Resize", 19, [x], [roi, None, sizes], mode=mode, **given)


@draw
def padding(r: Draw):
    x, mode = (
        r.normal(*[n + 2 for n in r.shape(1, 3, 4)]),
        r.cycle("constant", "reflect", "edge", "wrap"),
    )
    pads = [r.integer(-1, 3) for _ in range(2 * x.ndim)]
    value = r.pick(None, np.float32(1.5), np.float32(-np.inf))
    return node("Pad", 19, [x], [pads, value], mode=mode)


@draw
def layout(r: Draw):
    x, far = r.normal(*r.shape(2, 4, 5)), (-(2**63), -9, -3, -1, 0, 1, 2, 9, 2**63 - 1)
    axis, step, image = r.axis(x.ndim), r.pick(1, 2, -1, -2), r.normal(1, 8, 2, 4)
    size, parts = x.shape[axis], r.integer(1, 3)
    indices = r.rng.integers(-size, size, [r.integer(1, n) for n in x.shape])
    merge = {"reduction": r.pick("add", "mul", "max", "min")}
    rows = r.rng.integers(-len(x), len(x), (3, 1))
    return r.cycle(
        node("Slice", 13, [x], [[r.pick(*far)], [r.pick(*far)], [axis], [step]]),
        node("Slice", 9, [x], starts=[r.pick(*far)], ends=[r.pick(*far)], axes=[axis % x.ndim]),
        node("Split", 18, [x], outputs=parts, num_outputs=parts, axis=axis),
        node("Gather", 13, [x, indices[0]], axis=axis),
        node("GatherElements", 13, [x, indices], axis=axis),
        node("GatherND", 13, [x, rows]),
        node("ScatterElements", 18, [x], [indices, r.normal(*indices.shape)], axis=axis, **merge),
        node("ScatterND", 18, [x], [rows, r.normal(3, *x.shape[1:])], **merge),
        node("Trilu", 14, [x], [r.integer(-6, 6)], upper=r.flag()),
        node("OneHot", 11, [indices * 2], [size, floats(-1, 3)], axis=axis),
        node("Tile", 13, [x], [r.shape(x.ndim, x.ndim, 3)]),
        node("Expand", 13, [x], [[2, *[1] * x.ndim]]),
        node("Reshape", 14, [x], [[0, -1, 1]]),
        node("Unsqueeze", 13, [x], [r.axes(x.ndim + 1)[:2] or [0]]),
        node("DepthToSpace", 13, [image], blocksize=2, mode=r.pick("DCR", "CRD")),
        node("SpaceToDepth", 13, [image], blocksize=2),
        node("Cast", 13, [x * 3], to=r.pick(6, 7, 9, 11)),
    )


@draw
def layers(r: Draw):
    x, eps = r.normal(2, 4, 3, 5) * r.pick(1, 1e-3), options(r, epsilon=(1e-9, 0.1))
    weights, axis = [r.normal(4), r.normal(4)], r.integer(-3, 3)
    square, turns = r.normal(4, 4), options(r, transA=(1,), transB=(1,))
    factors = options(r, alpha=(0.0, 0.5), beta=(0.0, 2.0))
    spread = [abs(r.normal(4, 3, 5)) for _ in range(4)]
    return r.cycle(
        node("LayerNormalization", 17, [x], [r.normal(*x.shape[axis:])], 3, axis=axis, **eps),
        node("RMSNormalization", 23, [x], [r.normal(*x.shape[axis:])], axis=axis, **eps),
        node("InstanceNormalization", 13, [x], weights, **eps),
        node("GroupNormalization", 21, [x], weights, num_groups=r.pick(1, 2, 4), **eps),
        node("BatchNormalization", 15, [x], [*weights, weights[0], abs(weights[1])], **eps),
        node("BatchNormalization", 7, [x], spread, spatial=0, **eps),
        node("LRN", 13, [x * 30], size=r.pick(1, 3, 5), **options(r, alpha=(0.5,), beta=(0.5,))),
        node(
            "Gemm",
            13,
            [square],
            [square * 2, r.pick(weights[0], square[:, :1])],
            **turns,
            **factors,
        ),
        node("GlobalMaxPool", 13, [x]),
        node("MeanVarianceNormalization", 13, [x], **options(r, axes=([2, 3],))),
    )
