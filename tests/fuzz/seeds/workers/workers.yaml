defaults: {model_size: 8B}
workers:
  - {node: gpu-01, url: "http://127.0.0.1:8000", events: 5557, events_replay: 5558}
  - {node: gpu-02, url: "http://[::1]:8001/v1", speed: 0.8, role: decode}
