#pragma once

#include "base/statistics.h"
#include "io/value.h"

namespace wattle {

inline Value times_json(const Distribution& times) {
  return Value::map({{"mean", times.mean},
                     {"p50", times.p50},
                     {"p95", times.p95},
                     {"p99", times.p99},
                     {"max", times.max}});
}

}  // namespace wattle
