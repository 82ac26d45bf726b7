"""Fits a line to some points by gradient descent, and saves it in results/model.json."""

import argparse
import json
from pathlib import Path

POINTS = [(x, 3 * x + 2) for x in range(-5, 6)]

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--lr", type=float, default=0.01, help="the learning rate")
rate = parser.parse_args().lr

slope = 0.0
intercept = 0.0
for step in range(1000):
    errors = [(x, slope * x + intercept - y) for x, y in POINTS]
    slope -= rate * sum(x * error for x, error in errors) / len(POINTS)
    intercept -= rate * sum(error for _, error in errors) / len(POINTS)
    if step % 200 == 0:
        loss = sum(error**2 for _, error in errors) / len(POINTS)
        print(f"step {step}: loss {loss:.6f}", flush=True)

Path("results").mkdir(exist_ok=True)
model = {"slope": round(slope, 3), "intercept": round(intercept, 3)}
Path("results/model.json").write_text(json.dumps(model) + "\n")
