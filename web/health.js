const NO_TELEMETRY =
  "No source reports this. Give wattle serve --prometheus or --scrape, or run agents.";
/** @param {string} title @param {Findings} findings */
function findingsCard(title, { total, items }) {
  const rows = items.map(({ kind, subject, text }) => [
    spelt(kind),
    kind === "idle_job" ? jobLink(subject) : subject,
    text,
  ]);
  return card(
    title,
    total ? table(["Kind", "Where", "What"], rows) : note("None found."),
    total > items.length && note(`And ${count(total - items.length)} more.`),
  );
}

/** @returns {View} */
function healthView() {
  const findings = grid();
  const charts = [
    historyChart(
      "GPU utilisation and memory",
      { format: percent },
      (s) => ({ Utilisation: s.gpu_utilization, Memory: s.gpu_memory }),
      NO_TELEMETRY,
    ),
    historyChart(
      "Hottest GPU",
      { format: celsius },
      (s) => ({ Temperature: s.hottest_celsius }),
      NO_TELEMETRY,
    ),
    historyChart(
      "Network and storage",
      { format: byteRate },
      (s) => ({ Network: s.network_bytes_per_s, Storage: s.storage_bytes_per_s }),
      NO_TELEMETRY,
    ),
    historyChart(
      "Idle allocations",
      { format: count },
      (s) => ({
        "GPUs held and not used": s.gpu_utilization === null ? null : s.idle_allocated_gpus,
      }),
      NO_TELEMETRY,
    ),
  ];
  return {
    root: el(
      "div",
      {},
      el("h1", {}, "Health"),
      findings,
      grid(...charts.map((chart) => chart.root)),
    ),
    async update(overview) {
      for (const chart of charts) chart.update(overview);
      const found = await api("findings");
      fill(
        findings,
        findingsCard("Alarms and idle jobs", found.alarms),
        findingsCard("Wiring faults", found.wiring_faults),
      );
    },
  };
}
