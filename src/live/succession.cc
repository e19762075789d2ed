#include "live/succession.h"

#include <algorithm>

#include "io/console.h"
#include "io/timestamp.h"
#include "io/value.h"

namespace wattle {
namespace {

Pause read_pause(const Value& paused) {
  const auto is_on = [&](const char* what) { return paused[what].text() == "true"; };
  return {is_on("preemption"), is_on("caps"), is_on("all"), is_on("released")};
}

}  // namespace

std::string note_for_successor(const Core& core) {
  // An object's annotations may take 256 KiB, and the lightest users matter least.
  constexpr std::size_t kMostAccounts = 2000;
  const Usage usage = core.scheduler().usage(core.now());
  std::vector<std::pair<std::string, double>> heaviest(usage.begin(), usage.end());
  std::ranges::stable_sort(heaviest, std::greater(),
                           [](const auto& entry) { return entry.second; });
  heaviest.resize(std::min(heaviest.size(), kMostAccounts));
  Value used = Value::map();
  for (const auto& [name, gpu_seconds] : heaviest)
    used.add(name, static_cast<std::int64_t>(gpu_seconds));
  return to_compact_json(Value::map({{"at", format_timestamp(core.now())},
                                     {"paused", pause_json(core.pause())},
                                     {"usage", used}}));
}

void take_note(Core& core, const std::string& note) {
  if (note.empty()) return;
  try {
    const Value document = parse_json(note);
    core.set_pause(read_pause(document["paused"]));
    UsageRestored restored{.at = parse_timestamp(document["at"].text())};
    for (const Value& account : document["usage"].items())
      restored.usage[account.key()] = parse_number(account.text());
    core.apply(std::move(restored));
  } catch (const std::runtime_error& error) {
    log_line(std::string("cannot read the last leader's note: ") + error.what());
  }
}

std::optional<Pause> pause_in_note(const std::string& note) {
  if (note.empty()) return std::nullopt;
  try {
    return read_pause(parse_json(note)["paused"]);
  } catch (const std::runtime_error&) {
    return std::nullopt;
  }
}

}  // namespace wattle
