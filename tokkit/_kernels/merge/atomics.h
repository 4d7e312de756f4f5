/* What threads need to hand each other work, as each compiler and system spells it. */
#ifndef TOKKIT_ATOMICS_H
#define TOKKIT_ATOMICS_H

#include <stdint.h>

#ifdef _MSC_VER
#include <intrin.h>
#define tk_load(flag) _InterlockedOr64(flag, 0)
#define tk_store(flag, value) ((void)_InterlockedExchange64(flag, value))
#define tk_exchange(flag, value) _InterlockedExchange64(flag, value)
#else
#define tk_load(flag) __atomic_load_n(flag, __ATOMIC_ACQUIRE)
#define tk_store(flag, value) __atomic_store_n(flag, value, __ATOMIC_RELEASE)
#define tk_exchange(flag, value) __atomic_exchange_n(flag, value, __ATOMIC_ACQ_REL)
#endif

#ifdef _WIN32
__declspec(dllimport) void __stdcall Sleep(unsigned long milliseconds);
#define tk_give_way() Sleep(0)
#define tk_nap() Sleep(1)
#else
#include <sched.h>
#include <time.h>
#define tk_give_way() ((void)sched_yield())
static inline void tk_nap(void) {
    struct timespec moment = {0, 200000};
    nanosleep(&moment, NULL);
}
#endif

#endif
