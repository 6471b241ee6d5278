"""Writing a model as NIR, after converting it if it has no neurons yet."""

from pathlib import Path

from xdsl.dialects.builtin import ModuleOp

from ..backends.interface import Config
from ..backends.registry import get_backend
from ..dialects.functions import is_tensor_model
from ..dialects.models import networks_in, only_model
from ..frontend.nir.export import export_nir
from ..lowering.spiking.ann import ConvertAnnToSnn
from ..support.drafts import check_suffix, replacing
from . import pipelines


def write_nir(module: ModuleOp, path: Path, config: Config, optimise: bool) -> None:
    """`config` names the chip whose numbers a converted ReLU network is to suit."""
    check_suffix(path, ".nir", ".h5")
    converting = is_tensor_model(only_model(module)[1]) and not networks_in(module)
    if optimise or converting:
        pipelines.run_passes(module, pipelines.shared_passes())
    if converting:
        passes = get_backend(config.target.family).passes(config)
        pipelines.prepare(module, config)
        pipelines.run_passes(module, [step for step in passes if isinstance(step, ConvertAnnToSnn)])
    write_whole(path, export_nir(module))


def write_whole(path: Path, data: bytes) -> None:
    with replacing(path) as draft:
        draft.write_bytes(data)
