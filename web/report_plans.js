// The reports of the four plans.

/** The model's waits fall off exponentially. @param {number} chance of waiting @param {number} mean */
const modelPercentiles = (chance, mean) =>
  Array.from({ length: 99 }, (_, index) => {
    const tail = 1 - (index + 1) / 100;
    return chance <= tail ? 0 : (mean / chance) * Math.log(chance / tail);
  });

/** @param {QueuePlan} plan */
function queueCharts(plan) {
  const { curve, servers, utilization, capacity_lost, wait_s, erlang_c } = plan;
  const isCorrected = curve.some(
    (point) => point.corrected?.wait_s.mean !== point.erlang_c.wait_s.mean,
  );
  const corrected = "Corrected for these jobs";
  /** @param {string} name @param {"erlang_c" | "corrected"} model @returns {Series} */
  const line = (name, model) => ({
    name,
    points: curve.map((point) => [point.utilization, point[model]?.wait_s.p95 ?? null]),
  });
  // Close to full load, waits are so long that they would flatten the rest.
  const usual = curve.filter((point) => point.utilization <= 0.9);
  const p95s = usual.flatMap((p) => [p.erlang_c.wait_s.p95, p.corrected?.wait_s.p95 ?? 0]);
  const most = 1.5 * Math.max(...p95s, wait_s?.p95 ?? 0);
  /** @type {[string, Figure[]][]} */
  const waits = [];
  if (wait_s && erlang_c) {
    waits.push(["Erlang C", modelPercentiles(erlang_c.wait_probability, erlang_c.wait_s.mean)]);
    if (isCorrected) waits.push([corrected, modelPercentiles(plan.wait_probability, wait_s.mean)]);
  }
  return [
    wait_s &&
      distributionChart(`Wait distribution at ${percent(utilization)} utilisation`, "jobs", waits),
    lineChart(
      "P95 wait against load",
      { title: "Utilisation", format: percent, step: () => 0.1 },
      { ...DURATION_AXIS, most: most >= 60 ? most : undefined },
    ).show([line("Erlang C", "erlang_c"), ...(isCorrected ? [line(corrected, "corrected")] : [])]),
    wait_s &&
      card(
        "Where the servers go",
        sharesList(servers, [
          ["Working", "on jobs", utilization * servers],
          ["Idle", "the room that keeps waits short", (1 - utilization - capacity_lost) * servers],
          ["Lost work", "done again after a preemption", capacity_lost * servers],
        ]),
      ),
  ];
}

/** Each target's measure, at the sizes that can run every job. @param {Trial[]} curve */
function sizeCurve(curve) {
  const trials = [...curve].sort((a, b) => a.gpus - b.gpus);
  const lines = trials[0].targets.flatMap(({ measure, group, target_s }, index) => {
    const name = spelt(measure) + (group === "all" ? "" : `, ${group}`);
    /** @type {Series[]} */
    const pair = [
      {
        name,
        points: trials.map((trial) => [
          trial.gpus,
          trial.rejected ? null : trial.targets[index].simulated_s,
        ]),
      },
      {
        name: `Target: ${duration(target_s)}`,
        dashed: true,
        points: trials.map((trial) => [trial.gpus, target_s]),
      },
    ];
    return pair;
  });
  return lineChart(
    "The target against size",
    { title: "GPUs", format: count, step: (span) => 2 ** Math.ceil(Math.log2(span / 6)) },
    DURATION_AXIS,
  ).show(lines);
}

/** @param {TunePlan} plan */
function tuneCharts({ held_out, changes }) {
  const tuned = Object.keys(changes).length > 0 ? "Tuned" : "Best tried";
  const names = { today: "Today", tuned, more_gpus: "More GPUs" };
  const scores = Object.entries(names).flatMap(([key, name]) => {
    const score = held_out[key];
    return score ? [{ name, ...score }] : [];
  });
  const groups = /** @type {const} */ (["short", "long", "multi_node"]).filter(
    (group) => scores[0][group].completed > 0,
  );
  const unseen = "on jobs that the search did not see";
  return [
    barChart(
      `P95 completion time, ${unseen}`,
      groups.map((group) => `${spelt(group).replace(" ", "-")} jobs`),
      scores.map((score) => [score.name, groups.map((group) => score[group].jct_s.p95)]),
      DURATION_AXIS,
    ),
    barChart(
      "Throughput, in GPUs",
      scores.map(({ name }) => name),
      [["Throughput", scores.map((score) => score.throughput_gpus)]],
      { format: count },
    ),
  ];
}

/** @param {BuyPlan} plan @param {boolean} isReplayed */
function buyCharts({ designs, winner, currency, years }, isReplayed) {
  const possible = designs.filter((design) => !design.obstacle).slice(0, 8);
  if (!winner) return [];
  const isVaried = new Set(possible.map((design) => design.network)).size > 1;
  const labels = possible.map((design) => [
    design.node_type,
    counted(design.gpus, "GPU"),
    ...(isVaried ? [design.network] : []),
  ]);
  /** @param {Record<string, (design: Design) => number>} parts @returns {[string, Figure[]][]} */
  const stack = (parts) => Object.entries(parts).map(([name, part]) => [name, possible.map(part)]);
  const { gpus, utilization, effective_gpus } = winner;
  return [
    winner.curve.length > 1 && sizeCurve(winner.curve),
    barChart(
      `Cost over ${counted(years, "year")}, in ${currency}`,
      labels,
      stack({
        Purchase: ({ cost }) => cost.purchase,
        Electricity: ({ cost }) => cost.energy,
        Upkeep: ({ cost }) => cost.upkeep,
      }),
      { format: money, stacked: true },
    ),
    barChart(
      `Cost of an exaFLOP of usable work, in ${currency}`,
      labels,
      stack({ Cost: (design) => design.cost_per_exaflop }),
      { format: money },
    ),
    barChart(
      "Rated power at the meter",
      labels,
      stack({
        Nodes: ({ power_kw }) => power_kw.nodes,
        Network: ({ power_kw }) => power_kw.network,
        Storage: ({ power_kw }) => power_kw.storage,
        "Cooling and losses": ({ power_kw }) => power_kw.facility - power_kw.it,
      }),
      { format: (kilowatts) => watts(1000 * kilowatts), stacked: true },
    ),
    !isReplayed &&
      card(
        "Where the advised GPUs go",
        sharesList(gpus, [
          [...ACCOUNTS.effective, effective_gpus],
          ["Idle", "as assumed", gpus * (1 - utilization)],
          [
            "Not computing",
            "waiting for the network, other stages or data",
            gpus * utilization - effective_gpus,
          ],
        ]),
      ),
  ];
}

/** @param {Plan} plan @param {boolean} isReplayed */
function planCharts(plan, isReplayed) {
  if ("servers" in plan) return queueCharts(plan);
  if ("held_out" in plan) return tuneCharts(plan);
  if ("designs" in plan) return buyCharts(plan, isReplayed);
  return [plan.curve.length > 1 && sizeCurve(plan.curve)];
}

/** @param {NonNullable<Plan["check"]>} check */
function checkChart({ groups }) {
  const waits = Object.values(groups);
  return barChart(
    "P95 wait: does the replay match the record?",
    Object.keys(groups).map((group) => `${spelt(group)} jobs`),
    [
      ["Recorded", waits.map((group) => group.recorded_wait_s.p95)],
      ["Simulated", waits.map((group) => group.simulated_wait_s.p95)],
    ],
    DURATION_AXIS,
  );
}

/** @param {PlanReport} report */
function planReport({ plan, evidence, replays, cluster, trace }) {
  const [finding, ...rest] = plan.recommendation.split(/(?<=\.) /);
  const [today] = replays;
  return [
    el("h1", {}, finding),
    el("p", {}, rest.join(" ")),
    note(
      today
        ? `Simulated: ${counted(today.jobs, "job")} of ${trace}. Today is ${cluster}.`
        : "From a model, and not measured.",
    ),
    warningList(plan.warnings),
    today ? card("The whole trace", replayTable("Set-up", replays), note(REPLAY_TERMS)) : "",
    grid(...planCharts(plan, Boolean(today)), plan.check && checkChart(plan.check)),
    ...(today ? replayCharts(replays, "Jobs that arrive, against today's") : []),
    card("Evidence", el("pre", { tabindex: "0" }, evidence)),
    card("Assumptions", el("ul", {}, ...plan.assumptions.map((line) => el("li", {}, line)))),
  ];
}
