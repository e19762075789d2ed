#include "io/fields.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"

namespace wattle {

Fields::Fields(const Value& map, std::string file, const std::vector<std::string>& known)
    : map_(map), file_(std::move(file)) {
  if (map.kind() != Value::kMap && !map.is_null()) {
    throw InputError(where(), "expected keys with values here",
                     "write \"key: value\" with any of " + join(known));
  }
  for (const Value& item : map.items()) {
    std::string key = key_form(item.key());
    const Location at{file_, item.line()};
    if (std::ranges::count(known, key, key_form) == 0) {
      throw InputError(at, "unknown key " + quote(item.key()), suggest(key, known));
    }
    if (std::ranges::count(keys_, key) > 0)
      throw InputError(at, quote(key) + " is given twice", "keep one");
    keys_.push_back(std::move(key));
  }
}

const Value& Fields::operator[](std::string_view key) const {
  static const Value kAbsent;
  const auto found = std::ranges::find(keys_, key_form(key));
  return found == keys_.end() ? kAbsent : map_.items()[found - keys_.begin()];
}

Location Fields::where(std::string_view key) const {
  const int line = (*this)[key].line();
  return {file_, line > 0 ? line : map_.line()};
}

std::string Fields::text(std::string_view key) const {
  const Value& value = (*this)[key];
  if (!value.is_null() && !value.is_scalar()) {
    throw InputError(where(key), fmt::format("{} takes a single value", key),
                     "give one, in quotes if it starts with a bracket");
  }
  return std::string(trim(value.text()));
}

std::string Fields::required_text(std::string_view key) const {
  std::string value = text(key);
  if (value.empty())
    throw InputError(where(key), fmt::format("{} is missing", quote(key)), "add it");
  return value;
}

std::vector<std::string> Fields::texts(std::string_view key) const {
  if ((*this)[key].is_scalar()) return {text(key)};
  std::vector<std::string> result;
  for (const Value& item : items(key, Value::kList)) {
    if (trim(item.text()).empty()) {
      throw InputError(where(key), fmt::format("{} has an item that is not a name", key),
                       "write it like [a, b], and quote any name with brackets");
    }
    result.emplace_back(trim(item.text()));
  }
  return result;
}

const std::vector<Value>& Fields::items(std::string_view key, Value::Kind kind) const {
  const Value& value = (*this)[key];
  if (!value.is_null() && value.kind() != kind) {
    const bool list = kind == Value::kList;
    throw InputError(where(key), fmt::format("{} must be a {}", key, list ? "list" : "map"),
                     list ? "start each item with \"- \"" : "write each item as \"name: ...\"");
  }
  return value.items();
}

void refuse_misspelt_keys(const Value& map, const std::string& file,
                          const std::vector<std::string>& known) {
  std::vector<std::string> keys;
  for (const Value& item : map.items()) keys.push_back(item.key());
  located({file, map.line()}, "", [&] { refuse_misspelt(keys, known); });
}

}  // namespace wattle
