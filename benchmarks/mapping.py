"""Maps realistic networks, and prints cores against the bound and traffic against -O0."""

import logging
import sys
import time
from pathlib import Path

import nmc

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests"))
from support import DATA
from support import architectures as nets

NETWORKS = {
    "N-MNIST CNN": (lambda: DATA / "cnn" / "cnn_sinabs.nir", 1, True),
    "NeuroBench speech": (nets.neurobench_gsc, nets.DT, True),
    "NeuroBench gesture": (nets.neurobench_dvs, nets.DT, True),
    "MobileNet": (nets.mobilenet, nets.DT, False),
    "Shuffled clusters": (nets.clustered, nets.DT, False),
}


def main():
    logging.getLogger("nmc").setLevel(logging.ERROR)
    print(
        "| Network | Target | Bound | Cores | Cores at -O0 | Packets against -O0 | Hops "
        "against -O0 | Seconds |"
    )
    print("|---|---|--:|--:|--:|--:|--:|--:|")
    for name, (make, dt, needs_data) in NETWORKS.items():
        if needs_data and not DATA.exists():
            print(f"| {name} | skipped: set NMC_DATA |")
            continue
        model = nmc.load(make(), exporter="nir", dt=dt)
        for target in ("loihi1", "loihi2"):
            start = time.process_time()
            best = nmc.compile(model, target).manifest["resources"]
            seconds = time.process_time() - start
            try:
                plain = nmc.compile(model, target, opt_level=0).manifest["resources"]
                keys = ("packets_per_step", "hops_per_step")
                ratios = [
                    f"{best[key] / plain[key]:.2g}" if plain[key] else f"{best[key]:g} and 0"
                    for key in keys
                ]
                against = f"{plain['cores']:,} | {' | '.join(ratios)}"
            except nmc.NmcError as error:
                against = f"{error.code} | |"
            print(
                f"| {name} | {target} | {best['cores_lower_bound']} | {best['cores']} | "
                f"{against} | {seconds:.1f} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
