"""Prints events.csv: simulated masses from a Gaussian peak on a flat background, in six histogram bins.

The two columns of scores are the derivatives of the log density by the peak's fraction and position.
"""

import numpy as np

EVENTS, LOW, HIGH = 400, 110.0, 140.0
FRACTION, POSITION, WIDTH = 0.3, 125.0, 2.0
EDGES = [110, 120, 123, 125, 127, 130, 140]

generator = np.random.default_rng(1)
in_peak = generator.random(EVENTS) < FRACTION
mass = np.where(in_peak, generator.normal(POSITION, WIDTH, EVENTS), generator.uniform(LOW, HIGH, EVENTS))

pull = (mass - POSITION) / WIDTH
peak = np.exp(-(pull**2) / 2) / (WIDTH * np.sqrt(2 * np.pi))
flat = 1 / (HIGH - LOW)
density = FRACTION * peak + (1 - FRACTION) * flat
by_fraction = (peak - flat) / density
by_position = FRACTION * peak * pull / WIDTH / density

print("bin,fraction,position")
for upper, first, second in zip(np.digitize(mass, EDGES), by_fraction, by_position, strict=True):
    print(f"{EDGES[upper - 1]}-{EDGES[upper]},{first:z.5f},{second:z.5f}")
