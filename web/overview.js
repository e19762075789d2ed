/**
 * A chart of figures of the server's history.
 * @param {string} title @param {Axis} y
 * @param {(survey: Survey) => Record<string, Figure>} figures @param {string} [empty]
 */
function historyChart(title, y, figures, empty) {
  const chart = lineChart(
    title,
    { format: clock, step: (span) => Math.max(timeStep(span), 60) },
    y,
    empty,
  );
  /** @param {Overview} overview */
  function update({ history, now }) {
    const surveys = [...history, now];
    chart.show(
      Object.keys(figures(now)).map((name) => ({
        name,
        points: surveys.map((survey) => [survey.time_s, figures(survey)[name] ?? null]),
      })),
    );
  }
  return { root: chart.root, update };
}

const MOST_RECENT_TIMES = 20000;
/** @param {number} jobs @param {string} verb */
const lastHour = (jobs, verb) =>
  jobs < MOST_RECENT_TIMES
    ? `${counted(jobs, "job")} ${verb} in the last hour`
    : `The last ${count(jobs)} jobs that ${verb}`;

/** @param {Overview} overview */
function headlineTiles({ now, running_jobs, waiting_jobs }) {
  return [
    tile("Time to start", percentiles(now.wait_s), lastHour(now.wait_s.jobs, "started")),
    tile("Completion time", percentiles(now.jct_s), lastHour(now.jct_s.jobs, "completed")),
    tile(
      "Waiting, by queue",
      Object.entries(now.waiting).map(([queue, jobs]) => [queue, count(jobs)]),
      el(
        "a",
        { href: link("queue") },
        `${count(waiting_jobs)} waiting, ${count(running_jobs)} running`,
      ),
    ),
    tile(
      "Packing",
      [
        ["Fragmentation", percent(now.fragmentation)],
        ["Preemptions", `${count(now.preemptions_per_hour)}/h`],
      ],
      "Fragmented: free on partly used nodes",
    ),
  ];
}

/** @returns {View} */
function overviewView() {
  const title = el("h1");
  const tiles = el("div", { class: "grid tiles" });
  const accounts = el("div");
  /** @param {Percentiles} times */
  const three = (times) => ({ P50: times.p50, P95: times.p95, P99: times.p99 });
  const charts = [
    historyChart("GPUs", { format: count }, (s) => ({
      Effective: s.gpu_accounts.effective,
      Idle: s.gpu_accounts.idle,
      Fragmented: s.gpu_accounts.fragmentation,
      Installed: s.gpus,
    })),
    historyChart("Waiting jobs, by queue", { format: count }, (s) => s.waiting),
    historyChart(
      "Time to start, over the hour before",
      DURATION_AXIS,
      (s) => three(s.wait_s),
      "No job has started yet.",
    ),
  ];
  return {
    root: el(
      "div",
      {},
      title,
      tiles,
      grid(card("Where the GPUs go", accounts), ...charts.map((chart) => chart.root)),
    ),
    update(overview) {
      const { gpus, gpu_accounts } = overview.now;
      fill(
        title,
        gpus === 0
          ? "No GPUs are known to this server"
          : `${count(gpu_accounts.effective)} of ${count(gpus)} GPUs are effective (${percent(gpu_accounts.effective / gpus)})`,
      );
      fill(tiles, ...headlineTiles(overview));
      fill(
        accounts,
        gpus === 0 ? note("There are none to account for.") : accountsList(gpu_accounts, gpus),
      );
      for (const chart of charts) chart.update(overview);
    },
  };
}
