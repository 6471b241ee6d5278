"""Run model.mlir on XLA, through jaxlib: python run.py X.npy Y.npy

It takes JAX's default device, which JAX_PLATFORMS can choose.
"""

import sys

sys.dont_write_bytecode = True
try:
    import export_driver
    import jax
    import jax.extend.backend
    import jaxlib.xla_client
    import numpy as np
except ModuleNotFoundError as missing:
    sys.exit(f"error: {missing}; run: pip install jax==0.10.2 jaxlib==0.10.2")


def load(model: str, signature: dict):
    backend = jax.extend.backend.get_backend()
    options = jaxlib.xla_client.CompileOptions()
    try:
        program = backend.compile_and_load(model, backend.devices()[:1], options)
    except Exception as error:  # jaxlib's own classes change between releases
        raise export_driver.RunError(f"XLA refuses model.mlir: {str(error)[:1000]}") from None

    def call(arrays: list) -> list:
        try:
            return [np.asarray(y) for y in program.execute([jax.device_put(x) for x in arrays])]
        except jax.errors.JaxRuntimeError as error:
            raise export_driver.RunError(f"XLA cannot run model.mlir: {error}") from None

    return call


if __name__ == "__main__":
    export_driver.main(load)
