"""Collects samples, and prints their medians as Markdown beside the targets. Less is better in every row."""

import statistics
from collections import defaultdict
from dataclasses import dataclass

from contenders import CONTENDERS, PEERS, SETTLEHOOK, Contender


@dataclass(frozen=True)
class Measure:
    title: str
    # The target is either so many times less than the best of `rivals`, or a ceiling, or there is none.
    times_less: float | None = None
    at_most: float | None = None
    rivals: tuple[Contender, ...] = PEERS

    def verdict(self, ours: float, advantage: float) -> str:
        if self.times_less:
            return f"{self.times_less:g}x: {'met' if advantage >= self.times_less else '**missed**'}"
        if self.at_most:
            return f"{self.at_most:g} or less: {'met' if ours <= self.at_most else '**missed**'}"
        return ""


def figure(value: float) -> str:
    return f"{value:.3g}" if value < 100 else f"{value:.0f}"


class Report:
    def __init__(self) -> None:
        self._samples: defaultdict[tuple[Measure, int, Contender], list[float]] = defaultdict(list)

    def add(self, measure: Measure, size_kb: int, contender: Contender, sample: float) -> None:
        self._samples[measure, size_kb, contender].append(sample)

    def table(self, measures: list[Measure], sizes_kb: list[int]) -> str:
        head = ["", "KB", *(contender.name for contender in CONTENDERS), "Best peer / settlehook", "Target"]
        rows = [head, ["---", *["---:"] * (len(head) - 2), "---"]]
        for measure in measures:
            for size_kb in sizes_kb:
                medians = {each: statistics.median(self._samples[measure, size_kb, each]) for each in CONTENDERS}
                ours, best = medians[SETTLEHOOK], min(medians[rival] for rival in measure.rivals)
                title = measure.title if size_kb == sizes_kb[0] else ""
                comparison = [f"{best / ours:.2f}" if best and ours else "", measure.verdict(ours, best / (ours or 1))]
                rows.append([title, str(size_kb), *map(figure, medians.values()), *comparison])
        return "\n".join(f"| {' | '.join(row)} |" for row in rows)
