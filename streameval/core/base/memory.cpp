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

[[maybe_unused]] constexpr size_t huge_page = size_t{1} << 21;

MemoryObserver the_observer;

// Returns the block to free, and points `data` at the bytes within it.
void* allocate(size_t bytes, void*& data) {
#ifdef MADV_HUGEPAGE
    // First writing to memory takes a quarter of the time if it comes in huge pages.
    if (bytes >= huge_page) {
        // A large block is aligned by hand, since malloc then hands it out again once it is freed,
        // where posix_memalign maps new pages. In a small one, that would waste too much.
        size_t space = bytes + huge_page;
        void* block = nullptr;
        if (bytes >= 4 * huge_page && space > bytes) {
            block = std::malloc(space);
        } else if (posix_memalign(&block, huge_page, bytes) != 0) {
            return nullptr;
        }
        data = block;
        if (block != nullptr) {
            madvise(std::align(huge_page, bytes, data, space), bytes / huge_page * huge_page,
                    MADV_HUGEPAGE);
        }
        return block;
    }
#endif
    return data = std::malloc(bytes == 0 ? 1 : bytes);
}

}  // namespace

void observe_memory(MemoryObserver observer) { the_observer = observer; }

void ask_for_pages([[maybe_unused]] void* data, [[maybe_unused]] size_t bytes) {
#ifdef MADV_POPULATE_WRITE
    // Whole huge pages cost little more when they come one by one, and threads then share the work.
    constexpr size_t page = 4096;
    const size_t in_huge_pages = bytes / huge_page * huge_page;
    void* rest = static_cast<char*>(data) + in_huge_pages;
    size_t rest_bytes = bytes - in_huge_pages;
    if (rest_bytes >= 16 * page && std::align(page, page, rest, rest_bytes) != nullptr) {
        madvise(rest, rest_bytes / page * page, MADV_POPULATE_WRITE);  // an old kernel refuses
    }
#endif
}

Memory::Memory(size_t bytes) : block_(allocate(bytes, data_)) {
    if (block_ == nullptr) {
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
    std::free(block_);
}

}  // namespace streameval
