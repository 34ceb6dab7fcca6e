#include "base/random.hpp"

#include <Random123/philox.h>

#include <numbers>

#include "base/pack_math.hpp"

namespace hsde {
namespace {

using Philox = r123::Philox4x32;

Philox::ctr_type random_words(std::int64_t seed, Purpose purpose, std::int64_t step,
                              std::uint32_t unit, std::uint32_t sample, Index block) {
  const auto low = [](std::int64_t value) { return static_cast<std::uint32_t>(value); };
  const std::uint32_t tagged_block = low(block) << 4U | static_cast<std::uint32_t>(purpose);
  return Philox{}({{low(step), unit, sample, tagged_block}}, {{low(seed), low(seed >> 32)}});
}

double to_unit_interval(std::uint32_t word) {
  return (word + 0.5) * 0x1p-32;
}

template <class T>
std::array<Pack<T>, 4> four_uniforms(const Draws<T>& draws, Purpose purpose, Index block) {
  std::array<std::array<T, lanes<T>>, 4> uniforms{};
  for (Index lane = 0; lane < lanes<T>; ++lane) {
    const auto words =
        random_words(draws.seed, purpose, draws.step, draws.unit[lane], draws.sample[lane], block);
    for (Index k = 0; k < 4; ++k) uniforms[k][lane] = static_cast<T>(to_unit_interval(words[k]));
  }
  return std::bit_cast<std::array<Pack<T>, 4>>(uniforms);
}

}  // namespace

double uniform(std::int64_t seed, Purpose purpose, std::int64_t step, Index unit) {
  return to_unit_interval(
      random_words(seed, purpose, step, static_cast<std::uint32_t>(unit), 0, 0)[0]);
}

template <class T>
Pack<T> Draws<T>::uniform(Purpose purpose) const {
  return four_uniforms(*this, purpose, 0)[0];
}

template <class T>
void Draws<T>::normal(Purpose purpose, Index index, Lanes<T> z) const {
  const Index blocks = (z.rows + 3) / 4;
  for (Index block = 0; block < blocks; ++block) {
    const auto u = four_uniforms(*this, purpose, index * blocks + block);
    for (Index k = 0, i = 4 * block; k < 4 && i < z.rows; k += 2, i += 2) {  // Box and Muller
      const Pack<T> radius = sqrt(-2 * log(u[k]));
      const auto [sine, cosine] = sincos(2 * std::numbers::pi_v<T> * u[k + 1]);
      z(i) = radius * cosine;
      if (i + 1 < z.rows) z(i + 1) = radius * sine;
    }
  }
}

template struct Draws<double>;
template struct Draws<float>;

}  // namespace hsde
