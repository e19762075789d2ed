#pragma once

#include <cstdio>
#include <string>
#include <string_view>

#include "base/error.h"

namespace wattle {

struct TextFile {
  std::string name;
  std::string text;

  // Calls `visit(line, location)` for each line, without its ending.
  template <class Visit>
  void for_each_line(Visit visit) const {
    Location where{name, 0};
    for (std::string_view rest = text; !rest.empty();) {
      ++where.line;
      visit(take_line(rest), where);
    }
  }
  // Removes one line from the front of `rest`, whether it ends in LF, CRLF or CR.
  static std::string_view take_line(std::string_view& rest);
};

// A UTF-8 file without its byte-order mark; "-" is standard input. Throws InputError.
TextFile read_text_file(const std::string& path);

// Output that replaces `path` whole on `commit`, and otherwise leaves it as it was, whatever ends
// the program. An empty path or "-" is standard output.
class OutputFile {
 public:
  // Throws InputError if the place cannot be written to.
  explicit OutputFile(const std::string& path);
  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;
  ~OutputFile();

  // Both throw ServiceError.
  void write(std::string_view text);
  void commit();

 private:
  [[noreturn]] void fail() const;

  std::string path_;
  std::string temporary_;  // empty when writing to a stream or device
  std::FILE* stream_ = stdout;
};

void write_output(const std::string& path, std::string_view text);

}  // namespace wattle
