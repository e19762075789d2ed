#include <cstdint>

#include "fuzz/readers.h"
#include "io/process.h"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* bytes, std::size_t size) {
  static const wattle::fuzz::Reader kReader =
      wattle::fuzz::readers().at(wattle::environment_variable("WATTLE_READER"));
  wattle::fuzz::refusal_of(kReader, {bytes, bytes + size});
  return 0;
}
