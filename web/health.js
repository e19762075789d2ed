// The power, health and router pages.
const NO_TELEMETRY =
  "No source reports this. Give wattle serve --prometheus or --scrape, or run agents.";
const MOST_FEEDS_LISTED = 300;

/** Each feed before those below it, and the fullest first. @param {Feed[]} feeds */
function feedRows(feeds) {
  const load = (/** @type {Feed} */ feed) => (feed.limit ? feed.watts / feed.limit : 0);
  /** @type {Map<string | null, Feed[]>} */
  const children = new Map(feeds.map((feed) => [feed.parent, []]));
  for (const feed of feeds.length > 40 ? [...feeds].sort((a, b) => load(b) - load(a)) : feeds)
    children.get(feed.parent)?.push(feed);
  /** @param {string | null} parent @param {number} depth @returns {HTMLElement[]} */
  const below = (parent, depth) =>
    (children.get(parent) ?? []).flatMap((feed) => {
      const remarks = [
        load(feed) > 1 && "over its limit",
        feed.limit !== null &&
          feed.limit < (feed.usual_limit ?? 0) &&
          `cut from ${shown(feed.usual_limit, watts)}`,
      ].filter(Boolean);
      const name = el("span", {}, feed.name, el("small", { class: "problem" }, remarks.join(", ")));
      name.style.paddingLeft = `${depth}em`;
      const figure = el(
        "span",
        { class: "number" },
        watts(feed.watts),
        el("small", {}, feed.limit === null ? "no limit" : `of ${watts(feed.limit)}`),
      );
      const row = el("li", {}, name, bar(load(feed), PALETTE[load(feed) > 1 ? 5 : 0]), figure);
      return [row, ...below(feed.name, depth + 1)];
    });
  return below(null, 0);
}

/** @returns {View} */
function powerView() {
  const tree = el("div");
  const chart = historyChart("Draw of all nodes", { format: watts }, (s) => ({ Draw: s.watts }));
  return {
    root: el(
      "div",
      {},
      el("h1", {}, "Power"),
      note("Measured where a source reports it, and otherwise as expected of the jobs."),
      grid(card("Draw against limit", tree), chart.root),
    ),
    async update(overview) {
      chart.update(overview);
      const rows = feedRows((await api("feeds")).feeds);
      fill(
        tree,
        rows.length
          ? el("ul", { class: "bars" }, ...rows.slice(0, MOST_FEEDS_LISTED))
          : note("The cluster has no power domains. Add them to its file."),
        rows.length > MOST_FEEDS_LISTED &&
          note(
            `The fullest come first. ${count(rows.length - MOST_FEEDS_LISTED)} more are in wattle power.`,
          ),
      );
    },
  };
}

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

/** @returns {View} */
function routerView() {
  const tiles = el("div", { class: "grid tiles" });
  return {
    root: el("div", {}, el("h1", {}, "Inference router"), tiles),
    async update() {
      /** @type {RouterState} */
      const router = await api("router");
      if (!router.configured)
        return fill(
          tiles,
          card(
            "No router is connected",
            note("Give wattle serve --router, with the address of a wattle route."),
          ),
        );
      const since = "Since the router started";
      fill(
        tiles,
        tile(
          "Cache",
          [
            ["Hit rate", shown(router.hit_rate, percent)],
            ["Requests", count(router.requests)],
          ],
          since,
        ),
        tile("Time to first token", percentiles(router.first_token_s), since),
        tile("Whole request", percentiles(router.request_s), since),
        tile("Now", [
          ["Workers up", count(router.workers_up)],
          ["Open requests", count(router.open_requests)],
        ]),
      );
    },
  };
}
