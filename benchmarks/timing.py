"""Times the models' benchmarks, on any device."""

import argparse
import time
from collections.abc import Callable, Mapping
from typing import Any

import torch

from tellmore.cli.running import keep_freed_memory


def add_hardware_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--threads", type=int, default=1)


class Clock:
    """Measures CPU time for one thread of a CPU, since other programs disturb that less, and otherwise wall time."""

    def __init__(self, device: str, threads: int) -> None:
        torch.set_num_threads(threads)
        keep_freed_memory()  # as the commands do, and for every contender
        self.device, self.threads = torch.device(device), threads

    def __str__(self) -> str:
        if self.device.type == "cuda":
            return f"{torch.cuda.get_device_name(self.device)}, torch {torch.__version__}"
        features = torch.backends.cpu.get_cpu_capability()
        return f"{self.device}, {features}, threads: {self.threads}, torch {torch.__version__}"

    def timed(self, work: Callable[[], Any]) -> tuple[float, Any]:
        start = self._now()
        result = work()
        return self._now() - start, result

    def race(self, works: Mapping[str, Callable[[], Any]], rounds: int) -> tuple[dict[str, float], dict[str, Any]]:
        """Runs the functions in turn for several rounds. Returns each one's best time and its last result."""
        turns = [{name: self.timed(work) for name, work in works.items()} for _ in range(rounds)]
        best = {name: min(turn[name][0] for turn in turns) for name in works}
        return best, {name: result for name, (_, result) in turns[-1].items()}

    def _now(self) -> float:
        if self.device.type != "cpu":
            torch.accelerator.synchronize(self.device)
        return time.process_time() if self.device.type == "cpu" and self.threads == 1 else time.perf_counter()
