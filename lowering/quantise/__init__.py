"""Rounding a model to a target's numbers.

What every target uses:

- `formats`: the numbers that a target has, and fitting a format to a range of values.
- `calibration`: running the user's sample inputs through the float model.
- `quantiser`: choosing a scale and rounding weights at it. A target subclasses `Quantiser` to add
  its own constraint.
- `rounding` and `codebooks`: rounding to integers, and to sums of a few shared values.
- `judging`: measuring what a rounding changed, and reporting or refusing it.

The shared passes are in `passes` (with `layers`, `kinds`, `fitting` and `search`), `regions`,
`tensors`, `real_inputs`, `input_range` and `slice_weights`.
"""
