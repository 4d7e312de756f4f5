# A team of threads, for jobs that last only microseconds: far too short to wake a thread for.
#
# The *leader* divides a job into *tasks*. It offers task i to helper i, and does task 0 itself.
# Python starts the helpers, and each watches its own offer until the team is dismissed.
#
# - Each task is done exactly once, by whoever takes its offer first. The leader takes those that
#   are still there after its own. So a helper that is late or missing costs time, and nothing else.
# - A task sees all that the leader wrote before `run_tasks`, and the leader sees all that the
#   tasks wrote once it returns. Tasks must not touch what another task writes.

from libc.stdint cimport int64_t


cdef extern from "atomics.h" nogil:
    int64_t load "tk_load"(int64_t* flag)
    void store "tk_store"(int64_t* flag, int64_t value)
    int64_t exchange "tk_exchange"(int64_t* flag, int64_t value)
    void give_way "tk_give_way"()  # to any other thread that waits for this core
    void nap "tk_nap"()


cdef enum:
    MAX_TEAM = 16
    LOOKS_PER_TURN = 1000  # A waiting thread gives way after so many looks, or about 1 µs.
    TURNS_BEFORE_NAPS = 2000


ctypedef void (*TaskFunction)(void* job, Py_ssize_t task) noexcept nogil


cdef struct Offer:
    int64_t is_open, is_done
    TaskFunction function
    void* job
    char padding[224]  # No two helpers watch the same cache line.


cdef struct Team:
    Offer offers[MAX_TEAM]
    Py_ssize_t size  # with the leader
    int64_t is_dismissed


cdef inline void run_tasks(
    Team* team, TaskFunction function, void* job, Py_ssize_t tasks
) noexcept nogil:
    """Call `function(job, task)` for each of at most `team.size` tasks, and wait for them."""
    cdef Py_ssize_t task
    cdef Offer* offer
    for task in range(1, tasks):
        offer = &team.offers[task]
        offer.function, offer.job, offer.is_done = function, job, False
        store(&offer.is_open, True)
    function(job, 0)
    for task in range(1, tasks):
        take_offer(team, task)
    for task in range(1, tasks):
        while not is_set_soon(&team.offers[task].is_done):
            give_way()


cdef inline void help_until_dismissed(Team* team, Py_ssize_t task) noexcept nogil:
    """A helper that gets no work for some milliseconds leaves its core mostly idle."""
    cdef Py_ssize_t idle_turns = 0
    while not load(&team.is_dismissed):
        idle_turns += 1
        if is_set_soon(&team.offers[task].is_open):
            take_offer(team, task)
            idle_turns = 0
        elif idle_turns < TURNS_BEFORE_NAPS:
            give_way()
        else:
            nap()


cdef inline Py_ssize_t working_size(Team* team) noexcept nogil:
    return 1 if load(&team.is_dismissed) else team.size


cdef inline void dismiss(Team* team) noexcept nogil:
    store(&team.is_dismissed, True)


cdef inline void take_offer(Team* team, Py_ssize_t task) noexcept nogil:
    cdef Offer* offer = &team.offers[task]
    if exchange(&offer.is_open, False):
        offer.function(offer.job, task)
        store(&offer.is_done, True)


cdef inline bint is_set_soon(int64_t* flag) noexcept nogil:
    cdef int _
    for _ in range(LOOKS_PER_TURN):
        if load(flag):
            return True
    return False
