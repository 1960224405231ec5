// Threads for large jobs. None outlives its job, and none runs while a signal is handled.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>

#include "base/memory.hpp"

namespace streameval {

// While it exists, long jobs of this thread call `check` now and then, which may throw.
class Interruptible {
  public:
    explicit Interruptible(std::function<void()> check);
    Interruptible(const Interruptible&) = delete;
    Interruptible(Interruptible&&) = delete;
    Interruptible& operator=(const Interruptible&) = delete;
    Interruptible& operator=(Interruptible&&) = delete;
    ~Interruptible();

    // For long loops. It does nothing unless a check is due.
    static void poll();

  private:
    std::function<void()> check_;
    int64_t due_;
    Interruptible* outer_;
};

// The values for which one more thread pays. Tests lower it.
size_t values_per_thread();
void set_values_per_thread(size_t values);

// For a job over so many values: 1, or more within the cores that the process may use.
size_t threads_for(size_t values);

// Whether this thread is one of several that share a job.
bool is_sharing_work();

void share_tasks(size_t tasks, size_t threads, const std::function<void(size_t)>& task);

// Calls `task` with each number below `tasks`, in any order. Together they cover `values`.
template <class Task>
void in_parallel(size_t tasks, size_t values, const Task& task) {
    if (tasks == 1) {
        task(size_t{0});
    } else {
        share_tasks(tasks, std::min(tasks, threads_for(values)), std::cref(task));
    }
}

// Consecutive ranges that cover `size` rows: one for each thread, or more if they would be so long
// that an interrupt had to wait.
class Slices {
  public:
    explicit Slices(size_t size, size_t values_per_row = 1);

    [[nodiscard]] size_t count() const { return count_; }
    [[nodiscard]] size_t begin(size_t slice) const { return std::min(size_, slice * length_); }
    [[nodiscard]] size_t end(size_t slice) const { return begin(slice + 1); }

    // Calls `task` with the number of each slice, its first row and its end.
    template <class Task>
    void each(const Task& task) const {
        in_parallel(count_, values_, [&](size_t slice) { task(slice, begin(slice), end(slice)); });
    }

  private:
    size_t size_;
    size_t values_;
    size_t count_ = 1;
    size_t length_;
};

// Calls `task` with ranges of segments that together cover all that `starts` bounds. Short segments
// share the threads. A long one comes alone, and may start threads of its own.
void over_segments(Span<const int64_t> starts, const std::function<void(size_t, size_t)>& task);

}  // namespace streameval
