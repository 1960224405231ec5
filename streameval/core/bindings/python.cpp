#include "bindings/python.hpp"

#include <chrono>
#include <thread>

#include "base/threads.hpp"

namespace streameval {
namespace {

constexpr unsigned tracemalloc_domain = 0x5e7;
constexpr int not_tracing = -2;

// Some Pythons take the GIL even to say that nothing is traced, so a long job asks only once.
thread_local bool may_be_traced = true;

// When Python exits, it ends a daemon thread that asks for the GIL by unwinding its stack, which
// would abort the process. Such a thread sleeps here instead, as later Pythons make it do.
class SleepIfUnwound {
  public:
    SleepIfUnwound() = default;
    SleepIfUnwound(const SleepIfUnwound&) = delete;
    SleepIfUnwound(SleepIfUnwound&&) = delete;
    SleepIfUnwound& operator=(const SleepIfUnwound&) = delete;
    SleepIfUnwound& operator=(SleepIfUnwound&&) = delete;
    ~SleepIfUnwound() {
        while (!has_returned_) {  // NOLINT(bugprone-infinite-loop): until the process ends
            std::this_thread::sleep_for(std::chrono::hours(1));
        }
    }

    void note_return() { has_returned_ = true; }

  private:
    bool has_returned_ = false;
};

void take_gil(PyThreadState* thread) {
    SleepIfUnwound guard;
    PyEval_RestoreThread(thread);
    guard.note_return();
}

}  // namespace

void let_tracemalloc_see_memory() {
    observe_memory({
        [](void* data, size_t bytes) {
            return may_be_traced &&
                   PyTraceMalloc_Track(tracemalloc_domain, reinterpret_cast<uintptr_t>(data),
                                       bytes) == 0;
        },
        [](void* data) {
            PyTraceMalloc_Untrack(tracemalloc_domain, reinterpret_cast<uintptr_t>(data));
        },
    });
}

void handle_signals() {
    if (PyErr_CheckSignals() != 0) {
        throw nb::python_error();
    }
}

void run_without_gil(const std::function<void()>& job) {
    std::exception_ptr failure;
    PyThreadState* thread = nullptr;
    const Interruptible scope([&] {
        take_gil(thread);
        try {
            handle_signals();
        } catch (const nb::python_error&) {
            PyEval_SaveThread();
            throw;
        }
        PyEval_SaveThread();
    });
    const bool outer =
        std::exchange(may_be_traced, PyTraceMalloc_Untrack(tracemalloc_domain, 0) != not_tracing);
    thread = PyEval_SaveThread();
    try {
        job();
    } catch (const std::exception&) {
        failure = std::current_exception();
    }
    take_gil(thread);
    may_be_traced = outer;
    if (failure) {
        std::rethrow_exception(failure);
    }
}

}  // namespace streameval
