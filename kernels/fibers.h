// The fibers of host.h. Each runs fiber_main, and then returns to the scheduler, which is the calling thread.

enum { MAX_THREADS = 1024, SCHEDULER = MAX_THREADS, FIBER_STACK = 32 * 1024 };
static void fiber_main();

#ifdef _WIN32

#define WIN32_LEAN_AND_MEAN
#ifndef NOMINMAX
#define NOMINMAX
#endif
#include <windows.h>

static void* fibers[MAX_THREADS + 1];

// A fiber that returned would end its thread, so each waits to be used again.
static void WINAPI fiber_loop(void*) {
    for (;;) {
        fiber_main();
        SwitchToFiber(fibers[SCHEDULER]);
    }
}

static void prepare_fiber(unsigned thread) {
    if (!fibers[thread]) fibers[thread] = CreateFiberEx(FIBER_STACK, 4 * FIBER_STACK, 0, fiber_loop, nullptr);
}

static void switch_fiber(unsigned from, unsigned to) {
    if (from == SCHEDULER) fibers[from] = IsThreadAFiber() ? GetCurrentFiber() : ConvertThreadToFiber(nullptr);
    SwitchToFiber(fibers[to]);
}

#else

#ifndef _XOPEN_SOURCE
#define _XOPEN_SOURCE 700
#endif
#include <ucontext.h>

static ucontext_t fibers[MAX_THREADS + 1];
static char stacks[MAX_THREADS][FIBER_STACK];

static void prepare_fiber(unsigned thread) {
    getcontext(&fibers[thread]);
    fibers[thread].uc_stack.ss_sp = stacks[thread];
    fibers[thread].uc_stack.ss_size = FIBER_STACK;
    fibers[thread].uc_link = &fibers[SCHEDULER];
    makecontext(&fibers[thread], fiber_main, 0);
}

static void switch_fiber(unsigned from, unsigned to) { swapcontext(&fibers[from], &fibers[to]); }

#endif
