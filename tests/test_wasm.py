"""WebAssembly modules in wasmtime, Node and a browser, against `cpu`."""

import functools
import http.server
import json
import os
import re
import subprocess
import sys
import threading

import numpy as np
import pytest

import nmc
from support import tool
from support.portable import KINDS, assert_agrees, by_name, portable

SCRIPT = """
import { load } from "./out/model.mjs";
const model = await load(), given = INPUTS;
model.step(given);
model.reset();
const y = model.step(given);
const flat = (model.outputs.length > 1 ? Object.values(y) : [y]).map((a) => Array.from(a, Number));
"""


@pytest.fixture(scope="module", params=KINDS)
def built(request, tmp_path_factory):
    (model, x), folder = portable(request.param), tmp_path_factory.mktemp("wasm")
    nmc.compile(model, "wasm").save(folder / "out")
    return model, by_name(model, x), folder


def script(x):
    return SCRIPT.replace("INPUTS", json.dumps({name: a.ravel().tolist() for name, a in x.items()}))


def test_nmc_and_the_script_run_it_in_wasmtime(built):
    model, x, folder = built
    y = nmc.load(folder / "out").run(x)
    assert_agrees(list(y.values()) if isinstance(y, dict) else [y], model, x)
    np.savez(folder / "x.npz", **x)
    subprocess.run([sys.executable, "out/run.py", "x.npz", "y.npz"], cwd=folder, check=True)
    for ours, theirs in zip(
        np.load(folder / "y.npz").values(), y.values() if isinstance(y, dict) else [y], strict=True
    ):
        np.testing.assert_array_equal(ours, theirs, strict=True)


@pytest.mark.oracle
def test_node(built):
    model, x, folder = built
    (folder / "main.mjs").write_text(script(x) + "console.log(JSON.stringify(flat));")
    assert_agrees(
        json.loads(subprocess.check_output([tool("node"), folder / "main.mjs"])), model, x
    )


@pytest.mark.slow
def test_a_browser(tmp_path):
    (model, x), browser = portable("spiking"), tool("chromium")
    nmc.compile(model, "wasm").save(tmp_path / "out")
    report = "await fetch('done', {method: 'POST', body: JSON.stringify(flat)});"
    (tmp_path / "index.html").write_text(
        f'<script type="module">{script(by_name(model, x))}{report}</script>'
    )
    posted, done = [], threading.Event()

    class Handler(http.server.SimpleHTTPRequestHandler):
        def do_POST(self):
            posted.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            done.set()

    with http.server.ThreadingHTTPServer(
        ("127.0.0.1", 0), functools.partial(Handler, directory=tmp_path)
    ) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        flags = [
            "--headless",
            "--disable-gpu",
            "--disable-quic",
            "--no-first-run",
            "--disable-sync",
        ]
        flags += ["--disable-background-networking", "--disable-component-update"]
        flags += [f"--user-data-dir={tmp_path / 'profile'}", "--remote-debugging-port=0"]
        flags += ["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0)
        with subprocess.Popen([browser, *flags, f"http://127.0.0.1:{server.server_port}/"]) as page:
            done.wait(120)
            page.terminate()
        server.shutdown()
    assert_agrees(posted[0], model, x)


def test_the_module_is_whole_and_uses_simd(tmp_path):
    import wasmtime

    model, x = portable("spiking")
    nmc.compile(model, "wasm").save(tmp_path / "out")
    code = (tmp_path / "out" / "model.wasm").read_bytes()
    module = wasmtime.Module(wasmtime.Engine(), code)
    assert not module.imports
    assert {"init", "step", "reset", "memory"} <= {export.name for export in module.exports}
    scalar = wasmtime.Config()
    scalar.wasm_relaxed_simd = scalar.wasm_simd = False
    with pytest.raises(wasmtime.WasmtimeError, match=re.compile("simd", re.I)):
        wasmtime.Module.validate(wasmtime.Engine(scalar), code)

    stream, batch = nmc.load(tmp_path / "out").stream(), np.stack([x, x[::-1]]).astype(np.uint8)
    parts = [stream.feed(part) for part in np.split(batch, [1, 7], axis=1)]
    assert_agrees([np.concatenate(parts, axis=1)], model, batch)
    (tmp_path / "out" / "model.wasm").write_bytes(code[:-1] + b"\1")
    with pytest.raises(nmc.NmcError, match="has changed"):
        nmc.load(tmp_path / "out")
