// The report of the router's replay.

/** @param {[string, Routed][]} rules the best first */
function routingFinding([[name, best], next]) {
  if (!next) return [`${name} gives a mean time to first token of ${duration(best.ttft_s.mean)}.`];
  const [other, second] = next;
  const [ours, theirs] = [best.ttft_s, second.ttft_s];
  return [
    ours.mean >= 0.99 * theirs.mean
      ? `${name} and ${other} give the first token about equally soon.`
      : `${name} gives the first token ${percent(1 - ours.mean / theirs.mean)} sooner than ${other}, the next best.`,
    `The mean time to first token is ${against(ours.mean, theirs.mean, duration)}, the P99 ${against(ours.p99, theirs.p99, duration)}, and the hit rate ${against(best.hit_rate, second.hit_rate, percent)}.`,
  ];
}

/** @param {[string, Routed][]} rules @param {number} floor the least mean that any router could have */
function firstTokenParts(rules, floor) {
  const serving = rules.map(([, rule]) => rule.ttft_s.mean - rule.mean_wait_s);
  return barChart(
    "Where the mean time to first token goes",
    rules.map(([name]) => name),
    [
      ["The floor", serving.map((time) => Math.min(time, floor))],
      ["Misses, fetches and slower workers", serving.map((time) => Math.max(time - floor, 0))],
      ["Waiting behind other prompts", rules.map(([, rule]) => rule.mean_wait_s)],
    ],
    { ...DURATION_AXIS, stacked: true },
  );
}

/** @param {RoutingReport} report */
function routingReport({ policies, requests, workers, load, floor, curve_requests }) {
  const rules = Object.entries(policies).sort((a, b) => a[1].ttft_s.mean - b[1].ttft_s.mean);
  const [finding, more] = routingFinding(rules);
  // An overloaded policy is a hundred times slower than the rest.
  const time = { format: duration, logarithmic: true };
  const atOnce = "There is no curve: the requests arrive at once.";
  /** @param {(rule: Routed) => Series["points"]} points */
  const lines = (points) => rules.map(([name, rule]) => ({ name, points: points(rule) }));
  /** @param {[string, {ttft_s: Times, hit_rate: number, busy?: number}]} rule */
  const row = ([name, { ttft_s, hit_rate, busy }]) => [
    name,
    ...[ttft_s.mean, ttft_s.p50, ttft_s.p95, ttft_s.p99].map(duration),
    percent(hit_rate),
    shown(busy, percent),
  ];
  const curve = lineChart(
    "P95 time to first token against load",
    { title: "Prefill load, without a cache", format: percent, step: () => 0.25 },
    time,
    atOnce,
  ).show(lines((rule) => rule.load_curve.map((point) => [point.load, point.p95_s])));
  if (curve_requests < requests) curve.append(note(`The first ${count(curve_requests)} requests.`));
  return [
    el("h1", {}, finding),
    el("p", {}, more),
    note(
      `Simulated: ${counted(requests, "request")} on ${counted(workers, "worker")}, at ${percent(load)} prefill load.`,
    ),
    card(
      "Time to first token",
      table(
        ["Policy", "#Mean", "#P50", "#P95", "#P99", "#Hit rate", "#Workers busy"],
        [...rules.map(row), row(["The floor", floor])],
      ),
      note("The floor has an infinite cache and no waiting: no router can do better."),
    ),
    grid(
      distributionChart(
        "Distribution of time to first token",
        "requests",
        rules.map(([name, rule]) => [name, rule.ttft_percentiles_s]),
        time,
      ),
      lineChart(
        "P95 time to first token, by arrival",
        { ...DURATION_AXIS, title: "Since the first request" },
        time,
        atOnce,
      ).show(
        lines(({ timeline }) => timeline.p95_s.map((p95, step) => [step * timeline.step_s, p95])),
      ),
      firstTokenParts(rules, floor.ttft_s.mean),
      curve,
    ),
  ];
}
