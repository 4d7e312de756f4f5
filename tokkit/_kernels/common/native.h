/* The few operations that each compiler and system spells in its own way. */
#ifndef TOKKIT_NATIVE_H
#define TOKKIT_NATIVE_H

#include <stdint.h>
#include <stdlib.h>

#if defined(__BYTE_ORDER__) && __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "tokkit needs a little-endian processor"
#endif
#if UINTPTR_MAX != UINT64_MAX
#error "tokkit needs a 64-bit Python"
#endif

#define TK_GOLDEN_RATIO 0x9E3779B97F4A7C15ULL

#ifdef Py_GIL_DISABLED
#define TK_HAS_GIL 0
#else
#define TK_HAS_GIL 1
#endif

#ifdef _MSC_VER
#include <intrin.h>
#ifdef _M_X64
#define tk_prefetch(address) _mm_prefetch((const char *)(address), _MM_HINT_T0)
#else
#define tk_prefetch(address) __prefetch(address)
#endif
#define tk_likely(condition) (condition)
static inline int64_t tk_lowest_bit(uint64_t bits) {
    unsigned long index;
    _BitScanForward64(&index, bits);
    return index;
}
static inline uint64_t tk_mix(uint64_t a, uint64_t b) { return (a * b) ^ __umulh(a, b); }
#else
#define tk_prefetch(address) __builtin_prefetch(address)
#define tk_likely(condition) __builtin_expect(!!(condition), 1)
#ifdef __x86_64__ /* The builtin adds two instructions, to loops of only about twenty. */
static inline int64_t tk_lowest_bit(uint64_t bits) {
    int64_t index;
    __asm__("rep bsf %1, %0" : "=r"(index) : "r"(bits) : "cc");
    return index;
}
#else
#define tk_lowest_bit(bits) __builtin_ctzll(bits)
#endif
static inline uint64_t tk_mix(uint64_t a, uint64_t b) {
    __uint128_t product = (__uint128_t)a * b;
    return (uint64_t)product ^ (uint64_t)(product >> 64);
}
#endif

/* Zeroed memory for a hash table. Random access to a large table spends its time on address
   translation, unless the table lies on huge pages. AddressSanitizer can't watch mapped memory,
   so it gets calloc's. */
#if defined(__linux__) && !defined(__SANITIZE_ADDRESS__)
#include <sys/mman.h>
static inline void *tk_map(size_t size) {
    void *pages = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (pages == MAP_FAILED) return NULL;
    madvise(pages, size, MADV_HUGEPAGE);
    return pages;
}
static inline void tk_unmap(void *pages, size_t size) {
    if (pages) munmap(pages, size);
}
#else
#define tk_map(size) calloc(size, 1)
#define tk_unmap(pages, size) free(pages)
#endif

#endif
