"""How often a wrong reading gets through, and how often a right one is stopped."""

from collections import Counter

import numpy as np

from tests import scenes

from .harness import print_table


def readings(bench):
    """Random true scenes in every format, under every wrong reading and under the right one."""
    random, table = np.random.default_rng(0), []
    folder, out = bench.work / "source", bench.work / "out"
    for boxes in (1, 10, 100):
        counts = Counter()
        for format in scenes.USUAL:
            wrong, usual = scenes.wrong_readings(format), scenes.usual_reading(format)
            for reading in wrong * bench.rounds + [usual] * 10 * bench.rounds:
                truth = scenes.random_scenes(random, boxes)
                scenes.write_scenes(folder, format, truth, reading)
                differences = sum(reading[name] != usual[name] for name in usual)
                group = "lines" if (differences, format) == (0, "lines") else min(differences, 2)
                counts[group, scenes.verdict(folder, out, truth)] += 1

        def share(group, *verdicts, counts=counts):
            total = sum(count for key, count in counts.items() if key[0] == group)
            return f"{sum(counts[group, v] for v in verdicts) / total:.1%} of {total}"

        caught = [share(group, "stopped", "true") for group in (1, 2)]
        table.append([boxes, *caught, share("lines", "stopped"), share(0, "stopped")])
    header = ["boxes", "one thing wrong: stopped or true", "several: stopped or true"]
    print_table("Readings", [*header, "false stops, line files", "false stops, others"], table)
