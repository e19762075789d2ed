"""--report: one HTML file, opened in Chromium."""
import json
import re

import pytest
from browser import HOSTILE, browse


def data_of(path):
    return json.loads(re.search(r'type="application/json">(.*?)</script>', path.read_text())[1])


def test_the_charts_hold_the_replays_figures(wattle):
    trace = wattle.write("jobs.csv", "id,submit,duration,gpus\na,0,100,8\nb,10,50,8\n")
    wattle("simulate", "--cluster", wattle.leaves(1), "--trace", trace, "--report", "r.html")
    (replay,) = data_of(wattle.folder / "r.html")["replays"]
    assert replay["wait_percentiles_s"] == [0] * 50 + [90] * 50
    assert replay["timeline"]["waiting_jobs"] == [0] * 10 + [1] * 90 + [0] * 50
    assert replay["timeline"]["allocated_gpus"] == [8] * 150
    # At load L the second job arrives after 150 / L seconds, when the first has ended.
    assert replay["load_curve"]["load"] == 15
    assert {point["wait_s"]["p95"] for point in replay["load_curve"]["points"]} == {0}


def test_every_kind_of_report_draws_from_its_file_alone(wattle):
    cluster = wattle.leaves(4, 4)
    wattle(
        "generate", "trace", "--cluster", cluster, "--mix", "research", "--jobs", 200, "-o", "t.csv"
    )
    rows = (wattle.folder / "t.csv").read_text()
    few = "\n".join(rows.splitlines()[:60])
    name = HOSTILE.replace("/", "")
    inputs = ["--cluster", cluster, "--trace", wattle.write(name, rows)]
    request = {"input_length": 2048, "output_length": 10, "hash_ids": [1, 2, 3, 4]}
    wattle.write(
        "q.jsonl", "\n".join(json.dumps({"timestamp": 100 * i, **request}) for i in range(20))
    )
    commands = {
        "simulate": (["simulate", *inputs], "95% of jobs start within", 6),
        "compare": (["compare", *inputs], "Mean completion time is", 6),
        "queue": (["plan", "queue", *inputs], "Assumptions", 1),
        "capacity": (
            ["plan", "capacity", *inputs, "--p95-wait", "1h", "--resamples", 0],
            "Wait against size",
            1,
        ),
        "tune": (["plan", "tune", *inputs[:3], wattle.write("few.csv", few)], "Latency", 2),
        "buy": (["plan", "buy", "--gpus", 64], "Cost of an effective GPU-hour", 1),
        "route": (["route", "--replay", "q.jsonl"], "lowest mean time to first token", 2),
    }
    for kind, (command, _, _) in commands.items():
        wattle(*command, "--report", f"{kind}.html")
    pages = browse("read", wattle.folder.as_uri() + "/", *(f"{kind}.html" for kind in commands))
    for page, (_, text, charts) in zip(pages, commands.values()):
        assert text in page["text"] and page["charts"] == charts, page
    assert name in pages[0]["text"]
    assert (
        wattle("compare", *inputs).stdout == wattle("compare", *inputs, "--report", "c.html").stdout
    )


@pytest.mark.parametrize("path", ["-", "missing/r.html"])
def test_a_report_that_cannot_be_written_stops_the_command_first(wattle, path):
    error = wattle.error("simulate", "--cluster", "none", "--trace", "none", "--report", path)
    assert "--report" in error or "missing/r.html" in error
