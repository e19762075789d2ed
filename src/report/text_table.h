#pragma once

#include <string>
#include <vector>

namespace wattle {

// Columns padded to line up in a terminal.
class TextTable {
 public:
  // `alignments` has < or > for each column; the last one goes for any further columns.
  explicit TextTable(std::vector<std::string> header, std::string alignments = "<>");

  // An empty row is a blank line.
  void add(std::vector<std::string> row) { rows_.push_back(std::move(row)); }
  [[nodiscard]] std::string text() const;

 private:
  std::vector<std::vector<std::string>> rows_;
  std::string alignments_;
};

// "87.5%".
std::string percent(double share);

}  // namespace wattle
