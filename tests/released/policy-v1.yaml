version: 1
preset: wattle
queues:
  quick: {priority: 1, target_wait: 2m, takes_gpus: 2, takes_time: 1h, max_run_time: 2h,
          headroom: 2, sharing: false, max_running: 50}
  long: {guaranteed: 25%, max_gpus: 48, nodes: "gpu-[1-4],tray-[1-4]", pool: tray-4,
         checkpoint: 2h, rate_limit: 500 per 5m}
namespaces:
  research: {queues: [quick, long], teams: [vision], max_priority: 100}
teams:
  research:
    weight: 2
    guaranteed: 50%
    max_running: 100
    teams:
      vision: {users: [user-1], max_gpus: 16}
user_rate_limit: 50 per 5m
ageing: 7d
fair_share: 2
usage_half_life: 3d
reservations: 4
placement_wait: 10m
preemption: {enabled: true, lower_priority: true, borrowed: true, defragment: false, grace: 30s,
             min_run_time: 5m, max_per_job: 2, max_per_hour: 20, restart_time: 1m}
resizing: false
placement: fastest
order: balanced
power: {mode: managed, caps: true, margin: 2%, wait: 20m, period: 2s, lease: 30s, stale_after: 2m,
        idle_after: 30m, hot_celsius: 85}
