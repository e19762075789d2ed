#include "history/recording.h"

#include <fstream>

#include "history/field_words.h"
#include "io/file.h"
#include "scheduler/scheduler.h"

namespace wattle {
namespace {

constexpr std::string_view kFirstWord = "wattle-recording ";

// Decisions are compared by value, so each line of them stands alone.
std::string decisions_text(std::vector<Decision> decisions) {
  FieldWords fields;
  fields.pass(decisions);
  return fields.take();
}

}  // namespace

struct Recording::State {
  std::ofstream file;
  FieldWords fields;
};

Recording::Recording(const std::string& path, const Policy& policy)
    : state_(std::make_unique<State>()) {
  state_->file.open(path);
  if (!state_->file) throw InputError({path}, "cannot be written", "choose another path");
  Policy copy = policy;
  state_->fields.pass(copy);
  state_->file << kFirstWord << state_->fields.take() << '\n';
}

Recording::~Recording() = default;

void Recording::add(Time now, const Event& event) {
  Event copy = event;
  state_->fields.pass(copy);
  state_->file << "event " << now.count() << ' ' << state_->fields.take() << '\n';
}

void Recording::add(Time now, const std::vector<Decision>& decisions) {
  state_->file << "decided " << now.count() << ' ' << decisions_text(decisions) << '\n';
}

bool Recording::flush() { return state_->file.flush().good(); }

Verdict verify_recording(const std::string& path) {
  TextFile file = read_text_file(path);
  if (!file.text.starts_with(kFirstWord))
    throw InputError({path}, "this is not a recording", "make one with wattle serve --record");
  // A process that was killed leaves half a line.
  file.text.erase(file.text.rfind('\n') + 1);
  std::optional<Scheduler> scheduler;
  FieldWords fields;
  Verdict verdict;
  file.for_each_line([&](std::string_view line, const Location& where) {
    if (verdict.differing_line > 0) return;
    located(where, "", [&] {
      fields.read_from(line.substr(line.find(' ') + 1));
      if (!scheduler)
        return static_cast<void>(
            scheduler.emplace(std::make_shared<const Cluster>(), fields.next<Policy>()));
      const auto now = fields.next<Time>();
      if (line.starts_with("event")) {
        ++verdict.events;
        return scheduler->apply(now, fields.next<Event>());
      }
      const std::vector<Decision> decisions = scheduler->decide(now);
      verdict.decisions += std::ssize(decisions);
      if (decisions_text(decisions) != fields.rest()) verdict.differing_line = where.line;
    });
  });
  return verdict;
}

}  // namespace wattle
