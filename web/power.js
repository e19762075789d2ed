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
      const row = el("li", {}, name, bar(load(feed), seriesColour(load(feed) > 1 ? 5 : 0)), figure);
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
