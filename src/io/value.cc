#include "io/value.h"

#include <fmt/core.h>

#include <algorithm>

namespace wattle {

Value::Value(double number) : kind_(kBare), text_(fmt::format("{:.12g}", number)) {}

Value::Value(const std::vector<std::string>& texts)
    : kind_(kList), items_(texts.begin(), texts.end()) {}

Value Value::list(std::initializer_list<Value> items) {
  Value result(kList);
  result.items_ = items;
  return result;
}

Value Value::map(std::initializer_list<std::pair<std::string_view, Value>> entries) {
  Value result(kMap);
  for (const auto& [key, item] : entries) result.add(key, item);
  return result;
}

const Value& Value::operator[](std::string_view key) const {
  static const Value kAbsent;
  if (kind_ != kMap) return kAbsent;
  const auto found = std::ranges::find(items_, key, &Value::key_);
  return found == items_.end() ? kAbsent : *found;
}

Value& Value::set(std::string_view key, Value item) {
  kind_ = kMap;
  item.key_ = key;
  const auto found = std::ranges::find(items_, item.key_, &Value::key_);
  return found == items_.end() ? items_.emplace_back(std::move(item)) : *found = std::move(item);
}

void Value::add(std::string_view key, Value item) {
  item.key_ = key;
  items_.push_back(std::move(item));
}

}  // namespace wattle
