/** @param {number} ours @param {number} theirs @param {Format} format */
const against = (ours, theirs, format) => `${format(ours)} against ${format(theirs)}`;

/** @param {Replay[]} replays */
function replayFinding([first, ...others]) {
  if (others.length === 0) {
    const [[key, lost]] = lossesOf(first.gpu_accounts);
    const loss =
      lost > 0.005
        ? ` The largest loss is ${count(lost)} GPUs: ${ACCOUNTS[key][0].toLowerCase()}, ${ACCOUNTS[key][1]}.`
        : "";
    if (first.completed === 0) return ["No job completed.", ""];
    return [
      `95% of jobs start within ${duration(first.wait_s.p95)}, and ${count(first.effective_gpus)} of ${count(first.gpus)} GPUs are effective.`,
      loss,
    ];
  }
  const [best, next] = [first, ...others].sort(
    (a, b) => a.rejected - b.rejected || a.jct_s.mean - b.jct_s.mean,
  );
  const [ours, theirs] = [best.jct_s.mean, next.jct_s.mean];
  const lead =
    best.rejected < next.rejected
      ? `${best.policy} rejects the fewest jobs: ${against(best.rejected, next.rejected, count)} under ${next.policy}.`
      : ours >= 0.99 * theirs
        ? `${best.policy} and ${next.policy} complete jobs about equally soon.`
        : `${best.policy} completes jobs ${percent(1 - ours / theirs)} sooner than ${next.policy}, on average.`;
  return [
    lead,
    `Mean completion time is ${against(ours, theirs, duration)}, the P95 wait ${against(best.wait_s.p95, next.wait_s.p95, duration)}, the P99 wait ${against(best.wait_s.p99, next.wait_s.p99, duration)}, and effective GPUs ${against(best.effective_gpus, next.effective_gpus, count)}.`,
  ];
}

/** @param {Replay[]} replays */
function replayTable(replays) {
  return table(
    [
      "Policy",
      "#Completed",
      "#Rejected",
      "#P50 wait",
      "#P95 wait",
      "#P99 wait",
      "#Mean completion",
      "#Effective GPUs",
      "#Preemptions",
      "#Energy",
    ],
    replays.map((r) => [
      r.policy,
      count(r.completed),
      count(r.rejected),
      ...[r.wait_s.p50, r.wait_s.p95, r.wait_s.p99, r.jct_s.mean].map(duration),
      count(r.effective_gpus),
      count(r.preemptions),
      scaled("Wh")(1000 * r.energy.kwh),
    ]),
  );
}

/** @param {ReplayReport} report */
function replayReport({ cluster, trace, replays }) {
  const [first] = replays;
  const [finding, more] = replayFinding(replays);
  const sizes = [...new Set(replays.flatMap((r) => Object.keys(r.by_size)))].sort(
    (a, b) => sizeOrder(a) - sizeOrder(b),
  );
  const since = { ...DURATION_AXIS, title: "Since the first submission" };
  /** @param {Exclude<keyof Replay["timeline"], "step_s">} figure @param {string} suffix @returns {Series[]} */
  const timeline = (figure, suffix = "") =>
    replays.map((r) => ({
      name: r.policy + suffix,
      dashed: suffix !== "",
      points: r.timeline[figure].map((value, step) => [step * r.timeline.step_s, value]),
    }));
  const curve = lineChart(
    "P95 wait against load",
    { title: "GPU time asked for, over that installed", format: percent },
    DURATION_AXIS,
    "There is no curve: the jobs arrive at once, or use no GPUs.",
  ).show(
    replays.map((r) => ({
      name: r.policy,
      points: r.load_curve.points.map((point) => [point.load, point.wait_s.p95]),
    })),
  );
  if (first.load_curve.points.length)
    curve.append(
      note(
        `The first ${counted(first.load_curve.jobs, "job")}, with their arrivals scaled and without failures or power events. Their own load is ${percent(first.load_curve.load)}.`,
      ),
    );
  return [
    el("h1", {}, finding),
    el("p", {}, more),
    note(
      `Simulated: ${counted(first.jobs, "job")} of ${trace} on the ${counted(first.gpus, "GPU")} of ${cluster}.`,
    ),
    card("Figures", replayTable(replays)),
    grid(
      lineChart(
        "Wait distribution",
        { title: "Percentile of jobs", format: (rank) => `P${rank}`, step: () => 25 },
        DURATION_AXIS,
      ).show(
        replays.map((r) => ({
          name: r.policy,
          points: r.wait_percentiles_s.map((wait, rank) => [rank + 1, wait]),
        })),
      ),
      barChart(
        "P95 wait, by a job's GPUs",
        sizes,
        replays.map((r) => [r.policy, sizes.map((size) => r.by_size[size]?.wait_s.p95 ?? null)]),
        DURATION_AXIS,
      ),
      lineChart("Effective GPUs", since, { format: count }).show([
        ...timeline("effective_gpus"),
        ...(replays.length === 1 ? timeline("allocated_gpus", ", allocated") : []),
      ]),
      lineChart("Waiting jobs", since, { format: count }).show(timeline("waiting_jobs")),
      ...replays.map((r) =>
        card(`Where the GPUs go under ${r.policy}`, accountsList(r.gpu_accounts, r.gpus)),
      ),
      lineChart("Power", since, { format: watts }).show([
        ...timeline("watts"),
        ...(replays.length === 1 ? timeline("peak_watts", ", peak") : []),
      ]),
      curve,
    ),
  ];
}

/** @param {string} size such as "<1", "2-8" or ">512" */
function sizeOrder(size) {
  return parseInt(size.replace(/^[<>]/, "")) + ({ "<": -0.5, ">": 0.5 }[size[0]] ?? 0);
}

/** @param {Trial[] | QueuePoint[]} curve */
function planCurve(curve) {
  const points = curve.filter((point) => "erlang_c" in point);
  if (points.length) {
    return lineChart(
      "P95 wait against load",
      { title: "Utilisation", format: percent },
      DURATION_AXIS,
    ).show([
      {
        name: "Erlang C",
        points: points.map((point) => [point.utilization, point.erlang_c.wait_s.p95]),
      },
      ...(points.some((point) => point.corrected)
        ? [
            /** @type {Series} */ ({
              name: "Corrected for these jobs",
              points: points.map((point) => [
                point.utilization,
                point.corrected?.wait_s.p95 ?? null,
              ]),
            }),
          ]
        : []),
    ]);
  }
  const trials = curve.filter((point) => "gpus" in point).sort((a, b) => a.gpus - b.gpus);
  return lineChart(
    "Wait against size",
    { title: "GPUs", format: count, step: (span) => 2 ** Math.ceil(Math.log2(span / 6)) },
    DURATION_AXIS,
  ).show(
    /** @type {const} */ (["p50", "p95", "p99"]).map((key) => ({
      name: key.toUpperCase(),
      points: trials.map((trial) => [trial.gpus, trial.wait_s[key]]),
    })),
  );
}

/** @param {Plan} plan */
function planCharts({ curve, winner, designs = [], held_out = {}, check, currency }) {
  const waits = curve ?? winner?.curve ?? [];
  const priced = designs.filter((design) => design.cost_per_effective_gpu_hour);
  const scores = Object.entries(held_out).filter(([, score]) => score);
  const groups = Object.entries(check?.groups ?? {});
  /** @param {string} title @param {keyof Score} key @param {Axis} axis */
  const scoreChart = (title, key, axis) =>
    barChart(
      title,
      scores.map(([name]) => spelt(name).replace("gpus", "GPUs")),
      [["On jobs that the search did not see", scores.map(([, score]) => score && score[key])]],
      axis,
    );
  return [
    waits.length > 0 && planCurve(waits),
    priced.length > 0 &&
      barChart(
        "Cost of an effective GPU-hour",
        priced.map(
          (design) => `${design.node_type}, ${design.network} ${design.oversubscription}:1`,
        ),
        [[currency ?? "", priced.map((design) => design.cost_per_effective_gpu_hour ?? null)]],
        { format: count },
      ),
    scores.length > 0 && scoreChart("Latency", "latency_s", DURATION_AXIS),
    scores.length > 0 && scoreChart("Throughput, in GPUs", "throughput_gpus", { format: count }),
    groups.length > 0 &&
      barChart(
        "P95 wait: does the replay match the record?",
        groups.map(([name]) => name),
        [
          ["Recorded", groups.map(([, group]) => group.recorded_wait_s.p95)],
          ["Simulated", groups.map(([, group]) => group.simulated_wait_s.p95)],
        ],
        DURATION_AXIS,
      ),
  ];
}

/** @param {PlanReport} report */
function planReport({ plan, evidence }) {
  const [finding, ...rest] = plan.recommendation.split(/(?<=\.) /);
  return [
    el("h1", {}, finding),
    el("p", {}, rest.join(" ")),
    el("div", { class: "notices" }, ...plan.warnings.map((warning) => el("p", {}, warning))),
    grid(...planCharts(plan)),
    card("Evidence", el("pre", { tabindex: "0" }, evidence)),
    card(
      "Assumptions",
      el("ul", {}, ...plan.assumptions.map((assumption) => el("li", {}, assumption))),
    ),
  ];
}

/** @param {RoutingReport} report */
function routingReport({ policies, requests, workers, load }) {
  const rules = Object.entries(policies).sort((a, b) => a[1].ttft_s.mean - b[1].ttft_s.mean);
  const [[name, best], next] = rules;
  const names = rules.map(([rule]) => rule);
  const keys = /** @type {const} */ (["mean", "p50", "p95", "p99"]);
  const labels = ["Mean", "P50", "P95", "P99"];
  return [
    el(
      "h1",
      {},
      next
        ? `${name} gives the lowest mean time to first token: ${against(best.ttft_s.mean, next[1].ttft_s.mean, duration)} under ${next[0]}.`
        : `${name} gives a mean time to first token of ${duration(best.ttft_s.mean)}.`,
    ),
    note(
      `Simulated: ${counted(requests, "request")} on ${counted(workers, "worker")}, at ${percent(load)} prefill load.`,
    ),
    card(
      "Figures",
      table(
        ["Policy", ...labels.map((label) => `#${label}`), "#Hit rate"],
        rules.map(([rule, result]) => [
          rule,
          ...keys.map((key) => duration(result.ttft_s[key])),
          percent(result.hit_rate),
        ]),
      ),
    ),
    grid(
      barChart(
        "Time to first token",
        names,
        keys.map((key, index) => [labels[index], rules.map(([, result]) => result.ttft_s[key])]),
        { format: duration },
      ),
      barChart("Cache hits", names, [["Hit rate", rules.map(([, result]) => result.hit_rate)]], {
        format: percent,
      }),
    ),
  ];
}

function drawReport() {
  /** @type {ReplayReport | PlanReport | RoutingReport} */
  const report = JSON.parse(document.getElementById("data")?.textContent ?? "");
  document.documentElement.dataset.theme = matchMedia("(prefers-color-scheme: dark)").matches
    ? "dark"
    : "light";
  const parts =
    report.kind === "replay"
      ? replayReport(report)
      : report.kind === "plan"
        ? planReport(report)
        : routingReport(report);
  document.getElementById("main")?.replaceChildren(...parts);
  for (const chart of Object.values(Chart.instances)) chart.resize();
}

drawReport();
