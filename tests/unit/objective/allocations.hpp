#pragma once

#include <cstdlib>

#include "base/index.hpp"

// Counts what this executable takes from the heap, by standing in front of glibc's allocator: Eigen
// calls it directly, and operator new ends there. Include it in one source file only.

namespace hsde {
inline volatile Index allocations = 0;
}

#if defined(__has_feature)
#if __has_feature(address_sanitizer) || __has_feature(thread_sanitizer)
#define HSDE_SANITIZED
#endif
#endif

#if defined(__GLIBC__) && !defined(HSDE_SANITIZED) && !defined(__SANITIZE_ADDRESS__) && \
    !defined(__SANITIZE_THREAD__)
#define HSDE_COUNTS_ALLOCATIONS

// NOLINTBEGIN(readability-*,misc-definitions-in-headers): the names are glibc's
extern "C" {
void* __libc_malloc(std::size_t size);
void* __libc_calloc(std::size_t count, std::size_t size);
void* __libc_memalign(std::size_t alignment, std::size_t size);

void* malloc(std::size_t size) noexcept {
  hsde::allocations = hsde::allocations + 1;
  return __libc_malloc(size);
}

void* calloc(std::size_t nmemb, std::size_t size) noexcept {
  hsde::allocations = hsde::allocations + 1;
  return __libc_calloc(nmemb, size);
}

void* aligned_alloc(std::size_t alignment, std::size_t size) noexcept {
  hsde::allocations = hsde::allocations + 1;
  return __libc_memalign(alignment, size);
}
}
// NOLINTEND(readability-*,misc-definitions-in-headers)
#endif
