"""How close a run comes to the ideal request rate of a loopback server that takes a fixed time over each reply.

    python benchmarks/server_rate.py [--workers 32] [--delay 0.2] [--requests 2000]

The server runs in a process of its own. The rate is taken there, from the first request after the preflight to the
last reply, so it includes reading the dataset, encoding images and storing replies. Exits 1 below 85%.
"""

from __future__ import annotations

import argparse
import json
import multiprocessing
import sys
import tempfile
import time
from multiprocessing.connection import Connection
from pathlib import Path

import numpy as np
from PIL import Image

sys.path.insert(0, str(Path(__file__).parents[1]))

from confprobench_hf import api
from tests.support.judge_server import JudgeServer

STEPS = 5
TARGET = 0.85


def serve(pipe: Connection, delay: float) -> None:
    finished: list[float] = []

    def judge(seen: object) -> dict[str, float]:
        finished.append(time.monotonic())
        server.seen.clear()
        return {"Yes": 0.7, "No": 0.3}

    with JudgeServer(judge, delay=delay) as server:
        pipe.send(server.url)
        pipe.recv()
        pipe.send(finished)


def write_problems(folder: Path, count: int) -> Path:
    """Each problem has a 512 by 384 JPEG of its own, about the size of a photograph."""
    random = np.random.default_rng(0)
    with (folder / "problems.jsonl").open("w") as file:
        for i in range(count):
            blotches = Image.fromarray(random.integers(0, 256, (48, 64, 3), dtype=np.uint8))
            blotches.resize((512, 384)).save(folder / f"{i}.jpg")
            steps = [f"The picture has {step} blotches of colour in its top row." for step in range(STEPS)]
            labels = [step % 2 for step in range(STEPS)]
            row = {"id": i, "question": f"What is in picture {i}?", "images": [f"{i}.jpg"]}
            print(json.dumps(row | {"steps": steps, "labels": labels}), file=file)
    return folder / "problems.jsonl"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--workers", type=int, default=32)
    parser.add_argument("--delay", type=float, default=0.2)
    parser.add_argument("--requests", type=int, default=2000)
    options = parser.parse_args()

    ours, theirs = multiprocessing.Pipe()
    server = multiprocessing.get_context("spawn").Process(target=serve, args=(theirs, options.delay), daemon=True)
    server.start()
    with tempfile.TemporaryDirectory() as folder:
        api.run(
            "judge",
            write_problems(Path(folder), options.requests // STEPS),
            base_url=ours.recv(),
            workers=options.workers,
            configs="original",
            noise_floor=False,
            out=Path(folder, "run"),
        )
    ours.send("stop")
    _, *finished = ours.recv()
    server.join()

    rate = len(finished) / (finished[-1] - finished[0] + options.delay)
    ideal = options.workers / options.delay
    print(f"{len(finished)} requests at {rate:.1f} a second: {rate / ideal:.1%} of the ideal {ideal:.0f}.")
    sys.exit(rate < TARGET * ideal)


if __name__ == "__main__":
    main()
