"""What a Mamba language model does with one token. Every value has a time axis of 1."""

import math
from collections.abc import Sequence
from itertools import accumulate, pairwise

import numpy as np
from xdsl.ir import Block, SSAValue
from xdsl.rewriter import InsertPoint
from xdsl.utils.exceptions import VerifyException

from ...dialects import nn, ssm
from ...dialects.scans import Scans
from ...support.diagnostics import NmcError, node_location, suggest
from .checkpoint import Checkpoint, Config2

_ACTIVATIONS = {name: name for name in ("silu", "gelu", "relu", "sigmoid", "tanh")} | {
    "swish": "silu"
}
_TANH_GELUS = ("gelu_new", "gelu_pytorch_tanh", "gelu_fast")


class Step(Scans):
    def __init__(self, checkpoint: Checkpoint) -> None:
        self.block = Block(arg_types=[nn.tensor(())])
        super().__init__(InsertPoint.at_end(self.block))
        self.checkpoint, self.config = checkpoint, checkpoint.config
        self.scope = ""
        self.next_states: list[SSAValue] = []

    def build(self) -> Block:
        try:
            logits = self._logits(self.reshape(self.block.args[0], (1,)))
        except VerifyException as error:
            raise NmcError(str(error), self.location) from None
        self.block.add_op(ssm.YieldOp([logits, *self.next_states]))
        return self.block

    def _logits(self, token: SSAValue) -> SSAValue:
        config = self.config
        self._enter("embeddings")
        table = self._weight("weight", config.vocab_size, config.hidden_size)
        x = self.gather(table, token)
        for layer in range(config.num_hidden_layers):
            normed = self._norm(f"layers.{layer}.norm", x)
            self._enter(f"layers.{layer}.mixer")
            y = self._mamba2(normed, config) if isinstance(config, Config2) else self._mamba(normed)
            x = self.add(x, self._project("out_proj", y, config.hidden_size, config.use_bias))
        x = self._norm("norm_f", x)
        self._enter("lm_head")
        # As in `transformers`, a stored head wins over the tie, where the two differ.
        if not config.tie_word_embeddings or "lm_head.weight" in self.checkpoint:
            table = self._weight("weight", config.vocab_size, config.hidden_size)
        return self.reshape(self.linear(x, table), (-1,))

    def _mamba(self, x: SSAValue) -> SSAValue:
        config = self.config
        channels, states = config.channels, config.state_size
        x, gate = self._split(
            self._project("in_proj", x, 2 * channels, config.use_bias), [channels] * 2
        )
        x, sizes = self._convolve(x), [config.rank, states, states]
        dt, b, c = self._split(self._project("x_proj", x, sum(sizes), False), sizes)
        dt = self.apply("softplus", self._project("dt_proj", dt, channels, True))
        return self._scan(x, dt, b, c, gate, (channels, states))

    def _mamba2(self, x: SSAValue, config: Config2) -> SSAValue:
        channels, heads, groups = config.channels, config.num_heads, config.n_groups
        width = groups * config.state_size
        sizes = [channels, channels + 2 * width, heads]
        gate, mixed, dt = self._split(
            self._project("in_proj", x, sum(sizes), config.use_bias), sizes
        )
        x, b, c = self._split(self._convolve(mixed), [channels, width, width])
        dt = self.apply("softplus", self.add(dt, self._weight("dt_bias", heads)))
        low, high = config.time_step_limit
        dt = self.clip(dt, low if low > 0 else None, None if high == math.inf else high)
        b, c = (self.reshape(value, (1, groups, -1)) for value in (b, c))
        y = self.reshape(self._scan(x, dt, b, c, gate, (heads,)), (1, groups, -1))
        y = self.reshape(self.rms_norm(y, eps=config.layer_norm_epsilon), (1, -1))
        return self.mul(y, self._weight("norm.weight", channels))

    def _scan(
        self,
        x: SSAValue,
        dt: SSAValue,
        b: SSAValue,
        c: SSAValue,
        gate: SSAValue,
        rates: Sequence[int],
    ) -> SSAValue:
        with np.errstate(over="ignore"):
            a = -np.exp(self.checkpoint.weight(f"{self.scope}.A_log", *rates))
        state = self._state(self.config.channels, self.config.state_size)
        y, final = self.selective_scan(x, dt, a, b, c, self._weight("D", rates[0]), state=state)
        self.next_states.append(final)
        return self.mul(y, self.apply("silu", gate))

    def _convolve(self, x: SSAValue) -> SSAValue:
        channels, taps = self.shape(x)[-1], self.config.conv_kernel
        kernel = self.checkpoint.weight(f"{self.scope}.conv1d.weight", channels, 1, taps)[:, 0]
        if taps == 1:
            x = self.mul(x, kernel[:, 0])
        else:
            x, final = self.causal_conv(x, kernel, self._state(taps - 1, channels))
            self.next_states.append(final)
        if self.config.use_conv_bias:
            x = self.add(x, self._weight("conv1d.bias", channels))
        if (name := self.config.hidden_act) in _TANH_GELUS:
            return self.gelu_tanh(x)
        if name not in _ACTIVATIONS:
            hint = suggest(name, [*_ACTIVATIONS, *_TANH_GELUS])
            raise NmcError(f"the hidden_act '{name}' is not imported", self.location, hint=hint)
        return self.apply(_ACTIVATIONS[name], x)

    def _norm(self, scope: str, x: SSAValue) -> SSAValue:
        self._enter(scope)
        weight = self._weight("weight", self.config.hidden_size)
        return self.rms_norm(x, weight, self.config.layer_norm_epsilon)

    def _project(self, name: str, x: SSAValue, outputs: int, biased: bool) -> SSAValue:
        weight = self._weight(f"{name}.weight", outputs, self.shape(x)[-1])
        return self.linear(x, weight, self._weight(f"{name}.bias", outputs) if biased else None)

    def _split(self, x: SSAValue, sizes: Sequence[int]) -> list[SSAValue]:
        return [self.slice(x, -1, *ends) for ends in pairwise(accumulate(sizes, initial=0))]

    def _state(self, *shape: int) -> SSAValue:
        return self.block.insert_arg(nn.tensor(shape), len(self.block.args))

    def _enter(self, scope: str) -> None:
        self.scope, self.location = scope, node_location(str(self.checkpoint.folder), scope)

    def _weight(self, name: str, *shape: int) -> SSAValue:
        return self.value(self.checkpoint.weight(f"{self.scope}.{name}", *shape))
