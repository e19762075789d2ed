#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "io/value.h"

namespace wattle {

// The item of a map whose key is `key` in any style: blockSizes, block_sizes or block-sizes.
const Value& loosely(const Value& map, std::string_view key);

// The parameters of one source or export, from flags, a config file or a request. Keys match in any
// style, so Topograph's spellings work, and "a.b" looks inside the map "a".
class Settings {
 public:
  Settings() = default;
  explicit Settings(Value map) : map_(std::move(map)) {}

  // From KEY=VALUE, where VALUE may be YAML in brackets or braces. Throws InputError.
  void assign(std::string_view assignment);
  void set(std::string_view key, Value value);
  // Takes those of `defaults` that it does not have.
  void inherit(const Settings& defaults);
  // Throws InputError for a key that is not among the words of `known`.
  void check(std::string_view owner, std::string_view known) const;

  const Value& operator[](std::string_view key) const;
  [[nodiscard]] const Value& all() const { return map_; }
  [[nodiscard]] std::string text(std::string_view key, const std::string& fallback = "") const;
  // Throws InputError if it is absent.
  [[nodiscard]] std::string required(std::string_view key) const;
  // A list, or one text split by commas.
  [[nodiscard]] std::vector<std::string> texts(std::string_view key) const;
  [[nodiscard]] bool flag(std::string_view key, bool fallback = false) const;

  // What `parse` makes of the key's text. Its InputErrors name the key.
  template <class Parse, class Result>
  Result read(std::string_view key, Parse parse, Result fallback) const {
    try {
      return (*this)[key].is_null() ? fallback : parse(text(key));
    } catch (const InputError& error) {
      throw error.in(key);
    }
  }

 private:
  Value map_ = Value::map();
};

}  // namespace wattle
