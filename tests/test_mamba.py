"""Mamba checkpoints against `transformers`."""

import json

import numpy as np
import pytest

import nmc
from support import peer

IDS = np.random.default_rng(0).integers(40, size=(2, 37))
SMALL = {"vocab_size": 40, "hidden_size": 24, "state_size": 8, "num_hidden_layers": 2}
HEADS = {"num_heads": 6, "head_dim": 8, "chunk_size": 8}
SWITCHES = {"use_bias": True, "use_conv_bias": False, "layer_norm_epsilon": 0.01}
CONFIGS = {
    "mamba": ("Mamba", {}),
    "mamba-switched": (
        "Mamba",
        {
            **SWITCHES,
            "tie_word_embeddings": False,
            "hidden_act": "gelu",
            "expand": 3,
            "time_step_rank": 5,
            "conv_kernel": 1,
        },
    ),
    "mamba2": ("Mamba2", {**HEADS, "n_groups": 1}),
    "mamba2-switched": (
        "Mamba2",
        {
            **HEADS,
            **SWITCHES,
            "n_groups": 3,
            "tie_word_embeddings": True,
            "time_step_limit": (0.3, 0.9),
            "conv_kernel": 3,
        },
    ),
}


def save(name, folder, dtype="float32", **options):
    """Write a checkpoint whose state matters, and give the logits of what was written."""
    torch, transformers = peer("torch"), peer("transformers")
    family, settings = CONFIGS[name]
    torch.manual_seed(0)
    config = getattr(transformers, f"{family}Config")(**SMALL, **settings)
    model = getattr(transformers, f"{family}ForCausalLM")(config).eval()
    with torch.no_grad():
        for key, weight in model.named_parameters():
            weight.normal_(-1.5 if "A_log" in key else 1 if "norm" in key else 0, 0.3)
        model.to(getattr(torch, dtype)).save_pretrained(folder, **options)
        return model.float()(torch.tensor(IDS), use_cache=False).logits.numpy()


def with_scans_that_forget(folder):
    """The same model, but for a decay that erases the state of each scan at every step."""
    files = peer("safetensors.numpy")
    weights = files.load_file(path := folder / "model.safetensors")
    files.save_file({k: v * 0 + 20 if "A_log" in k else v for k, v in weights.items()}, path)
    return nmc.load(folder)


@pytest.mark.slow
@pytest.mark.parametrize("engine", ["reference", "native"])
@pytest.mark.parametrize("name", CONFIGS)
def test_logits_match_transformers_whole_and_streamed(name, engine, tmp_path):
    expected = save(name, tmp_path)
    model = nmc.load(tmp_path)
    whole = model.run(IDS, engine=engine)
    np.testing.assert_allclose(whole, expected, rtol=0, atol=1e-4)
    stream = model.stream(engine=engine)
    tokens = [stream.feed(IDS[:, t : t + 1]) for t in range(IDS.shape[1])]
    np.testing.assert_allclose(np.concatenate(tokens, 1), whole, rtol=0, atol=2e-5)
    assert str(model).count("ssm.selective_scan") == SMALL["num_hidden_layers"]
    assert (
        np.abs(with_scans_that_forget(tmp_path).run(IDS, engine="reference") - expected).max() > 0.1
    )


@pytest.mark.oracle
def test_sharded_bfloat16_weights_compile_and_save(tmp_path):
    expected = save("mamba2", tmp_path / "hf", "bfloat16", max_shard_size="8KB")
    assert len(list((tmp_path / "hf").glob("*.safetensors"))) > 1
    nmc.compile(nmc.load(tmp_path / "hf"), "cpu").save(tmp_path / "out")
    np.testing.assert_allclose(nmc.load(tmp_path / "out").run(IDS), expected, rtol=0, atol=1e-4)


@pytest.mark.oracle
def test_a_token_outside_the_vocabulary_is_refused(tmp_path):
    save("mamba", tmp_path)
    with pytest.raises(nmc.NmcError, match="40"):
        nmc.load(tmp_path).run(IDS * 0 + 40)


@pytest.mark.oracle
@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"model_type": "falcon_mamba"}, "found 'falcon_mamba'"),
        ({"state_size": 4}, "x_proj.weight' the shape"),
        ({"state_size": "many"}, "state_size: input should be"),
        ({"num_hidden_layers": 3}, "'layers.2.norm.weight', which is missing"),
        ({"num_hidden_layers": 1}, "no use for the weight 'layers.1"),
        ({"use_conv_bias": False}, "no use for the weight 'layers.0.mixer.conv1d.bias'"),
        ({"hidden_act": "sillu"}, "did you mean 'silu'"),
    ],
)
def test_a_config_that_does_not_fit_is_refused(change, message, tmp_path):
    save("mamba", tmp_path)
    path = tmp_path / "config.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | change))
    with pytest.raises(nmc.NmcError, match=message):
        nmc.load(tmp_path)


def test_weights_come_from_safetensors_in_the_folder(tmp_path):
    (tmp_path / "config.json").write_text('{"model_type": "mamba"}')
    (tmp_path / "pytorch_model.bin").touch()
    with pytest.raises(nmc.NmcError, match="only a pickle"):
        nmc.load(tmp_path)
    (tmp_path / "model.safetensors.index.json").write_text(
        '{"weight_map": {"a": "../a.safetensors"}}'
    )
    with pytest.raises(nmc.NmcError, match="same folder"):
        nmc.load(tmp_path)
