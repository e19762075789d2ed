"""GPU allocation on the openb pod lists, under the protocol of the FGD paper's experiments."""
import collections
import concurrent.futures
import csv
import random
import statistics

from harness import DATA, WORK, table, wattle

OPENB = DATA / "traces" / "openb"
CAPACITY = 6212 * 1000
SEEDS = range(42, 52)
Pod = dict[str, str]


def milli(pod: Pod) -> int:
    return int(pod["num_gpu"]) * int(pod["gpu_milli"])


def arrivals(pods: list[Pod], seed: int) -> list[Pod]:
    """Shuffled, then thinned or extended with random copies until they ask for 130%."""
    draws = random.Random(seed)
    order = sorted(pods, key=lambda pod: pod["name"])
    draws.shuffle(order)
    asked = sum(map(milli, order))
    if asked > 1.3 * CAPACITY:
        while asked > 1.3 * CAPACITY:
            asked -= milli(order.pop(draws.randrange(len(order))))
        return order
    while asked + int((copy := draws.choice(pods))["gpu_milli"]) <= 1.3 * CAPACITY:
        order.append(copy)
        asked += milli(copy)
    return order


def allocation(name: str, seed: int) -> float:
    """Percent allocated, as the mean over the steps at which the load rounds to 130%."""
    with open(OPENB / f"openb_pod_list_{name}.csv", newline="") as file:
        order = arrivals(list(csv.DictReader(file)), seed)
    trace = WORK / f"pods-{name}-{seed}.csv"
    lines = ["id,submit,duration,gpus,nodes,cpus,memory,gpu_type"]
    for number, pod in enumerate(order):
        sizes = f"{milli(pod)}m,1,{pod['cpu_milli']}m,{pod['memory_mib']}Mi"
        lines.append(f"{number},{number},1000000,{sizes},{pod.get('gpu_spec', '')}")
    trace.write_text("\n".join(lines))
    runs = wattle(
        "simulate", "--cluster=openb.yaml", "--trace", trace, "--no-queue", "--schedule=-"
    )
    trace.unlink()
    placed = {int(row["job"]) for row in csv.DictReader(runs.splitlines())}
    asked = allocated = 0
    at_130 = []
    for number, pod in enumerate(order):
        asked += milli(pod)
        allocated += milli(pod) * (number in placed)
        if round(100 * asked / CAPACITY) == 130:
            at_130.append(100 * allocated / CAPACITY)
    return statistics.mean(at_130)


def published() -> dict[str, float]:
    results = collections.defaultdict(list)
    with open(OPENB / "published_allocation.csv", newline="") as file:
        for row in csv.DictReader(file):
            if "FGD" in row["sc_policy"]:
                results[row["workload"].removeprefix("openb_pod_list_")].append(float(row["130"]))
    return {name: statistics.mean(values) for name, values in sorted(results.items())}


def packing() -> str:
    wattle("discover", "table", OPENB / "openb_node_list_gpu_node.csv", "-o", "openb.yaml")
    rows, gains = [], []
    with concurrent.futures.ProcessPoolExecutor() as pool:
        for name, fgd in published().items():
            own = statistics.mean(pool.map(allocation, [name] * len(SEEDS), SEEDS))
            gains.append(own - fgd)
            rows.append([name, f"{fgd:.2f}", f"{own:.2f}", f"{own - fgd:+.2f}"])
    rows.append(["mean", "", "", f"{statistics.mean(gains):+.2f}"])
    return table(["pod list", "FGD, published", "Wattle", "gain"], rows)
