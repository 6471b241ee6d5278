"""Comparing spikes, as [batch, time, ...] or [time, neuron], that rounding has moved."""

import numpy as np


def count_error(found, expected):
    """The difference in each neuron's spikes, as a share of all."""
    return np.abs(found.sum(axis=1) - expected.sum(axis=1)).sum() / expected.sum()


def active_count_error(found, expected):
    """The same, where a silent network would agree too easily."""
    assert expected.mean() > 0.02
    return count_error(found, expected)


def drift(found, expected, time_axis=None):
    """How far each neuron ever runs ahead or behind, beyond one spike, as a share of all spikes.

    A spike that comes a little late costs nothing, but one from another neuron or phase does.
    """
    assert found.shape == expected.shape
    time_axis = int(found.ndim > 2) if time_axis is None else time_axis
    lead = np.cumsum(np.nan_to_num(found - expected.astype(float)), time_axis)
    return np.maximum(np.abs(lead).max(time_axis) - 1, 0).sum() / expected.sum()


def assert_spikes_near(found, expected, share, *, spare=0, time_axis=None):
    """In total, to within `spare` spikes if that is more, and by neuron and step."""
    assert abs(np.nansum(found) - expected.sum()) <= max(share * expected.sum(), spare)
    assert drift(found, expected, time_axis) <= share
