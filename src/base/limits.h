#pragma once

#include <cstdint>

// Input past these is refused at once. docs/files.md lists them.
namespace wattle::limits {

constexpr std::int64_t kFileBytes = std::int64_t{1} << 30;
constexpr std::int64_t kDocumentBytes = std::int64_t{64} << 20;
constexpr std::int64_t kRequestBytes = std::int64_t{16} << 20;
constexpr std::int64_t kAllRequestBytes = std::int64_t{128} << 20;
constexpr int kRequestValues = 500'000;
constexpr int kRequestsPerSecond = 1000;
constexpr int kConnections = 512;
constexpr int kDocumentDepth = 32;
constexpr int kDocumentValues = 4'000'000;
constexpr int kNodes = 200'000;
constexpr int kListedNames = 4'000'000;
constexpr int kColumns = 20'000;
constexpr int kCables = 2'000'000;
constexpr int kNameLength = 253;
constexpr int kTiers = 8;
constexpr int kGpusPerNode = 64;
constexpr int kGpusPerJob = 1'000'000;
constexpr int kJobs = 20'000'000;
constexpr int kYears = 300;

}  // namespace wattle::limits
