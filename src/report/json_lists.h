#pragma once

#include <functional>
#include <optional>

#include "io/value.h"

namespace wattle {

template <class Items, class Convert>
Value list_json(const Items& items, Convert convert) {
  Value list = Value::list();
  for (const auto& item : items) list.add(convert(item));
  return list;
}

// Null if it is absent.
template <class T, class Convert>
Value optional_json(const std::optional<T>& item, Convert convert) {
  return item ? Value(convert(*item)) : Value();
}
template <class T>
Value optional_json(const std::optional<T>& item) {
  return optional_json(item, std::identity());
}

}  // namespace wattle
