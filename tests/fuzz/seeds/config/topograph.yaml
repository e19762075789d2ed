http: {port: 49021, ssl: false}
requestAggregationDelay: 15s
provider: test
engine: slurm
engineParams: {plugin: topology/block, blockSizes: [2, 4]}
env: {SLURM_CONF: slurm.conf}
allow: {providers: [aws], engines: [k8s], reconfigure: true}
sources:
  - {source: table, files: [nodes.csv], hosts: "gpu-[01-04]"}
exports:
  - {format: slurm-tree, path: topology.conf}
max_loss: 20%
