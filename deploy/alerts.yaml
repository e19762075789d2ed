# Prometheus rules. The thresholds are starting points: set them to your own targets.
groups:
  - name: wattle
    rules:
      - alert: WattleHasNoLeader
        expr: absent(wattle_leader == 1)
        for: 5m
        labels: {severity: critical}
        annotations: {summary: "No Wattle server is deciding, so no job starts."}
      - alert: WattleFeedOverLimit
        expr: wattle_power_draw_watts > wattle_power_limit_watts
        for: 2m
        labels: {severity: critical}
        annotations: {summary: "{{ $labels.domain }} draws more than its limit."}
      - alert: WattleAlarm
        expr: wattle_alarm == 1
        for: 10m
        labels: {severity: warning}
        annotations: {summary: "Alarm {{ $labels.name }}: the dashboard's Health page has the cause."}
      - alert: WattlePaused
        expr: wattle_paused == 1
        for: 1h
        labels: {severity: warning}
        annotations: {summary: "Wattle has been paused ({{ $labels.what }}) for an hour."}
      - alert: WattleLongWaits
        expr: wattle_job_wait_recent_seconds{percentile="95"} > 4 * 3600
        for: 1h
        labels: {severity: warning}
        annotations: {summary: "The P95 time to start is {{ $value | humanizeDuration }}."}
      - alert: WattleFragmented
        expr: wattle_fragmentation_ratio > 0.15 and wattle_jobs_waiting > 0
        for: 1h
        labels: {severity: warning}
        annotations: {summary: "Jobs wait while {{ $value | humanizePercentage }} of the GPUs are stranded."}
      - alert: WattlePreemptsOften
        expr: increase(wattle_preemptions_total[1h]) > 0.2 * increase(wattle_jobs_started_total[1h]) + 10
        for: 30m
        labels: {severity: warning}
        annotations: {summary: "More than one job is preempted for every five that start."}
      - alert: WattleIdleAllocations
        expr: wattle_idle_allocated_gpus / wattle_gpus > 0.05
        for: 1h
        labels: {severity: info}
        annotations: {summary: "{{ $value | humanizePercentage }} of the GPUs are held and not used."}
      - alert: WattleWiringFaults
        expr: wattle_wiring_faults > 0
        for: 30m
        labels: {severity: info}
        annotations: {summary: "The wiring has {{ $value }} faults: see wattle check."}
      - alert: WattleRouterWorkerDown
        expr: wattle_router_worker_up == 0
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "Worker {{ $labels.worker }} fails its health checks."}
