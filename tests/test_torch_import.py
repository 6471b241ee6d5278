"""PyTorch models, directly, from .pt2 files and through both ONNX exporters."""

import importlib
import json
import pickle
import zipfile
from pathlib import Path

import numpy as np
import onnxruntime
import pytest

import nmc
from nmc.dialects.meta import notes
from support import peer, resnet

pytestmark = pytest.mark.filterwarnings("ignore")
MODELS = ["mlp", "mobile", "dense", "unet", "audio", "volume", "transformer", "selective"]
FUNCTIONS = "in_place activations arithmetic reductions layout padding pools resizing products"


@pytest.fixture
def torch():
    return peer("torch")


@pytest.fixture
def zoo(torch):
    return importlib.import_module("support.torch_models")


def assert_matches(model, x, expected, engines=("reference", "native")):
    expected = expected if isinstance(expected, list) else [expected]
    for engine in engines:
        found = model.run(x.numpy(), engine=engine)
        found = list(found.values()) if isinstance(found, dict) else [found]
        for index, (y, wanted) in enumerate(zip(found, expected, strict=True)):
            wanted = wanted.detach().float().numpy()
            np.testing.assert_allclose(y, wanted, 1e-4, 1e-5, err_msg=f"{index}", strict=True)


def saved(torch, module, x, path, **options):
    torch.export.save(torch.export.export(module, (x,), **options), path)
    return path


@pytest.mark.slow
@pytest.mark.parametrize("name", MODELS + FUNCTIONS.split())
def test_modules_and_archives_match_pytorch(torch, zoo, name, tmp_path):
    torch.manual_seed(0)
    if name in MODELS:
        module, x = zoo.build(name)
    else:
        module, x = zoo.Lambda(zoo.FUNCTIONS[name]).eval(), torch.randn(2, 4, 7, 6)
    assert_matches(nmc.load(module, example=x), x, module(x))
    archive = nmc.load(saved(torch, module, x, tmp_path / "net.pt2"))
    assert_matches(archive, x, module(x), ["reference"])


@pytest.mark.slow
@pytest.mark.parametrize("name", ["unet", "transformer"])
def test_decomposed_programs_match_pytorch(torch, zoo, name):
    module, x = zoo.build(name)
    program = torch.export.export(module, (x,)).run_decompositions()
    assert_matches(nmc.load(program), x, module(x), ["reference"])


@pytest.mark.slow
@pytest.mark.parametrize("name", MODELS)
def test_both_onnx_exporters_match_pytorch(torch, zoo, name, tmp_path):
    peer("onnxscript")
    (module, x), path = zoo.build(name), tmp_path / "net.onnx"
    oldest = 14 if name in ("transformer", "selective") else 11
    open_batch = {"input_names": ["x"], "dynamic_axes": {"x": [0]}}
    for options in ({"dynamo": False, "opset_version": oldest, **open_batch}, {"dynamo": True}):
        torch.onnx.export(module, (x,), path, verbose=False, **options)
        assert_matches(nmc.load(path, example=x), x, module(x), ["reference"])


@pytest.mark.slow
def test_resnet_with_trained_weights_matches_onnxruntime(torch, tmp_path):
    module = resnet.resnet18()
    path = resnet.export_onnx(module, tmp_path / "resnet.onnx")
    x = np.random.default_rng(0).normal(size=resnet.IMAGE).astype(np.float32)
    (expected,) = onnxruntime.InferenceSession(path).run(None, {"input": x})
    assert expected.std() > 0.5
    for model in (nmc.load(path), nmc.load(module, example=x)):
        np.testing.assert_allclose(model.run(x), expected, rtol=0, atol=1e-4)


@pytest.mark.oracle
def test_an_op_without_a_converter_is_decomposed(torch, zoo):
    module, x = zoo.Lambda(lambda x, f: f(x)[0], torch.nn.GRU(3, 4)).eval(), torch.randn(3, 2, 3)
    assert_matches(nmc.load(module, example=x), x, module(x), ["reference"])


@pytest.mark.oracle
def test_s4d_is_imported_in_both_its_forms(torch, zoo, tmp_path):
    torch.manual_seed(0)
    module, x = zoo.Diagonal().eval(), torch.randn(2, 3, 7)
    assert_matches(nmc.load(module, example=x), x, module(x))
    archive = nmc.load(saved(torch, module, x, tmp_path / "net.pt2"))
    assert_matches(archive, x, module(x), ["reference"])


@pytest.mark.oracle
def test_ports_keep_their_names(torch):
    class Net(torch.nn.Module):
        def forward(self, left, right, gain=2):
            return {"sum": left + right * gain, "difference": left - right}

    x = np.ones((2, 3))
    model = nmc.load(Net(), example={"left": x, "right": x, "gain": 3})
    found = model.run({"left": x, "right": 2 * x})
    assert {name: y[0, 0] for name, y in found.items()} == {"sum": 7, "difference": -1}


@pytest.mark.oracle
def test_open_axes_of_an_archive_come_from_the_example(torch, zoo, tmp_path):
    module, x = zoo.Lambda(lambda x: x.view(x.shape[0], x.shape[1] * 3)), torch.randn(4, 5, 3)
    axes = ({0: torch.export.Dim.DYNAMIC, 1: torch.export.Dim.DYNAMIC},)
    path = saved(torch, module, torch.ones(2, 7, 3), tmp_path / "net.pt2", dynamic_shapes=axes)
    with pytest.raises(nmc.NmcError, match="example="):
        nmc.load(path)
    assert_matches(nmc.load(path, example=x), x, module(x))


@pytest.mark.oracle
def test_a_module_in_training_is_imported_for_inference_and_left_alone(torch, zoo, tmp_path):
    module, x = zoo.build("mlp")
    expected, before = module(x), {k: v.clone() for k, v in module.state_dict().items()}
    model = nmc.load(module.train(), example=x)
    assert "training mode" in notes(model.module)[0].text.data
    assert all(part.training for part in module.modules())
    assert all(torch.equal(v, before[k]) for k, v in module.state_dict().items())
    module[1].weight.data.zero_()
    assert_matches(model, x, expected)
    for training in (module, torch.nn.Dropout()):
        with pytest.raises(nmc.NmcError, match=r"eval\(\)"):
            nmc.load(saved(torch, training, x, tmp_path / "net.pt2"))


@pytest.mark.oracle
def test_refusals_name_the_cause(torch, zoo):
    def doubtful(x):
        y = x.clone()
        flat = y.T.reshape(-1)
        y.mul_(2)
        return flat

    x = torch.randn(3, 3)
    for function, message in (
        (lambda x: x.sort()[0].acos().acos(), r"acos \(2\), sort \(1\)"),
        (lambda x: x if x.sum() > 0 else -x, "cannot trace"),
        (lambda x: x.half(), "float16"),
        (doubtful, "may or may not share memory"),
    ):
        with pytest.raises(nmc.NmcError, match=message):
            nmc.load(zoo.Lambda(function), example=x)
    with pytest.raises(nmc.NmcError, match="example=x"):
        nmc.load(torch.nn.ReLU())


class Marker:
    """Unpickling it creates a file."""

    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


def rewritten(path, change):
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    with zipfile.ZipFile(path, "w") as archive:
        for name, data in members.items():
            archive.writestr(name, change(name, data))


@pytest.mark.oracle
def test_nothing_in_a_file_is_unpickled_or_evaluated(torch, tmp_path):
    marker, module, x = tmp_path / "marker", torch.nn.Linear(3, 2), torch.randn(2, 3)
    payload = pickle.dumps(Marker(marker))
    axes = ({0: torch.export.Dim("n")},)
    path = saved(torch, module, x, tmp_path / "net.pt2", dynamic_shapes=axes)
    code = json.dumps(f"open({str(marker)!r}, 'w') and Symbol(")[:-1].encode()
    rewritten(path, lambda n, d: payload if "sample_inputs" in n else d.replace(b'"Symbol(', code))
    assert_matches(nmc.load(path, example=x), x, module(x))

    flag = b'"use_pickle": '
    rewritten(
        path, lambda n, d: payload if "weight_" in n else d.replace(flag + b"false", flag + b"true")
    )
    torch.save(Marker(marker), tmp_path / "zipped.pt")
    torch.save(Marker(marker), tmp_path / "renamed.pt2")
    (tmp_path / "plain.pth").write_bytes(payload)
    for name in ("net.pt2", "zipped.pt", "renamed.pt2", "plain.pth"):
        with pytest.raises(nmc.NmcError, match="pickle"):
            nmc.load(tmp_path / name)
    assert not marker.exists()
    pickle.loads(payload)
    assert marker.exists()


@pytest.mark.oracle
def test_damaged_archives_are_refused(torch, tmp_path):
    for change in (
        lambda name, data: data[:4] if "weight_" in name else data,
        lambda name, data: data[:-9] if name.endswith("model.json") else data,
        lambda name, data: data.replace(
            b'"storage_offset": {"as_int": 0', b'"storage_offset": {"as_int": -9'
        ),
    ):
        rewritten(
            path := saved(torch, torch.nn.Linear(3, 2), torch.ones(3), tmp_path / "a.pt2"), change
        )
        with pytest.raises(nmc.NmcError, match="cannot read it"):
            nmc.load(path)
