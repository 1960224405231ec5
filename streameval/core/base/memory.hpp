// Memory that the core owns, and views of memory that it does not.
#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>
#include <memory>
#include <new>
#include <type_traits>
#include <utility>

namespace streameval {

// Told of each allocation and release, so that Python's tracemalloc sees the core's memory.
struct MemoryObserver {
    bool (*allocated)(void* data, size_t bytes) = nullptr;  // returns whether it took note
    void (*released)(void* data) = nullptr;
};
void observe_memory(MemoryObserver observer);

// Uninitialised bytes. Throws std::bad_alloc.
class Memory {
  public:
    Memory() = default;
    explicit Memory(size_t bytes);
    Memory(const Memory&) = delete;
    Memory(Memory&& other) noexcept { swap(other); }
    Memory& operator=(const Memory&) = delete;
    Memory& operator=(Memory&& other) noexcept {
        swap(other);
        return *this;
    }
    ~Memory();

    [[nodiscard]] void* data() const { return data_; }

  private:
    void swap(Memory& other) noexcept {
        std::swap(data_, other.data_);
        std::swap(block_, other.block_);
        std::swap(is_observed_, other.is_observed_);
    }

    void* data_ = nullptr;
    void* block_ = nullptr;
    bool is_observed_ = false;
};

// For memory that is about to be filled: asking for all its pages at once halves their cost.
void ask_for_pages(void* data, size_t bytes);

// The product of two sizes. One that overflows could not be allocated either.
inline size_t checked_product(size_t one, size_t other) {
    constexpr size_t safe = size_t{1} << (4 * sizeof(size_t) - 1);
    constexpr auto most = static_cast<size_t>(std::numeric_limits<std::ptrdiff_t>::max());
    if ((one >= safe || other >= safe) && other != 0 && one > most / other) {
        throw std::bad_alloc();
    }
    return one * other;
}

template <class T>
class Span {
  public:
    Span() = default;
    Span(T* data, size_t size) : data_(data), size_(size) {}

    [[nodiscard]] T* data() const { return data_; }
    [[nodiscard]] size_t size() const { return size_; }
    [[nodiscard]] T* begin() const { return data_; }
    [[nodiscard]] T* end() const { return data_ + size_; }
    T& operator[](size_t index) const { return data_[index]; }

  private:
    T* data_ = nullptr;
    size_t size_ = 0;
};

// Unlike std::vector, it does not write to its memory before the caller does.
template <class T>
class Buffer {
    static_assert(std::is_trivially_copyable_v<T>);

  public:
    Buffer() = default;
    explicit Buffer(size_t size) : memory_(checked_product(size, sizeof(T))), size_(size) {}
    Buffer(size_t size, T value) : Buffer(size) { std::uninitialized_fill_n(data(), size, value); }

    [[nodiscard]] T* data() const { return static_cast<T*>(memory_.data()); }
    [[nodiscard]] size_t size() const { return size_; }
    [[nodiscard]] T* begin() const { return data(); }
    [[nodiscard]] T* end() const { return data() + size_; }
    [[nodiscard]] Span<const T> span() const { return {data(), size_}; }
    T& operator[](size_t index) const { return data()[index]; }

    Memory release() && { return std::move(memory_); }

  private:
    Memory memory_;
    size_t size_ = 0;
};

}  // namespace streameval
