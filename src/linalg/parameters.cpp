#include "linalg/parameters.hpp"

#include <algorithm>
#include <limits>
#include <utility>

namespace hsde {

Slot Parameters::add(std::string name, Index rows, Index cols, bool learned) {
  const Slot slot{size(), rows, cols};
  blocks_.push_back({std::move(name), slot, learned});
  values_.resize(slot.offset + slot.size(), 0);
  floors_.resize(values_.size(), -std::numeric_limits<double>::infinity());
  return slot;
}

void Parameters::fix_all() {
  for (Block& block : blocks_) block.learned = false;
}

void Parameters::restore_pins() {
  for (const auto& [entry, value] : pins_) values_[entry] = value;
}

void Parameters::copy_blocks(const Parameters& other) {
  for (const Block& from : other.blocks_) {
    for (const Block& to : blocks_) {
      if (to.name != from.name || to.slot.size() != from.slot.size()) continue;
      std::copy_n(other[from.slot].data, from.slot.size(), (*this)[to.slot].data);
    }
  }
}

Slot Parameters::slot(std::string_view name) const {
  return std::find_if(blocks_.begin(), blocks_.end(),
                      [&](const Block& b) { return b.name == name; })
      ->slot;
}

Index Parameters::learned_count() const {
  Index count = 0;
  for (const Block& block : blocks_) count += block.learned ? block.slot.size() : 0;
  for (const auto& [entry, value] : pins_) count -= learned({entry, 1, 1}) ? 1 : 0;
  return count;
}

bool Parameters::learned_at(Index entry) const {
  return learned({entry, 1, 1}) && !pins_.contains(entry);
}

bool Parameters::learned(Slot slot) const {
  return std::any_of(blocks_.begin(), blocks_.end(), [&](const Block& block) {
    return block.learned && Range{0, block.slot.size()}.contains(slot.offset - block.slot.offset);
  });
}

void Parameters::zero_fixed(std::span<double> gradient) const {
  for (const Block& block : blocks_) {
    if (!block.learned) std::fill_n(gradient.begin() + block.slot.offset, block.slot.size(), 0);
  }
  for (const auto& [entry, value] : pins_) gradient[entry] = 0;
}

}  // namespace hsde
