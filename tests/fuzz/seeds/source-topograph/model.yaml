switches:
  top:
    switches: [l1, l2]
blocks:
  - switch: l1
    nodes: ["n[1-2]"]
    annotations:
      accelerator.topology.test/domain: nvl1
  - switch: l2
    nodes: [n3]
