#pragma once

#include <string>

#include "placement/request.h"
#include "placement/vacancy.h"

namespace wattle {

// Why a demand that no variant could place does not fit, with numbers. `empty` says that the
// vacancy is the whole idle cluster, so that the answer is about hardware and not about load.
std::string explain_refusal(Vacancy& vacancy, const Demand& demand,
                            std::span<const Variant> variants, Marks barred, bool empty);

}  // namespace wattle
