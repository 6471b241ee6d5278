"""Run model.wasm in wasmtime: python run.py X.npy Y.npy"""

import sys

sys.dont_write_bytecode = True
try:
    import interface_driver
    import wasmtime  # noqa: F401
    from stage_files import read_unchanged
    from wasm_host import Host, Stopped
except ModuleNotFoundError as missing:
    sys.exit(f"error: {missing}; run: pip install numpy wasmtime")

if __name__ == "__main__":
    interface_driver.main(lambda at, _: Host(read_unchanged(at / "model.wasm")), Stopped)
