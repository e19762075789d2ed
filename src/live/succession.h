#pragma once

#include <optional>
#include <string>

#include "live/core.h"

namespace wattle {

// What must outlive this process and is not in the cluster: past use for fair share, and the
// operator's pauses.
std::string note_for_successor(const Core& core);
// A note that cannot be read is logged and skipped.
void take_note(Core& core, const std::string& note);
// Nothing if the note cannot be read.
std::optional<Pause> pause_in_note(const std::string& note);

}  // namespace wattle
