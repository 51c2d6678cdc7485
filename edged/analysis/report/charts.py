"""Plots an alert's model and its score on a labelled history."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm
from matplotlib.ticker import (
    FixedLocator,
    FuncFormatter,
    MaxNLocator,
    NullLocator,
    PercentFormatter,
)

from edged.analysis.check.results import AlertCheckResult
from edged.analysis.report.curves import Curve
from edged.analysis.report.plot_style import (
    COLORS,
    MUTED_COLOR,
    TEXT_COLOR,
    THRESHOLD_COLOR,
    configure_log_axis,
    configure_posterior_axis,
    create_chart,
    format_percent,
)
from edged.analysis.scoring.metrics import CalibrationBin, OperatingPoint
from edged.config.values import DAY, HOUR, MINUTE

RELIABILITIES = np.linspace(0.01, 1, 50)
THRESHOLDS = (1e-6, 0.001, 0.05, 0.5, 0.95, 0.999)


def plot_against_prior(curves: Sequence[Curve], threshold: float) -> Axes:
    axes = create_chart("prior, in one window", "posterior")
    axes.set_xscale("log")
    start = configure_log_axis(
        axes.xaxis, min(curve.prior for curve in curves) / 10, max_tick_count=5
    )
    axes.set_xlim(start, 1)
    priors = np.geomspace(start, 1, 80)
    for curve, color in zip(curves, COLORS, strict=False):
        axes.plot(priors, curve.compute_posterior(priors, curve.reliability), color=color)
        axes.plot(curve.prior, curve.scenario.posterior, "o", color=color)
    configure_posterior_axis(axes, _get_min_posterior(curves) / 10, threshold)
    return axes


def plot_against_reliability(curves: Sequence[Curve], threshold: float) -> Axes:
    axes = create_chart("reliability", "posterior")
    for curve, color in zip(curves, COLORS, strict=False):
        axes.plot(RELIABILITIES, curve.compute_posterior(curve.prior, RELIABILITIES), color=color)
        axes.plot(curve.reliability, curve.scenario.posterior, "o", color=color)
    axes.set_xlim(0, 1.02)
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    configure_posterior_axis(axes, _get_min_posterior(curves) / 10, threshold)
    return axes


def plot_heat_map(curve: Curve, threshold: float) -> Axes:
    axes = create_chart("reliability", "prior, in one window", right=0.78)
    axes.grid(False)
    axes.set_yscale("log")
    start = configure_log_axis(axes.yaxis, curve.prior / 100)
    end = min(1.0, start * 1e6)
    priors = np.geomspace(start, end, 60)
    grid = curve.compute_posterior(priors[:, None], RELIABILITIES)
    colorbar_axes = axes.figure.add_axes((0.8, 0.17, 0.03, 0.79))
    min_value = configure_log_axis(colorbar_axes.yaxis, min(float(grid[0, -1]), threshold / 10))
    levels = np.geomspace(min_value, 1, 21)
    bands = axes.contourf(RELIABILITIES, priors, grid.clip(min_value), levels, norm=LogNorm())
    axes.figure.colorbar(bands, colorbar_axes)
    configure_log_axis(colorbar_axes.yaxis, min_value * 1.01)  # colorbar() replaced the ticks
    if grid.min() < threshold < grid.max():
        axes.contour(
            RELIABILITIES, priors, grid, [threshold], colors=THRESHOLD_COLOR, linestyles="--"
        )
    axes.plot(curve.reliability, curve.prior, "o", color="white", markeredgecolor=TEXT_COLOR)
    axes.set(xlim=(0.01, 1), ylim=(start, end), xticks=[0.25, 0.5, 0.75, 1])
    axes.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    return axes


def plot_against_time(curves: Sequence[Curve], alert: AlertCheckResult) -> Axes:
    duration = curves[0].times[-1]
    units = {"days": DAY, "hours": HOUR, "minutes": MINUTE, "seconds": 1.0}
    name, unit = next(pair for pair in units.items() if duration >= 5 * pair[1])
    axes = create_chart(f"{name} sounding", "posterior")
    for curve, color in zip(curves, COLORS, strict=False):
        axes.plot(curve.times / unit, curve.posteriors, color=color)
        if (delay := curve.scenario.after) is not None:
            height = np.interp(delay, curve.times, curve.posteriors)
            axes.plot(delay / unit, height, "^", color=color, markersize=7)
    if alert.sounding_backstop is not None:
        axes.axvline(alert.sounding_backstop / unit, color=MUTED_COLOR, linestyle=":")
    axes.set_xlim(-0.02 * duration / unit, duration / unit)
    axes.xaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 3, 6, 10]))
    min_value = min(float(curve.posteriors.min()) for curve in curves)
    configure_posterior_axis(
        axes, max(min_value, _get_min_posterior(curves) / 1000), alert.threshold
    )
    return axes


def _get_min_posterior(curves: Sequence[Curve]) -> float:
    return min(curve.scenario.posterior for curve in curves)


def plot_trade_off(
    points: Sequence[OperatingPoint], current_point: OperatingPoint, episode_count: int
) -> Axes:
    axes = create_chart("false alerts a day", "events caught")
    sorted_points = sorted([*points, current_point], key=lambda point: point.threshold)
    axes.plot(
        [point.false_alerts_a_day for point in sorted_points],
        [point.caught / episode_count for point in sorted_points],
        ".-",
        color=COLORS[0],
    )
    axes.plot(
        current_point.false_alerts_a_day,
        current_point.caught / episode_count,
        "o",
        color=THRESHOLD_COLOR,
    )
    # The axis is linear below the smallest non-zero rate, so that a rate of 0 can be plotted.
    min_rate = min(
        [point.false_alerts_a_day for point in sorted_points if point.false_alerts], default=1.0
    )
    linear_limit = 10 ** np.ceil(np.log10(min_rate))
    axes.set_xscale("symlog", linthresh=linear_limit, linscale=0.5)
    axes.set_xlim(-0.1 * linear_limit, 1.3 * max(linear_limit, sorted_points[0].false_alerts_a_day))
    axes.xaxis.set_major_formatter(FuncFormatter(lambda rate, _: f"{rate:g}"))
    axes.set_ylim(-0.03, 1.03)
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    return axes


def plot_time_to_detect(points: Sequence[OperatingPoint], current_point: OperatingPoint) -> Axes:
    axes = create_chart("threshold", "median seconds to detect", right=0.93)
    sorted_points = sorted(
        (point.threshold, point.time_to_detect)
        for point in (*points, current_point)
        if point.time_to_detect is not None and THRESHOLDS[0] <= point.threshold <= THRESHOLDS[-1]
    )
    min_value = min(
        [current_point.threshold, THRESHOLDS[2], *(threshold for threshold, _ in sorted_points)]
    )
    axes.set_xlim(max(min_value, THRESHOLDS[0]) / 1.5, 1 - (1 - THRESHOLDS[-1]) / 1.5)
    axes.set_xscale("logit")
    axes.xaxis.set_major_locator(FixedLocator(THRESHOLDS))
    axes.xaxis.set_minor_locator(NullLocator())
    axes.xaxis.set_major_formatter(FuncFormatter(format_percent))
    axes.plot(*np.reshape(sorted_points, (-1, 2)).T, ".-", color=COLORS[0])
    axes.axvline(current_point.threshold, color=THRESHOLD_COLOR, linestyle="--", linewidth=1)
    return axes


def plot_calibration(bins: Sequence[CalibrationBin]) -> Axes:
    axes = create_chart("posterior", "share of that time real")
    axes.plot([0, 1], [0, 1], color=MUTED_COLOR, linestyle=":")
    axes.plot(
        [bucket.predicted for bucket in bins],
        [bucket.observed for bucket in bins],
        "o-",
        color=COLORS[0],
    )
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(PercentFormatter(1))
    return axes
