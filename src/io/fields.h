#pragma once

#include <optional>
#include <string>
#include <vector>

#include "io/value.h"

namespace wattle {

// Reads one map of a user's document. Keys match in any case, and every error names its line.
class Fields {
 public:
  // Throws InputError if `map` is not a map, or has a key that is not among `known`.
  Fields(const Value& map, std::string file, const std::vector<std::string>& known);

  // Null if it is absent or empty.
  const Value& operator[](std::string_view key) const;
  [[nodiscard]] Location where(std::string_view key = {}) const;

  // Sets `target` to what `parse` makes of the key's text, if the key is there.
  template <class Target, class Parse>
  void read(std::string_view key, Target& target, Parse parse) const {
    if ((*this)[key].is_null()) return;
    target = located(where(key), key, [&] { return parse(text(key)); });
  }
  // Empty if absent.
  [[nodiscard]] std::string text(std::string_view key) const;
  [[nodiscard]] std::string required_text(std::string_view key) const;
  // A list of scalars, or one scalar.
  [[nodiscard]] std::vector<std::string> texts(std::string_view key) const;
  // The items of a list or of a map with free keys; none if absent.
  [[nodiscard]] const std::vector<Value>& items(std::string_view key, Value::Kind kind) const;
  // Reads an item of this document.
  [[nodiscard]] Fields nested(const Value& map, const std::vector<std::string>& known) const {
    return {map, file_, known};
  }

 private:
  const Value& map_;
  std::string file_;
  std::vector<std::string> keys_;  // of its items, in `key_form`
};

// For a map of another tool's, which may have more keys. Throws InputError for a misspelt one.
void refuse_misspelt_keys(const Value& map, const std::string& file,
                          const std::vector<std::string>& known);

}  // namespace wattle
