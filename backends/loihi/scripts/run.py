"""Run this network in Lava's bit-accurate Loihi simulator: python run.py X.npy Y.npy

Needs Python 3.10 and lava-nc 0.10; --netx also needs lava-dl 0.6 and h5py.
"""

import argparse
import contextlib
import json
import os
import signal
import sys
import threading
import time
import traceback
from pathlib import Path

INSTALL = (
    "under Python 3.10, run: pip install lava-nc==0.10.0 h5py"
    " && pip install --no-deps lava-dl==0.6.0"
)


def fail(message: str) -> None:
    print(f"error: {message}", file=sys.stderr, flush=True)
    # An ordinary exit would wait for Lava's processes, which may be stuck.
    os._exit(1)


def end_with_parent() -> None:
    """In each of Lava's processes, which would otherwise outlive a parent that is killed."""

    def watch(parent: int) -> None:
        while os.getppid() == parent:
            time.sleep(1)
        os._exit(1)

    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    threading.Thread(target=watch, args=(os.getppid(),), daemon=True).start()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "input", type=Path, nargs="?", help="[batch, time, *shape] as .npy, or .npz by name"
    )
    parser.add_argument("output", type=Path, help=".npy, or .npz for several results")
    parser.add_argument("--steps", type=int, help="in place of the input, if the model has none")
    parser.add_argument("--netx", action="store_true", help="run network.net through netx")
    parser.add_argument("--hardware", action="store_true", help="run on a Loihi 2 (untried)")
    parser.add_argument("--weights", type=Path, help="write the learned weights, .npy or .npz")
    parser.add_argument("--timing", action="store_true", help="print the seconds taken, as JSON")
    args = parser.parse_intermixed_args()
    sys.dont_write_bytecode = True
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(after_in_child=end_with_parent)
    try:
        import lava_ports
        import lava_run
        import stage_files
    except ModuleNotFoundError as error:
        fail(f"{error}; {INSTALL}")

    folder, timing = Path(__file__).resolve().parent, lava_run.Timing()
    try:
        with stage_files.input_or_steps(args.input, args.steps) as source:
            stage_files.check_outputs(source, *filter(None, (args.output, args.weights)))
            network = lava_ports.load_network(folder)
            inputs = stage_files.load(source)
        stage_files.check_destination(args.output, len(lava_run.results_of(network, args.netx)))
        if args.weights:
            if not (learners := lava_run.learners_of(network)):
                fail("no connection of this network learns")
            stage_files.check_destination(args.weights, len(learners))
        weights = {}
        with contextlib.redirect_stdout(sys.stderr):
            outputs = lava_run.run(
                folder,
                inputs,
                netx=args.netx,
                hardware=args.hardware,
                timing=timing,
                weights=weights,
            )
        if args.weights:
            stage_files.save(args.weights, weights)
        stage_files.save(args.output, outputs)
    except ModuleNotFoundError as error:
        fail(f"{error}; {INSTALL}")
    except (stage_files.RunError, OSError) as error:
        fail(str(error))
    except KeyboardInterrupt:
        fail("interrupted")
    except Exception:
        fail(f"Lava failed:\n{traceback.format_exc()}")
    if args.timing:
        print(json.dumps(vars(timing)))


if __name__ == "__main__":
    main()
