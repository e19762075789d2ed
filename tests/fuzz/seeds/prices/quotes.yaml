version: 1
currency: USD
years: 5
electricity: 0.12 # for each kWh
pue: 1.3
upkeep: 8% # of the purchase price, each year
node_types:
  l40s-4: {gpu: L40S, gpus: 4, cpus: 64, memory: 512Gi, nvme: 4Ti, rated_watts: 2400, base_watts: 500}
nodes:
  dgx-a100: 160k
  dgx-h100: {price: 300k, usable_tflops: 790}
  l40s-4: {price: 50k, height: 2}
networks:
  infiniband: {switch: 30k, cable: 1500, ports: 64}
  roce: {switch: 20k, cable: 1000, ports: 64}
rack: 10k
storage: {per_tb: 300, per_gb_s: 3000}
