// The report of simulate and compare, whose table and charts those of plans share.
const REPLAY_TERMS =
  "A wait runs from submission to start, and completion to the end. 95% of jobs are within the P95. Effective GPUs are busy GPUs times their speed.";

/** @param {string[]} warnings */
const warningList = (warnings) =>
  el("div", { class: "notices" }, ...warnings.map((text) => el("p", {}, `Take care: ${text}.`)));

/** @param {Replay[]} replays */
function replayFinding([first, ...others]) {
  if ([first, ...others].every((r) => r.completed === 0)) return ["No job completed.", ""];
  if (others.length === 0) {
    const [[key, lost]] = lossesOf(first.gpu_accounts);
    const loss =
      lost > 0.005
        ? ` The largest loss is ${count(lost)} GPUs: ${ACCOUNTS[key][0].toLowerCase()}, ${ACCOUNTS[key][1]}.`
        : "";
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
      ? `${best.name} rejects the fewest jobs: ${against(best.rejected, next.rejected, count)} under ${next.name}.`
      : ours >= 0.99 * theirs
        ? `${best.name} and ${next.name} complete jobs about equally soon.`
        : `${best.name} completes jobs ${percent(1 - ours / theirs)} sooner than ${next.name}, on average.`;
  return [
    lead,
    `Mean completion time is ${against(ours, theirs, duration)}, the P95 wait ${against(best.wait_s.p95, next.wait_s.p95, duration)}, the P99 wait ${against(best.wait_s.p99, next.wait_s.p99, duration)}, and effective GPUs ${against(best.effective_gpus, next.effective_gpus, count)}.`,
  ];
}

/** @param {string} heading of the names @param {Replay[]} replays */
function replayTable(heading, replays) {
  /** @param {Replay} replay @param {number} seconds */
  const time = (replay, seconds) => shown(replay.completed ? seconds : null, duration);
  /** @type {Record<string, (replay: Replay) => string>} */
  const columns = {
    [heading]: (r) => r.name,
    "#GPUs": (r) => count(r.gpus),
    "#Completed": (r) => count(r.completed),
    "#Rejected": (r) => count(r.rejected),
    "#P50 wait": (r) => time(r, r.wait_s.p50),
    "#P95 wait": (r) => time(r, r.wait_s.p95),
    "#P99 wait": (r) => time(r, r.wait_s.p99),
    "#Mean completion": (r) => time(r, r.jct_s.mean),
    "#Effective GPUs": (r) => count(r.effective_gpus),
    "#Preemptions": (r) => count(r.preemptions),
    "#Energy": (r) => energy(r.kwh),
  };
  return table(
    Object.keys(columns),
    replays.map((replay) => Object.values(columns).map((cell) => cell(replay))),
  );
}

/** @param {string} size such as "<1", "2-8" or ">512" */
function sizeOrder(size) {
  return parseInt(size.replace(/^[<>]/, "")) + ({ "<": -0.5, ">": 0.5 }[size[0]] ?? 0);
}

/** @param {Replay[]} replays */
function waitCharts(replays) {
  const sizes = [...new Set(replays.flatMap((r) => Object.keys(r.by_size)))].sort(
    (a, b) => sizeOrder(a) - sizeOrder(b),
  );
  return [
    distributionChart(
      "Wait distribution",
      "jobs",
      replays.map((r) => [r.name, r.wait_percentiles_s]),
    ),
    barChart(
      "P95 wait, by size of job",
      sizes.map((size) => `${size} GPU${size.endsWith("1") ? "" : "s"}`),
      replays.map((r) => [r.name, sizes.map((size) => r.by_size[size]?.wait_s.p95 ?? null)]),
      DURATION_AXIS,
    ),
  ];
}

/**
 * @param {Replay[]} replays @param {string} title @param {Format} format
 * @param {TimelineFigure} figure @param {[string, TimelineFigure]} [beside] shown for a lone replay
 */
function timelineChart(replays, title, format, figure, beside) {
  /** @param {string} name @param {Replay} replay @param {TimelineFigure} key @returns {Series} */
  const line = (name, { timeline }, key) => ({
    name,
    dashed: key !== figure,
    points: timeline[key].map((value, step) => [step * timeline.step_s, value]),
  });
  const [first] = replays;
  return lineChart(
    title,
    { ...DURATION_AXIS, title: "Since the first submission" },
    { format },
  ).show(
    beside && replays.length === 1
      ? [line(title, first, figure), line(beside[0], first, beside[1])]
      : replays.map((replay) => line(replay.name, replay, figure)),
  );
}

/** @param {Replay[]} replays @param {string} load what the loads of their curves are */
function loadCurve(replays, load) {
  const { jobs, points, load: own } = replays[0].load_curve;
  const root = lineChart(
    "P95 wait against load",
    { title: load, format: percent, step: () => 0.1 },
    DURATION_AXIS,
    "There is no curve: the jobs arrive at once, or use no GPUs.",
  ).show(
    replays.map((r) => ({
      name: r.name,
      points: r.load_curve.points.map((point) => [point.load, point.wait_s.p95]),
    })),
  );
  const sample = `${jobs < replays[0].jobs ? "The first" : "All"} ${counted(jobs, "job")}`;
  if (points.length)
    root.append(
      note(
        `${sample}, with their arrivals scaled and no failures.`,
        own !== 1 && ` As recorded, they are at ${percent(own)}.`,
      ),
    );
  return root;
}

/** @param {Replay[]} replays @param {string} load what the loads of their curves are */
function replayCharts(replays, load) {
  return [
    grid(
      ...waitCharts(replays),
      timelineChart(replays, "Effective GPUs", count, "effective_gpus", [
        "Allocated GPUs",
        "allocated_gpus",
      ]),
      timelineChart(replays, "Waiting jobs", count, "waiting_jobs"),
    ),
    grid(
      ...replays.map((r) =>
        card(
          `Where the GPUs go${replays.length > 1 ? `: ${r.name}` : ""}`,
          accountsList(r.gpu_accounts, r.gpus),
          note("Averages, from the first submission to the last."),
        ),
      ),
    ),
    grid(
      timelineChart(replays, "Power", watts, "watts", ["Peak", "peak_watts"]),
      loadCurve(replays, load),
    ),
  ];
}

/** @param {ReplayReport} report */
function replayReport({ cluster, trace, replays }) {
  const [first] = replays;
  const [finding, more] = replayFinding(replays);
  return [
    el("h1", {}, finding),
    el("p", {}, more),
    note(
      `Simulated: ${counted(first.jobs, "job")} of ${trace} on the ${counted(first.gpus, "GPU")} of ${cluster}.`,
    ),
    warningList(
      replays
        .filter((r) => r.rejected > 0)
        .map(
          (r) =>
            `${counted(r.rejected, "job")} cannot run under ${r.name}, and the times are only of those that ran`,
        ),
    ),
    card("Figures", replayTable("Policy", replays), note(REPLAY_TERMS)),
    ...replayCharts(replays, "GPU time asked for, over that installed"),
  ];
}
