#include <Random123/philox.h>
#include <Random123/boxmuller.hpp>
#include <Random123/uniform.hpp>

#include <utility>

#include "simulate/synthetic/system.hpp"

namespace hsde::synthetic {

RandomStream::RandomStream(std::int64_t seed, std::int64_t trial, Purpose purpose)
    : key_{static_cast<std::uint64_t>(seed), static_cast<std::uint64_t>(trial)},
      purpose_(purpose) {}

RandomStream::Block RandomStream::next_block() {
  const auto bits = r123::Philox4x64()({{blocks_++, static_cast<std::uint64_t>(purpose_), 0, 0}},
                                       {{key_[0], key_[1]}});
  return {bits[0], bits[1]};
}

double RandomStream::uniform() {
  return r123::u01<double>(next_block()[0]);
}

double RandomStream::normal() {
  if (const auto spare = std::exchange(spare_normal_, std::nullopt)) return *spare;
  const Block bits = next_block();
  const auto pair = r123::boxmuller(bits[0], bits[1]);
  spare_normal_ = pair.y;
  return pair.x;
}

}  // namespace hsde::synthetic
