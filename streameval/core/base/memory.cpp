#include "base/memory.hpp"

#include <cstdlib>

#include "base/threads.hpp"

#ifdef __linux__
#include <sys/mman.h>
#endif

namespace streameval {
namespace {

// Less than this is scratch, or is copied into an array that NumPy allocates.
constexpr size_t least_observed = 256;

MemoryObserver the_observer;

void* allocate(size_t bytes) {
#ifdef MADV_HUGEPAGE
    // First writing to memory takes a quarter of the time if it comes in huge pages.
    constexpr size_t huge_page = size_t{1} << 21;
    if (bytes >= huge_page) {
        void* data = nullptr;
        if (posix_memalign(&data, huge_page, bytes) != 0) {
            return nullptr;
        }
        madvise(data, bytes / huge_page * huge_page, MADV_HUGEPAGE);
        return data;
    }
#endif
    return std::malloc(bytes == 0 ? 1 : bytes);
}

}  // namespace

void observe_memory(MemoryObserver observer) { the_observer = observer; }

Memory::Memory(size_t bytes) : data_(allocate(bytes)) {
    if (data_ == nullptr) {
        throw std::bad_alloc();
    }
    // The observer may need the GIL, which the thread that waits for a worker may hold.
    is_observed_ = bytes >= least_observed && the_observer.allocated != nullptr &&
                   !is_sharing_work() && the_observer.allocated(data_, bytes);
}

Memory::~Memory() {
    if (is_observed_) {
        the_observer.released(data_);
    }
    std::free(data_);
}

}  // namespace streameval
