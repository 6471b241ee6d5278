"""What `nmc compile` and `nmc estimate` print."""

from collections.abc import Mapping
from typing import Any

from ..backends.registry import get_backend
from ..support.formatting import counted, in_units, table


def compiled(manifest: Mapping[str, Any]) -> str:
    used = manifest["resources"]
    line = f"{manifest['graph']} for {manifest['target']}: "
    usage, stages = get_backend(manifest["backend"]).usage(manifest), manifest.get("stages", ())
    if used["neurons"] or used["synapses"] or "poisson_sources" in used:
        sources = [
            counted(n, "Poisson source") for n in filter(None, [used.get("poisson_sources")])
        ]
        neurons, synapses = counted(used["neurons"], "neuron"), counted(used["synapses"], "synapse")
        line += ", ".join([neurons, *sources, synapses])
    elif usage and usage.work:
        line += usage.work
    else:
        line += counted(used.get("ops", 0), "op")
        line += f", {counted(used['constants'], 'constant value')}" if used.get("constants") else ""
    if used["cores"]:
        line += f" on {counted(used['cores'], 'core')} of {counted(used['chips'], 'chip')}"
    if usage and usage.space:
        line += f" in {usage.space}"
    if manifest["latency_steps"]:
        line += f", latency {counted(manifest['latency_steps'], 'step')}"
    changes = (
        f"  {entry['kind']}: {entry['subject']}: {entry['text']}"
        for entry in manifest["approximations"]
    )
    lines = [line]
    if usage and usage.work and len(stages) > 1:
        lines.append(f"  stages: {', '.join(stage['place'] for stage in stages)}")
    if usage and usage.work and used["neurons"]:
        lines.append(f"  {usage.device}: {usage.work}")
    return "\n".join([*lines, *changes])


def estimated(result: Mapping[str, Any], details: str) -> str:
    if not result["fits"]:
        return f"does not fit {result['target']} (by {result['method']}): {result['reason']}"
    line = f"fits {result['target']} (by {result['method']})"
    if result["cores"]:
        line += f": {counted(result['cores'], 'core')} on {counted(result['chips'], 'chip')}"
    lines = [f"{line}; {result['reason']}"]
    rows = [
        (f"  {row['name']}", f"{row['neurons']:,}", f"{row['cores']:.2f}", row["binds"] or "(host)")
        for row in result["layers"]
    ]
    if result["cores"]:
        lines.append(table([("  layer", "neurons", "cores", "binds"), *rows]))
    lines += details.splitlines()
    lines += _inference(result["cost"]) if result["cost"] else ()
    return "\n".join([*lines, *neurobench(result["neurobench"])])


def neurobench(metrics: Mapping[str, Any] | None) -> list[str]:
    if metrics is None:
        return []
    rows = [
        ("footprint", f"{metrics['footprint_bytes']:,} bytes"),
        ("connection sparsity", f"{metrics['connection_sparsity']:.4f}"),
    ]
    if metrics["dense_operations"] is not None:
        rows += [
            ("activation sparsity", f"{metrics['activation_sparsity']:.4f}"),
            ("dense operations", f"{metrics['dense_operations']:,.0f}"),
            ("effective MACs", f"{metrics['effective_macs']:,.0f}"),
            ("effective ACs", f"{metrics['effective_acs']:,.0f}"),
        ]
    return ["NeuroBench's metrics of the model:", table([(f"  {k}", v) for k, v in rows])]


def _inference(cost: Mapping[str, Any]) -> list[str]:
    rows = [
        (f"  {event}", f"{count:,.0f}", in_units(cost["energy_by_event_j"][event], "J"))
        for event, count in cost["events"].items()
    ]
    return [
        f"an inference takes {in_units(cost['energy_j'], 'J')} and "
        f"{in_units(cost['latency_s'], 's')} on the chips, in {counted(cost['ticks'], 'tick')} "
        f"(mean of {counted(cost['samples'], 'sample')})",
        table([("  event", "count", "energy"), *rows]),
    ]
