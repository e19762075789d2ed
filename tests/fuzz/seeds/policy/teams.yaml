version: 1
queues:
  interactive: {takes_gpus: 2, takes_time: 1h, max_run_time: 2h, headroom: auto}
  batch: {target_wait: 12h, rate_limit: 500 per 5m}
teams:
  research:
    weight: 2
    guaranteed: 50%
    teams:
      vision: {users: [user-1, user-2], max_gpus: 40%}
      language: {users: [user-3, user-4]}
  product: {users: [user-5, user-6], guaranteed: 25%}
user_rate_limit: 50 per 5m
preemption: {grace: 45s, min_run_time: 10m, max_per_job: 3}
