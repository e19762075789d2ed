const NO_TELEMETRY =
  "No source reports this. Give wattle serve --prometheus or --scrape, or run agents.";
/** @param {string} title @param {Findings} findings */
function findingsCard(title, { total, items }) {
  const rows = items.map(({ kind, subject, text }) => [
    spelt(kind),
    kind === "idle_job" && subject ? jobLink(subject) : subject || "–",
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
      "Idle allocations: GPUs held and not used",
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
      /** @type {Record<"alarms" | "wiring_faults", Findings>} */
      const found = await api("findings");
      // The server's own alarms, such as a failed discovery, are not among the findings.
      const own = Object.entries(overview.alarms)
        .filter(([name]) => !found.alarms.items.some(({ kind }) => kind === name))
        .map(([kind, text]) => ({ kind, subject: "", text }));
      const alarms = {
        total: own.length + found.alarms.total,
        items: [...own, ...found.alarms.items],
      };
      fill(
        findings,
        findingsCard("Alarms and idle jobs", alarms),
        findingsCard("Wiring faults", found.wiring_faults),
      );
    },
  };
}
