#include "live/succession.h"

#include <algorithm>

#include "io/console.h"
#include "io/timestamp.h"
#include "io/value.h"

namespace wattle {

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

void take_note(Core& core, const std::string& note, bool with_usage) {
  if (note.empty()) return;
  try {
    const Value document = parse_json(note);
    const auto is_paused = [&](const char* what) {
      return document["paused"][what].text() == "true";
    };
    core.set_pause(
        {is_paused("preemption"), is_paused("caps"), is_paused("all"), is_paused("released")});
    if (!with_usage) return;
    UsageRestored restored{.at = parse_timestamp(document["at"].text())};
    for (const Value& account : document["usage"].items())
      restored.usage[account.key()] = parse_number(account.text());
    core.apply(std::move(restored));
  } catch (const std::runtime_error& error) {
    if (with_usage) log_line(std::string("cannot read the last leader's note: ") + error.what());
  }
}

}  // namespace wattle
