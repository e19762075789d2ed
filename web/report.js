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
  document.title = `Wattle: ${document.querySelector("h1")?.textContent}`;
  for (const chart of Object.values(Chart.instances)) chart.resize();
}

drawReport();
