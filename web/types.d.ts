// The documents of openapi.yaml and of reports. The scripts share one scope, in the order that
// src/web/web_files.cc joins them.
declare const Chart: typeof import("chart.js").Chart;

type Figure = number | null;
type Child = Node | string | null | false;
type Format = (value: number) => string;
type Percentiles = { p50: Figure; p95: Figure; p99: Figure };
type Series = { name: string; points: [number, Figure][]; dashed?: boolean };
type Axis = { title?: string; format: Format; step?: (span: number) => number };
type View = { root: HTMLElement; update(overview: Overview): Promise<void> | void };

interface Survey {
  time_s: number;
  gpus: number;
  gpu_accounts: Record<string, number>;
  fragmentation: number;
  wait_s: Percentiles & { jobs: number };
  jct_s: Percentiles & { jobs: number };
  preemptions_per_hour: number;
  waiting: Record<string, number>;
  idle_allocated_gpus: number;
  watts: number;
  gpu_utilization: Figure;
  gpu_memory: Figure;
  hottest_celsius: Figure;
  network_bytes_per_s: Figure;
  storage_bytes_per_s: Figure;
}

interface Overview {
  policy: string;
  leader: boolean;
  dry_run: boolean;
  demo_speed: Figure;
  paused: Record<string, boolean>;
  alarms: Record<string, string>;
  nodes: number;
  running_jobs: number;
  waiting_jobs: number;
  now: Survey;
  history: Survey[];
}

type Level = { level: string; names: string[]; of_node: number[] };
type Layout = { version: number; names: string[]; gpus: number[]; levels: Level[] };

interface NodeStates {
  version: number;
  job: Figure[];
  job_names: string[];
  held_milligpus: number[];
  out_of_service: boolean[];
  utilization_percent: Figure[];
  celsius: Figure[];
  watts: Figure[];
}

interface Job {
  name: string;
  state: string;
  queue: string;
  reason: string | null;
  starts_in_s: Figure;
  user?: string;
  team?: string;
  gpus?: number;
  time_s?: number;
  submitted_s?: number;
  started_s?: Figure;
  ended_s?: Figure;
  predicted_speed?: Figure;
  kwh?: Figure;
  placement?: {
    node: string;
    gpus: number;
    rack: string;
    nvlink_domain: string;
    fabric: string[];
  }[];
  history?: { time_s: number; event: string; detail: string }[];
}

type JobList = { time_s: number; total: number; jobs: Job[] };
type Feed = {
  name: string;
  parent: string | null;
  watts: number;
  limit: Figure;
  usual_limit: Figure;
};
type Findings = { total: number; items: { kind: string; subject: string; text: string }[] };

interface RouterState {
  configured: boolean;
  workers_up: number;
  open_requests: number;
  requests: number;
  hit_rate: Figure;
  first_token_s: Percentiles;
  request_s: Percentiles;
}

type Times = { mean: number; p50: number; p95: number; p99: number };

interface Replay {
  policy: string;
  gpus: number;
  jobs: number;
  completed: number;
  rejected: number;
  effective_gpus: number;
  fragmentation: number;
  preemptions: number;
  wait_s: Times;
  jct_s: Times;
  by_size: Record<string, { wait_s: Times }>;
  gpu_accounts: Record<string, number>;
  energy: { kwh: number; cost_per_gpu_hour: number };
  wait_percentiles_s: number[];
  timeline: { step_s: number } & Record<
    "allocated_gpus" | "effective_gpus" | "waiting_jobs" | "watts" | "peak_watts",
    number[]
  >;
  load_curve: { jobs: number; load: number; points: { load: number; wait_s: Times }[] };
}

type Trial = { gpus: number; wait_s: Times };
type QueuePoint = {
  utilization: number;
  erlang_c: { wait_s: Times };
  corrected: { wait_s: Times } | null;
};
type Score = { latency_s: number; throughput_gpus: number };
type Design = {
  node_type: string;
  network: string;
  oversubscription: number;
  cost_per_effective_gpu_hour?: number;
  curve?: Trial[];
};

interface Plan {
  recommendation: string;
  assumptions: string[];
  warnings: string[];
  check: {
    agrees: boolean;
    groups: Record<string, { recorded_wait_s: Times; simulated_wait_s: Times }>;
  } | null;
  curve?: Trial[] | QueuePoint[];
  held_out?: Record<string, Score | null>;
  currency?: string;
  winner?: Design | null;
  designs?: Design[];
}

type ReplayReport = { kind: "replay"; cluster: string; trace: string; replays: Replay[] };
type PlanReport = { kind: "plan"; plan: Plan; evidence: string };
type RoutingReport = {
  kind: "routing";
  requests: number;
  workers: number;
  load: number;
  policies: Record<string, { ttft_s: Times; hit_rate: number }>;
};
