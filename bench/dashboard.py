#!/usr/bin/env python3
"""Measures the dashboard at scale and a report's size, and rewrites docs/dashboard.md."""
import json
import re
import subprocess
import threading
import time
import urllib.error
import urllib.request
from contextlib import contextmanager
from typing import Iterator


from harness import PROGRAM, ROOT, WORK, rewrite, table, wattle

NODES, WAITING, SPELL = 12_800, 100_000, 30
PAGES = ["overview", "nodes", "jobs?state=waiting", "feeds", "findings"]


def get(url: str) -> bytes:
    """Asks again while the scheduler is too busy to answer."""
    while True:
        try:
            with urllib.request.urlopen(url) as reply:
                return bytes(reply.read())
        except urllib.error.HTTPError as error:
            if error.code != 503:
                raise


@contextmanager
def demo(speed: int) -> Iterator[str]:
    options = f"--cluster large.yaml --backlog {WAITING + 6 * NODES} --speed {speed} --listen 0"
    command = [str(PROGRAM), "serve", "--demo", *options.split()]
    log = WORK / "dashboard.log"
    with log.open("w") as file, subprocess.Popen(command, cwd=WORK, stderr=file) as server:
        try:
            while not (found := re.search(r"listening on (\S+)", log.read_text())):
                assert server.poll() is None, log.read_text()
                time.sleep(0.2)
            yield found[1] + "/"
        finally:
            server.terminate()


def simulated_rate(url: str, viewers: int) -> float:
    """Simulated seconds in one second, with so many viewers."""
    done = threading.Event()

    def view(page: str) -> None:
        while not done.wait(2):
            get(f"{url}v1/overview")
            get(f"{url}v1/{page}")

    def now() -> tuple[float, float]:
        jobs = json.loads(get(f"{url}v1/jobs?limit=0&state=ended&search={time.time()}"))
        return jobs["time_s"], time.monotonic()

    threads = [threading.Thread(target=view, args=[page]) for page in (PAGES * 2)[:viewers]]
    first = now()
    for thread in threads:
        thread.start()
    time.sleep(SPELL)
    last = now()
    done.set()
    for thread in threads:
        thread.join()
    return (last[0] - first[0]) / (last[1] - first[1])


def scale() -> str:
    wattle("generate", "cluster", "fat-tree", "--nodes", NODES, "-o", "large.yaml")
    with demo(1) as url:
        while json.loads(get(f"{url}v1/jobs?limit=0&state=running"))["total"] < NODES / 2:
            time.sleep(1)
        browser = ["node", str(ROOT / "web/tests/browse.mjs"), "time", url]
        first_screen, node_map = json.loads(subprocess.check_output(browser))
        waiting = json.loads(get(f"{url}v1/overview"))["waiting_jobs"]
    with demo(10_000) as url:
        rates = [simulated_rate(url, viewers) for viewers in (0, 10, 10, 0)]
    slowdown = 1 - (rates[1] + rates[2]) / (rates[0] + rates[3])
    row = [f"{waiting:,}", f"{first_screen:.1f} s", f"{node_map:.1f} s", f"{slowdown:.0%}"]
    return table(["Waiting jobs", "First screen", "Map", "Slowdown by ten viewers"], [row])


def report_size() -> str:
    wattle("generate", "cluster", "fat-tree", "--nodes", 128, "-o", "small.yaml")
    inputs, rows = ["--cluster", "small.yaml"], []
    for jobs in 1_000, 1_000_000:
        wattle("generate", "trace", *inputs, "--mix", "mixed", "--jobs", jobs, "-o", "many.csv")
        wattle("simulate", *inputs, "--trace", "many.csv", "--report", "many.html")
        rows.append([f"{jobs:,}", f"{(WORK / 'many.html').stat().st_size / 1e6:.2f} MB"])
    return table(["Jobs", "Report"], rows)


if __name__ == "__main__":
    rewrite("dashboard.md", [scale, report_size])
