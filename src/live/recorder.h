#pragma once

#include "history/recording.h"
#include "live/core.h"

namespace wattle {

// Writes every event and decision to a recording. A failure to write ends only the recording.
class Recorder : public Service {
 public:
  Recorder(const std::string& path, const Core& core) : recording_(path, core.effective_policy()) {}

  void applying(const Core& core, const Event& event) override {
    recording_.add(core.now(), event);
  }
  void decided(const Core& core, const std::vector<Decision>& decisions) override {
    recording_.add(core.now(), decisions);
  }
  void tick(Core& core) override {
    core.alarms().set("recording", recording_.flush() ? "" : "the recording cannot be written");
  }

 private:
  Recording recording_;
};

}  // namespace wattle
