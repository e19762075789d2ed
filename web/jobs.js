const JOBS_ON_A_PAGE = 50;

/** @param {string} name */
const jobLink = (name) => el("a", { href: link("job", { name }) }, name);
/** @param {Job} job */
const startEstimate = (job) =>
  job.reason === null
    ? "…"
    : job.starts_in_s === null
      ? "unknown"
      : duration(Math.round(job.starts_in_s));
/** @param {Job} job @param {number} now */
const waited = (job, now) =>
  shown(job.submitted_s, (submitted) =>
    duration(Math.round((job.started_s ?? job.ended_s ?? now) - submitted)),
  );

/** @param {string} name @returns {Promise<Job | null>} */
const findJob = (name) => api("job", { name });

/** @param {JobList} list @param {boolean} waiting */
function jobsTable({ jobs, time_s }, waiting) {
  return table(
    [
      "Job",
      "User",
      "Queue",
      "#GPUs",
      "#Waited",
      ...(waiting ? ["#Starts in", "Reason"] : ["#Speed", "State"]),
    ],
    jobs.map((job) => [
      jobLink(job.name),
      job.user || "–",
      job.queue,
      shown(job.gpus, count),
      waited(job, time_s),
      ...(waiting
        ? [startEstimate(job), job.reason ?? "being worked out…"]
        : [shown(job.predicted_speed, percent), job.state]),
    ]),
  );
}

function submitForm() {
  /** @param {string} label @param {Record<string, string>} attributes */
  const field = (label, attributes) => el("label", {}, label, el("input", attributes));
  const problem = el("p", { role: "alert", class: "problem" });
  const form = el(
    "form",
    { class: "controls" },
    field("Name", { name: "name" }),
    field("User", { name: "user" }),
    field("GPUs", { name: "gpus", value: "16", required: "" }),
    field("Duration", { name: "duration", value: "2h" }),
    field("Priority", { name: "priority" }),
    field("Operator's token, if any", { name: "token", type: "password", autocomplete: "off" }),
    el("button", {}, "Submit"),
  );
  form.onsubmit = async (event) => {
    event.preventDefault();
    const { token, ...job } = Object.fromEntries(new FormData(form));
    try {
      const reply = await fetch("v1/jobs", {
        method: "POST",
        body: JSON.stringify(job),
        headers: token ? { Authorization: `Bearer ${token}` } : {},
      });
      if (reply.ok) location.hash = link("job", { name: (await reply.json()).name });
      else fill(problem, await reply.text());
    } catch {
      fill(problem, "The server cannot be reached.");
    }
  };
  return el(
    "details",
    { class: "card", hidden: "" },
    el("summary", {}, "Submit a job to the demo"),
    form,
    problem,
  );
}

/** @returns {View} */
function queueView() {
  const [results, form] = [el("section", { class: "card" }), submitForm()];
  const states = { waiting: "Waiting", running: "Running", ended: "Ended lately", all: "All" };
  const controls = el(
    "div",
    { class: "controls" },
    textField("Search jobs, users, teams and queues", "search"),
    choice("Show", "state", states),
  );
  return {
    root: el("div", {}, el("h1", {}, "Queue"), form, controls, results),
    async update(overview) {
      form.hidden = overview.demo_speed === null;
      const query = { state: setting("state") || "waiting", search: setting("search") };
      const offset = Number(setting("offset")) || 0;
      /** @type {JobList} */
      const list = await api("jobs", {
        ...query,
        offset: String(offset),
        limit: String(JOBS_ON_A_PAGE),
      });
      /** @param {string} text @param {number} from */
      const pager = (text, from) =>
        el(
          "a",
          { class: "chip", href: link("queue", { ...query, offset: String(Math.max(from, 0)) }) },
          text,
        );
      const last = offset + list.jobs.length;
      const nothing = query.search
        ? "No such job matches. Try showing all."
        : "There are no such jobs.";
      fill(
        results,
        note(
          list.jobs.length
            ? `${count(offset + 1)} to ${count(last)} of ${counted(list.total, "job")} `
            : nothing,
          offset > 0 && pager("Previous", offset - JOBS_ON_A_PAGE),
          last < list.total && pager("Next", last),
          list.total > 0 &&
            el(
              "a",
              {
                class: "chip",
                href: `v1/jobs.csv?${new URLSearchParams({ ...query, limit: "1000" })}`,
              },
              list.total > 1000 ? "CSV of the first 1,000" : "CSV",
            ),
        ),
        list.jobs.length > 0 && jobsTable(list, query.state === "waiting"),
      );
    },
  };
}

/** @param {Job} job */
function jobPage(job) {
  const { placement = [], history = [] } = job;
  const start =
    job.starts_in_s === null
      ? "There is no estimate of its start yet."
      : `It should start in about ${startEstimate(job)}.`;
  return [
    el("h1", {}, job.name, " ", el("span", { class: `state ${job.state}` }, job.state)),
    el(
      "div",
      {},
      job.state === "waiting" &&
        card(
          "Why it waits",
          el("p", { id: "reason" }, `It waits because ${job.reason}.`),
          note(start),
        ),
    ),
    grid(
      tile("Job", [
        ["GPUs", shown(job.gpus, count)],
        ["Queue", job.queue || "–"],
        ["User", job.user || "–"],
        ["Team", job.team || "–"],
      ]),
      tile("Run", [
        ["Waited", waited(job, job.time_s ?? 0)],
        ["Predicted speed", shown(job.predicted_speed, percent)],
        ["Energy", shown(job.kwh, energy)],
      ]),
      card(
        "Placement",
        note(el("a", { href: link("map", { job: job.name }) }, "Show on the map")),
        placement.length
          ? table(
              ["Node", "#GPUs", "Rack", "NVLink", "Fabric"],
              placement.map((on) => [
                on.node,
                count(on.gpus),
                on.rack || "–",
                on.nvlink_domain || "–",
                on.fabric.join(" › ") || "–",
              ]),
            )
          : note("It has no nodes."),
      ),
      card(
        "History",
        history.length
          ? table(
              ["Time", "Event"],
              history.map((entry) => [
                moment(entry.time_s),
                [spelt(entry.event), entry.detail]
                  .filter(Boolean)
                  .join(entry.event === "started" ? " " : ": "),
              ]),
            )
          : note("It has not reached the scheduler yet."),
      ),
    ),
  ];
}

/** @returns {View} */
function jobView() {
  const root = el("div");
  return {
    root,
    async update() {
      const job = await findJob(setting("name"));
      fill(
        root,
        ...(job
          ? jobPage(job)
          : [
              el("h1", {}, "No such job"),
              note(
                `The server knows no job “${setting("name")}”. It remembers the last 5,000 that have ended since it started.`,
              ),
            ]),
      );
    },
  };
}
