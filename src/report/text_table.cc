#include "report/text_table.h"

#include <fmt/core.h>

#include <algorithm>

namespace wattle {

TextTable::TextTable(std::vector<std::string> header, std::string alignments)
    : alignments_(std::move(alignments)) {
  if (!header.empty()) rows_.push_back(std::move(header));
}

std::string TextTable::text() const {
  std::vector<std::size_t> widths;
  for (const auto& row : rows_) {
    widths.resize(std::max(widths.size(), row.size()));
    for (std::size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], row[i].size());
  }
  std::string text;
  for (const auto& row : rows_) {
    std::string line;
    for (std::size_t i = 0; i < row.size(); ++i) {
      const bool left = alignments_[std::min(i, alignments_.size() - 1)] == '<';
      line += left ? fmt::format("{:<{}}  ", row[i], widths[i])
                   : fmt::format("{:>{}}  ", row[i], widths[i]);
    }
    // Names come from users' files, and must not drive the terminal.
    std::ranges::replace_if(line, [](unsigned char c) { return c < ' '; }, '?');
    text += line.substr(0, line.find_last_not_of(' ') + 1) + "\n";
  }
  return text;
}

std::string percent(double share) { return fmt::format("{:.1f}%", 100 * share); }

}  // namespace wattle
