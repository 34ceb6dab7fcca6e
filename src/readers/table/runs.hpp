#pragma once

#include <algorithm>
#include <functional>
#include <span>

namespace hsde {

/// Calls `visit` on each run of consecutive `items` that have the same `key`.
template <class Item, class Key, class Visit>
void for_each_run(std::span<Item> items, Key key, Visit visit) {
  for (auto first = items.begin(); first != items.end();) {
    const auto last = std::find_if(first + 1, items.end(), [&](const Item& item) {
      return std::invoke(key, item) != std::invoke(key, *first);
    });
    visit(std::span<Item>(first, last));
    first = last;
  }
}

}  // namespace hsde
