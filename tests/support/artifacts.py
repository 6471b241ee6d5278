"""A tiny artifact of every layout that nmc writes."""

import json
import tarfile
from dataclasses import dataclass, field
from functools import cache

import numpy as np

import nmc
from nmc.artifact import checksums
from nmc.dialects.text import to_text
from support import ROOT

FIXTURES = ROOT / "tests" / "fixtures"
ROLES = "the_model", "in_one", "in_two", "layer_one", "layer_two", "out_one", "out_two"
_FIRST = [[0.5, 0.25, 0.0], [0.25, -0.25, 0.5], [0.0, 0.5, 0.25]]
_SECOND = [[0.5, 0.25, 0.25], [-0.25, 0.5, 0.5]]
_KERNEL = [[[[0.5, 0.25], [0.25, 0.5]]], [[[0.75, -0.25], [0.5, 0.25]]]]
_HIDDEN = f"layer_one = if(linear(in_one, {_FIRST}))"
_LAST = f"layer_two = if(linear(layer_one, {_SECOND}))"
_OVER_TIME = "model the_model(in_one: f32[time, 3], dt = 1e-3)"
MODELS = {
    "spiking": f"""
        model the_model(in_one: f32[time, 3], in_two: f32[time, 3], dt = 1e-3) {{
          layer_one = if(linear(in_one, {_FIRST}) + linear(in_two, {_FIRST}))
          {_LAST}
          return out_one = layer_two, out_two = layer_one
        }}""",
    "chain": f"{_OVER_TIME} {{\n{_HIDDEN}\n{_LAST}\nreturn out_one = layer_two\n}}",
    "hybrid": f"{_OVER_TIME} {{\n{_HIDDEN}\n{_LAST}\nreturn out_one = softmax(layer_two)\n}}",
    "learning": f"""{_OVER_TIME} {{
          rule = stdp(a_plus=0.05, a_minus=0.04, w_min=-1, w_max=1)
          layer_one = if(linear(in_one, {_FIRST}, plasticity=rule))
          return out_one = layer_one
        }}""",
    "split": f"{_OVER_TIME} {{\n{_HIDDEN}\nreturn out_one = tanh(linear(layer_one, {_SECOND}))\n}}",
    "image": f"""
        model the_model(in_one: f32[time, 1, 4, 4], dt = 1e-3) {{
          layer_one = if(conv2d(in_one, {_KERNEL}))
          layer_two = if(0.75 * delay(layer_one, 2))
          return out_one = layer_two
        }}""",
    "drawn": f"""{_OVER_TIME} {{
          up = connect(in_one, 6, uniform(2, 4), probability=0.7, delay=uniform(1, 3))
          layer_one = current_lif(up, connect(in_one, 6, -1, indegree=1), tau=0.01, tau_exc=0.002,
                                  tau_inh=0.004, refractory=0.003, v_init=uniform(0, 1))
          return out_one = layer_one
        }}""",
    "tensor": f"""
        model the_model(in_one: f32[4, 3]) {{
          layer_one = relu(linear(in_one, {_FIRST}))
          return out_one = linear(layer_one, {_SECOND})
        }}""",
}


@dataclass(frozen=True)
class Case:
    target: str
    kind: str = "spiking"
    options: dict = field(default_factory=dict)

    def inputs(self):
        """By position, since the names may be others."""
        rng = np.random.default_rng(1)
        if self.kind == "tensor":
            return [rng.random((4, 3), np.float32)]
        shape = (1, 4, 4) if self.kind == "image" else (3,)
        count = 2 if self.kind == "spiking" else 1
        return list((rng.random((count, 1, 16, *shape)) < 0.6).astype(np.float32))

    def compile(self, names=ROLES):
        x = dict(zip(names[1:], self.inputs(), strict=False))
        model = source(self.kind, tuple(names))
        settings = {
            "calibrate": x if self.kind in ("tensor", "split") else None,
            "options": self.options,
        }
        return nmc.compile(model, self.target, approximate=True, **settings), x


CASES = {
    **{
        target: Case(target)
        for target in (
            *("cpu", "loihi2", "truenorth", "spinnaker", "dynaps", "neurogrid"),
            *("memxbar", "custom_asic", "stablehlo", "linalg", "casm", "wasm", "mcu"),
        )
    },
    **{target: Case(target) for target in ("icebreaker", "ulx3s")},
    "loihi1": Case("loihi1", "image"),
    "spinnaker2": Case("spinnaker2", "image"),
    **{target: Case(target, "tensor") for target in ("akida", "npu", "tosa")},
    **{target: Case(target, "chain") for target in ("xylo", "xylo_audio3", "xylo_imu")},
    "speck": Case("speck", "chain"),
    "cpu-object": Case("cpu", "spiking", {"triple": "host"}),
    "cpu-drawn": Case("cpu", "drawn"),
    "spinnaker-drawn": Case("spinnaker", "drawn"),
    "cpu-tensor": Case("cpu", "tensor"),
    "loihi2-hybrid": Case("loihi2", "hybrid"),
    "loihi2-learning": Case("loihi2", "learning"),
    "spinnaker-learning": Case("spinnaker", "learning"),
    "loihi2-npu": Case("loihi2+npu", "split"),
    "loihi2-tensor": Case("loihi2", "tensor"),
}


def literal(name):
    return '"' + "".join(f"\\{byte:02X}" for byte in name.encode()) + '"'


@cache
def source(kind, names=ROLES):
    """The model, with these names in place of ROLES."""
    text = to_text(nmc.load(MODELS[kind]).module)
    for role, name in zip(ROLES, names, strict=True):
        text = text.replace(f'"{role}"', literal(name)).replace(f"@{role}", f"@{literal(name)}")
    return nmc.load(text)


def by_name(y):
    return y if isinstance(y, dict) else {"": y}


def contents(folder):
    """Everything under a folder, hidden files and empty folders included."""
    paths = sorted(folder.rglob("*"))
    return {str(p.relative_to(folder)): p.read_bytes() if p.is_file() else None for p in paths}


def reseal(folder, **changes):
    """Bring the manifest's checksums up to date with the files, then apply `changes` to it."""
    manifest = json.loads((path := folder / "manifest.json").read_text())
    manifest |= {"checksums": checksums.of_files(folder, manifest["checksums"]), **changes}
    path.write_text(json.dumps(manifest | {"sha256": checksums.of_manifest(manifest)}))


@cache
def stored(version):
    """The files of each artifact in a set of fixtures."""
    found = {}
    with tarfile.open(FIXTURES / version / "artifacts.tar.xz") as archive:
        for member in archive:
            case, _, name = member.name.partition("/")
            found.setdefault(case, {})[name] = archive.extractfile(member).read()
    return found


def unpack(files, folder):
    for name, data in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(data)
    return folder


def recorded(version, case):
    """The inputs and results of a fixture's run, by name."""
    run = json.loads((FIXTURES / version / "runs.json").read_text())[case]
    return [{name: np.array(values) for name, values in run[part].items()} for part in "xy"]
