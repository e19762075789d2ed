version: 1
gpu_types:
  Z1: {memory: 48Gi, tflops: 360, nvlink_bandwidth: 50GB/s, pcie_bandwidth: 25GB/s,
       link_latency: 2us, max_watts: 350, min_watts: 100, idle_watts: 30}
node_types:
  small: {gpu: Z1, gpus: 2, cpus: 64, memory: 512Gi, nics: 1, nic_bandwidth: 200Gb/s, nvme: 4Ti,
          nvme_bandwidth: 6GB/s, rated_watts: 1800, base_watts: 400, cpu_watts: 500,
          limit_watts: 1700,
          layout: [{links: X NV4, nic: eth0, numa: 0}, {links: NV4 X, nic: eth0, numa: 1}]}
  gb200-tray: {module_limit: 2500}
tiers:
  - {latency: 3us, efficiency: 0.9, oversubscription: 2}
storage_bandwidth: 100GB/s
time_slice_overhead: 5%
nodes:
  - {names: "gpu-[1-4]", type: dgx-h100, fabric: [leaf-1, spine], rack: r1, driver: "570", cuda: "12"}
  - {names: "tray-[1-4]", type: gb200-tray, fabric: [leaf-2, spine], rack: r2, nvlink_domain: nvl-1,
     nvlink_subdomain: half-1}
  - {names: edge, type: small, fabric: [leaf-2, spine], datasets: [images], instance: i-01}
power:
  - {name: r1, limit: 30kW, cooling: 28kW, parent: row}
  - {name: r2, limit: 24kW, parent: row}
  - {name: row, limit: 60kW, other_load: 2kW, lowest_limit: 50kW,
     schedule: [{from: "17:00", to: "21:00", limit: 55kW}]}
workloads:
  - {name: ranking, gpu: H100, draw: 80%, speeds: [0, 0.45, 0.75, 0.92, 1]}
cables:
  - {from: leaf-1, to: "gpu-[1-4]", adapter: mlx5_0, speed: 400Gb/s}
  - {from: leaf-1, to: spine, count: 2, speed: 400Gb/s}
