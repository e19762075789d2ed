#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>

#include "io/file.h"

namespace wattle {

// What ibnetdiscover printed, by GUID. In its -p form each port of an adapter has its own.
struct InfinibandDump {
  struct Device {
    bool is_switch = false;
    std::string description;
    std::map<int, std::uint64_t> peers;  // by port
  };
  std::map<std::uint64_t, Device> devices;
};

// Adds one subnet's output, in the default or the -p form. Throws InputError.
void read_infiniband_dump(const TextFile& file, InfinibandDump& dump, Warnings& warnings);

}  // namespace wattle
