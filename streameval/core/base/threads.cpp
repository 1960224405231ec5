#include "base/threads.hpp"

#include <atomic>
#include <chrono>
#include <cstdio>
#include <exception>
#include <mutex>
#include <thread>
#include <vector>

#ifdef __linux__
#include <sched.h>
#include <sys/mman.h>
#endif

namespace streameval {
namespace {

// These jobs are bound by memory, which more threads do not speed up.
constexpr size_t most_threads = 8;
constexpr size_t longest_slice = size_t{1} << 22;
constexpr int64_t milliseconds_between_checks = 100;

std::atomic<size_t> least_values{size_t{1} << 17};
thread_local bool sharing = false;
thread_local Interruptible* interruptible = nullptr;

int64_t milliseconds_now() {
    const auto now = std::chrono::steady_clock::now().time_since_epoch();
    return std::chrono::duration_cast<std::chrono::milliseconds>(now).count();
}

#ifdef __linux__
// A container's share of the processor, in cores.
size_t read_quota() noexcept {
    size_t cores = most_threads;
    if (std::FILE* file = std::fopen("/sys/fs/cgroup/cpu.max", "re")) {
        size_t quota = 0;
        size_t period = 0;
        // NOLINTNEXTLINE(bugprone-unchecked-string-to-number-conversion): the kernel wrote them
        if (std::fscanf(file, "%zu %zu", &quota, &period) == 2 && period > 0) {
            cores = (quota + period - 1) / period;
        }
        static_cast<void>(std::fclose(file));
    }
    return cores;
}

const size_t quota = read_quota();
#endif

size_t usable_cores() {
#ifdef __linux__
    cpu_set_t allowed;
    if (sched_getaffinity(0, sizeof(allowed), &allowed) == 0) {
        return std::min(quota, static_cast<size_t>(CPU_COUNT(&allowed)));
    }
#endif
    return std::thread::hardware_concurrency();
}

// glibc allocates a library's thread-local variables when a thread first uses them, those for
// throwing an exception among them, and aborts the process if it cannot. So a worker starts only if
// some memory can be set aside, and gives that back just before it uses them.
class WorkerReserve {
  public:
    WorkerReserve() {
#ifdef __linux__
        void* const data =
            mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        if (data == MAP_FAILED) {
            throw std::bad_alloc();
        }
        data_ = {data, [](void* own) { munmap(own, bytes); }};
#endif
    }

    void spend() {
        data_.reset();
        sharing = std::uncaught_exceptions() == 0;
    }

  private:
    static constexpr size_t bytes = size_t{1} << 20;
    std::unique_ptr<void, void (*)(void*)> data_{nullptr, nullptr};
};

// Runs tasks from `next` on, until none is left or it is time to look for an interrupt.
void share_for_a_while(std::atomic<size_t>& next, size_t tasks, size_t threads,
                       const std::function<void(size_t)>& task) {
    const int64_t deadline = milliseconds_now() + milliseconds_between_checks;
    std::exception_ptr failure;
    std::mutex guard;
    const auto work = [&]() noexcept {
        sharing = true;
        try {
            for (size_t own = next++; own < tasks; own = next++) {
                task(own);
                if (milliseconds_now() >= deadline) {
                    break;
                }
            }
        } catch (...) {
            const std::scoped_lock lock(guard);
            failure = std::current_exception();
            next = tasks;
        }
        sharing = false;
    };
    std::vector<std::thread> workers;
    workers.reserve(threads);
    try {
        while (workers.size() + 1 < threads) {
            workers.emplace_back([&, reserve = WorkerReserve()]() mutable {
                reserve.spend();
                work();
            });
        }
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): fewer threads will do
    }
    work();
    for (std::thread& worker : workers) {
        worker.join();
    }
    if (failure) {
        std::rethrow_exception(failure);
    }
}

}  // namespace

Interruptible::Interruptible(std::function<void()> check)
    : check_(std::move(check)),
      due_(milliseconds_now() + milliseconds_between_checks),
      outer_(std::exchange(interruptible, this)) {}

Interruptible::~Interruptible() { interruptible = outer_; }

void Interruptible::poll() {
    Interruptible* const scope = interruptible;
    if (scope == nullptr || sharing || milliseconds_now() < scope->due_) {
        return;
    }
    // A signal handler may call the core, and those calls are not part of this job.
    interruptible = nullptr;
    scope->check_();
    interruptible = scope;
    scope->due_ = milliseconds_now() + milliseconds_between_checks;
}

size_t values_per_thread() { return least_values; }

void set_values_per_thread(size_t values) { least_values = std::max<size_t>(1, values); }

size_t threads_for(size_t values) {
    if (values / 2 < least_values || sharing) {
        return 1;
    }
    return std::clamp<size_t>(std::min(usable_cores(), values / least_values), 1, most_threads);
}

bool is_sharing_work() { return sharing; }

void share_tasks(size_t tasks, size_t threads, const std::function<void(size_t)>& task) {
    std::atomic<size_t> next{0};
    while (next < tasks) {
        if (threads > 1) {
            share_for_a_while(next, tasks, threads, task);
        } else {
            task(next++);
        }
        Interruptible::poll();
    }
}

Slices::Slices(size_t size, size_t values_per_row)
    : size_(size), values_(checked_product(size, values_per_row)), length_(size) {
    const size_t threads = threads_for(values_);
    if (threads > 1 || values_ > longest_slice) {
        const size_t wanted = (values_ / (threads * longest_slice) + 1) * threads;
        length_ = (size + wanted - 1) / wanted;
        count_ = (size + length_ - 1) / length_;
    }
}

void over_segments(Span<const int64_t> starts, const std::function<void(size_t, size_t)>& task) {
    const size_t segments = starts.size() - 1;
    const auto values_in = [&](size_t first, size_t end) {
        return static_cast<size_t>(starts[end] - starts[first]);
    };
    const size_t total = values_in(0, segments);
    if (total < least_values) {
        task(0, segments);
        return;
    }
    const size_t longest = std::clamp(total / (4 * threads_for(total)), values_per_thread(),
                                      std::max(values_per_thread(), longest_slice));
    std::vector<std::pair<size_t, size_t>> bundles;
    size_t bundled = 0;
    for (size_t first = 0, end = 1; first < segments; first = end++) {
        if (values_in(first, end) > 2 * longest) {
            task(first, end);
            continue;
        }
        while (end < segments && values_in(first, end + 1) <= least_values / 2) {
            ++end;
        }
        bundles.emplace_back(first, end);
        bundled += values_in(first, end);
    }
    in_parallel(bundles.size(), bundled,
                [&](size_t bundle) { task(bundles[bundle].first, bundles[bundle].second); });
}

}  // namespace streameval
