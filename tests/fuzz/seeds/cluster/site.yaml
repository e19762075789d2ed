version: 1
gpu_types:
  Z1: {memory: 48Gi, tflops: 362.5, max_watts: 350, min_watts: 100, idle_watts: 30}
node_types:
  small:
    gpu: Z1
    gpus: 2
    cpus: 64
    memory: 512Gi
    layout: [{links: X NV4, nic: 0, numa: 0}, {links: NV4 X, nic: 0, numa: 1}]
nodes:
  - names: gpu-[01-04]
    type: dgx-h100
    fabric: [leaf-1, spine]
    rack: r1
    nvlink_domain: nvl-1
    datasets: [web]
  - {names: s1, type: small, fabric: [leaf-2, spine], rack: Süd}
tiers:
  - {oversubscription: 2.5, latency: 5us, efficiency: 0.9}
cables:
  - {from: leaf-1, to: "gpu-[01-04]", adapter: mlx5_0, speed: 400Gb/s}
power:
  - name: r1
    limit: 42.5kW
    parent: row-a
    schedule: [{from: "09:00", to: "17:30", limit: 30kW}]
  - {name: row-a, limit: 900kW}
workloads:
  - {name: train, draw: 0.9, speeds: [0, 0.75, 1]}
storage_bandwidth: 50GB/s
