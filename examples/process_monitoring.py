"""Watch a process, catch a drifting sensor, and name it.

Two hidden disturbances, the feed rate and the room temperature, move all the sensors of a
simulated reactor together. One sensor then drifts away from the others, though each reading on
its own still looks ordinary. Pass a file name to save the plots, which need jaxpls[plot].
"""

import sys

import numpy as np

import jaxpls

RESPONSES = {  # To the feed rate and to the room temperature.
    "inlet temperature": (0.2, 1.0),
    "wall temperature": (0.6, 0.8),
    "outlet temperature": (0.8, 0.6),
    "coolant flow": (0.7, 0.7),
    "feed flow": (1.0, 0.0),
    "pressure": (0.9, 0.3),
    "stirrer power": (0.8, -0.5),
    "level": (-0.7, 0.2),
}
sensors = list(RESPONSES)
rng = np.random.default_rng(0)


def operate(hours):
    """Sensor readings, and the purity that the laboratory measures later."""
    disturbances = rng.normal(size=(hours, 2))
    readings = disturbances @ np.transpose(list(RESPONSES.values()))
    purity = 95 + disturbances @ [-0.8, 0.5] + 0.2 * rng.normal(size=hours)
    return readings + 0.15 * rng.normal(size=readings.shape), purity


monitor = jaxpls.calibrate(*operate(300), n_components=2, confidence=0.99)
print(monitor, end="\n\n")

readings, purity = operate(48)
readings[36:, sensors.index("pressure")] += np.linspace(0.1, 1.5, 12)
check = monitor.check(readings)
print(check, end="\n\n")

blame = monitor.model.spe_contributions(readings[check.spe_flagged]).sum(axis=0)
culprit = sensors[blame.argmax()]
print(f"The {culprit} sensor accounts for {blame.max() / blame.sum():.0%} of the flagged SPE.")

lower, upper = monitor.predict_interval(readings[0])
print(f"Purity in hour 0: predicted {lower:.2f} to {upper:.2f}, measured {purity[0]:.2f}.")
two_sensors = np.where(np.arange(len(sensors)) < 2, readings[0], np.nan)
lower, upper = monitor.predict_interval(two_sensors, missing="skip")
print(f"Had all but two sensors been dead: {lower:.2f} to {upper:.2f}.")

if len(sys.argv) > 1:
    from matplotlib import pyplot

    from jaxpls import plot

    figure, (left, right) = pyplot.subplots(1, 2, figsize=(10, 4), layout="constrained")
    plot.t2_vs_spe(monitor, readings, ax=left)
    plot.contributions(monitor, readings[-1], ax=right)
    right.set_xticks(range(len(sensors)), sensors, rotation=45, ha="right")
    figure.savefig(sys.argv[1])
