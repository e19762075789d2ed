#include "io/settings.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "base/units.h"

namespace wattle {
namespace {

std::string squashed(std::string_view key) {
  std::string result = key_form(key);
  std::erase(result, '_');
  return result;
}

void set_nested(Value& map, std::string_view key, Value value) {
  const std::size_t dot = key.find('.');
  const Value& old = loosely(map, key.substr(0, dot));
  const std::string name(old.is_null() ? key.substr(0, dot) : old.key());
  if (dot == std::string_view::npos) {
    map.set(name, std::move(value));
  } else {
    set_nested(map.set(name, old.kind() == Value::kMap ? old : Value::map()), key.substr(dot + 1),
               std::move(value));
  }
}

}  // namespace

const Value& loosely(const Value& map, std::string_view key) {
  const Value& exact = map[key];
  if (!exact.is_null() || map.kind() != Value::kMap) return exact;
  const auto found = std::ranges::find(map.items(), squashed(key),
                                       [](const Value& item) { return squashed(item.key()); });
  return found == map.items().end() ? exact : *found;
}

void Settings::assign(std::string_view assignment) {
  const std::size_t equals = assignment.find('=');
  if (equals == std::string_view::npos)
    throw InputError(quote(assignment) + " is not a setting", "write KEY=VALUE");
  const std::string key(trim(assignment.substr(0, equals)));
  const std::string text(trim(assignment.substr(equals + 1)));
  set(key, text.starts_with('[') || text.starts_with('{') ? parse_yaml({key, text}) : Value(text));
}

void Settings::set(std::string_view key, Value value) { set_nested(map_, key, std::move(value)); }

void Settings::inherit(const Settings& defaults) {
  for (const Value& item : defaults.map_.items()) {
    if (loosely(map_, item.key()).is_null()) map_.set(item.key(), item);
  }
}

void Settings::check(std::string_view owner, std::string_view known) const {
  const auto names = words(known);
  for (const Value& item : map_.items()) {
    if (std::ranges::count(names, squashed(item.key()), squashed) > 0) continue;
    throw InputError(
        fmt::format("{} has no setting {}", owner, quote(item.key())),
        names.empty() ? "remove it"
                      : suggest(item.key(), std::vector<std::string>(names.begin(), names.end())));
  }
}

const Value& Settings::operator[](std::string_view key) const {
  const Value* value = &map_;
  for (const std::string_view part : split(key, ".")) value = &loosely(*value, part);
  return *value;
}

std::string Settings::text(std::string_view key, const std::string& fallback) const {
  const Value& value = (*this)[key];
  if (!value.is_null() && !value.is_scalar())
    throw InputError(fmt::format("the setting {} is a list or a map", key), "give one value");
  return value.text().empty() ? fallback : value.text();
}

std::string Settings::required(std::string_view key) const {
  std::string value = text(key);
  if (value.empty()) throw InputError(fmt::format("{} is not set", key), "give it a value");
  return value;
}

std::vector<std::string> Settings::texts(std::string_view key) const {
  const Value& value = (*this)[key];
  const auto pieces = words(value.text(), ",");
  std::vector<std::string> result(pieces.begin(), pieces.end());
  for (const Value& item : value.items()) result.push_back(item.text());
  return result;
}

bool Settings::flag(std::string_view key, bool fallback) const {
  return read(key, parse_flag, fallback);
}

}  // namespace wattle
