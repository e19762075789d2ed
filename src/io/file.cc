#include "io/file.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <filesystem>
#include <memory>
#include <system_error>

#include "base/limits.h"
#include "base/text.h"
#include "base/units.h"
#include "io/signals.h"

namespace wattle {
namespace {

namespace fs = std::filesystem;

std::string last_error() { return lower(std::generic_category().message(errno)); }

std::string read_all(std::FILE* stream, const Location& where) {
  const auto check_size = [&](std::int64_t bytes) {
    if (bytes <= limits::kFileBytes) return;
    throw InputError(where, "larger than the limit of " + format_bytes(limits::kFileBytes),
                     "cut it into parts");
  };
  std::string text;
  if (struct stat status{}; fstat(fileno(stream), &status) == 0 && S_ISREG(status.st_mode)) {
    check_size(status.st_size);
    text.reserve(status.st_size);
  }
  std::array<char, 1 << 16> block{};
  while (std::feof(stream) == 0) {
    const std::string_view read(block.data(), std::fread(block.data(), 1, block.size(), stream));
    if (std::ferror(stream) != 0)
      throw InputError(where, "cannot be read: " + last_error(), "name a file");
    if (read.find('\0') != std::string_view::npos) {
      throw InputError(where, "not UTF-8 text (it may be UTF-16, a workbook or compressed)",
                       "save it as plain text in UTF-8");
    }
    text += read;
    check_size(std::ssize(text));
  }
  return text;
}

}  // namespace

std::string_view TextFile::take_line(std::string_view& rest) {
  const auto* end = std::ranges::find_if(rest, [](char c) { return c == '\n' || c == '\r'; });
  const std::string_view line(rest.begin(), end);
  rest.remove_prefix(line.size());
  rest.remove_prefix(rest.starts_with("\r\n") ? 2 : std::min<std::size_t>(rest.size(), 1));
  return line;
}

TextFile read_text_file(const std::string& path) {
  TextFile file{path == "-" ? "standard input" : path};
  const std::unique_ptr<std::FILE, int (*)(std::FILE*)> stream(
      std::fopen(path == "-" ? "/dev/stdin" : path.c_str(), "rbe"), &std::fclose);
  if (!stream) throw InputError({file.name}, "cannot be opened: " + last_error(), "check the path");
  file.text = read_all(stream.get(), {file.name});
  if (file.text.starts_with("\xef\xbb\xbf")) file.text.erase(0, 3);
  return file;
}

OutputFile::OutputFile(const std::string& path) : path_(path) {
  if (path.empty() || path == "-") {
    path_ = "standard output";
    return;
  }
  std::error_code ignored;
  const fs::file_status existing = fs::status(path, ignored);
  int descriptor = -1;
  if (fs::exists(existing) && !fs::is_regular_file(existing)) {
    descriptor = open(path.c_str(), O_WRONLY | O_CLOEXEC);
  } else {
    if (fs::exists(existing)) path_ = fs::canonical(path);
    temporary_ = fmt::format("{}.{}.partial", path_, getpid());
    descriptor = open(temporary_.c_str(), O_WRONLY | O_CLOEXEC | O_CREAT | O_EXCL, 0666);
    if (descriptor >= 0 && fs::exists(existing))
      fs::permissions(temporary_, existing.permissions());
  }
  if (descriptor < 0) {
    throw InputError({path}, "cannot be written: " + last_error(), "choose another path");
  }
  stream_ = fdopen(descriptor, "wb");
  if (!temporary_.empty()) remove_on_signal(temporary_.c_str());
}

OutputFile::~OutputFile() {
  if (stream_ != stdout) static_cast<void>(std::fclose(stream_));
  if (temporary_.empty()) return;
  unlink(temporary_.c_str());
  keep_on_signal(temporary_.c_str());
}

void OutputFile::fail() const {
  throw ServiceError(fmt::format("{}: cannot be written: {}", path_, last_error()));
}

void OutputFile::write(std::string_view text) {
  if (std::fwrite(text.data(), 1, text.size(), stream_) != text.size()) fail();
}

void OutputFile::commit() {
  if (std::fflush(stream_) != 0) fail();
  if (temporary_.empty()) return;
  if (fsync(fileno(stream_)) != 0 || std::rename(temporary_.c_str(), path_.c_str()) != 0) fail();
}

void write_output(const std::string& path, std::string_view text) {
  OutputFile output(path);
  output.write(text);
  output.commit();
}

}  // namespace wattle
