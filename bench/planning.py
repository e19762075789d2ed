#!/usr/bin/python3
"""Measures the tables of docs/planning.md and rewrites them, or only those named."""
import os
from typing import Any

from harness import DATA, duration, rewrite, table, wattle, wattle_json

PHILLY = f"--trace={DATA / 'traces' / 'philly' / 'philly.csv'}"


def timed(*arguments: object) -> tuple[Any, float, float]:
    """A command's result, its seconds and its CPU seconds."""
    before = os.times()
    result = wattle_json(*arguments)
    after = os.times()
    return result, after.elapsed - before.elapsed, after.children_user - before.children_user


def cluster(nodes: int, node_type: str = "dgx-h100") -> str:
    wattle("generate", "cluster", "--nodes", nodes, "--node-type", node_type, "-o", "plan.yaml")
    return "--cluster=plan.yaml"


def philly_capacity() -> str:
    plan, seconds, cpu = timed("plan", "capacity", cluster(67), PHILLY, "--p95-wait=1h")
    replays = [timed("simulate", cluster(plan["nodes"] - less), PHILLY) for less in (0, 1)]
    enough, fewer = (replay["wait_s"]["p95"] for replay, _, _ in replays)
    if not enough <= 3600 < fewer:
        raise RuntimeError(f"{plan['nodes']} nodes is not the size")
    figures = {
        "nodes": plan["nodes"],
        "P95 wait": duration(enough),
        "with a node less": duration(fewer),
        "80% interval": f"{plan['interval']['low']} to {plan['interval']['high']}",
        "time": f"{seconds:.0f} s",
        "CPU time": f"{cpu:.0f} s",
        "against one replay": f"{cpu / replays[0][2]:.0f}×",
    }
    return table(list(figures), [list(figures.values())])


def policy_or_gpus() -> str:
    rows = []
    for seed in range(1, 9):
        recipe = ["--gpus=120", "--mix=research", "--load=88%", f"--seed={seed}"]
        wattle("generate", "trace", *recipe, "-o", "plan.csv")
        files = [cluster(15, "dgx-a100"), "--trace=plan.csv"]
        plan = wattle_json("plan", "tune", *files, "--policy=fifo", "--more-gpus=40")
        cases = [plan["held_out"][case] for case in ("today", "tuned", "more_gpus")]
        times = [
            duration(case[jobs]["jct_s"]["p95"]) for jobs in ("short", "long") for case in cases
        ]
        change = cases[1]["throughput_gpus"] / cases[0]["throughput_gpus"] - 1
        rows.append([seed, *times, f"{change:+.1%}", "change" if plan["changes"] else "keep"])
    sides = ["short: fifo", "tuned", "40 more GPUs", "long: fifo", "tuned", "40 more GPUs"]
    return table(["seed", *sides, "tuned throughput", "advice"], rows)


if __name__ == "__main__":
    rewrite("planning.md", [philly_capacity, policy_or_gpus])
