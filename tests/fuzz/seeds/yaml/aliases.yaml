a: &x {b: [1, "two\u00e9"], c: ~}
d:
  <<: *x
  e: |
    text
---
- last
