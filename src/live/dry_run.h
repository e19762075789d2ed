#pragma once

#include <deque>
#include <map>

#include "cluster/topology.h"
#include "io/value.h"
#include "live/core.h"

namespace wattle {

// Keeps what Wattle would have done beside what happened.
class DryRun : public Service {
 public:
  void applying(const Core& core, const Event& event) override;
  void decided(const Core& core, const std::vector<Decision>& decisions) override;
  void acted(const Core& core, const Action& action) override;

  [[nodiscard]] Value json() const;
  [[nodiscard]] std::string text() const;

 private:
  struct Side {
    std::string nodes;  // empty: it waits
    int leaves = 0;
  };
  struct Row {
    Side planned;
    Side actual;
    std::int64_t sequence = 0;
  };
  Side side_of(const Core& core, const Allocation& allocation);
  Row& row_of(const std::string& job);

  std::optional<Topology> topology_;
  std::map<std::string, Row> rows_;
  std::deque<Action> actions_;
  std::int64_t sequence_ = 0;
};

}  // namespace wattle
