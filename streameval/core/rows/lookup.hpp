// The ids of labels and groups that are integers. Python numbers all of them, and tells the core.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "rows/column.hpp"

namespace streameval {

// A hash table from integers to ids, which only grows.
class Lookup {
  public:
    // Returns whether the label is new.
    bool add(int64_t label, int32_t id);

    [[nodiscard]] int32_t find(int64_t label) const { return slots_[place_of(label)].id; }
    [[nodiscard]] size_t size() const { return size_; }

    // The first labels that were added. Comparing with them is quicker than hashing.
    struct Entry {
        int64_t label = not_whole;
        int32_t id = unknown_id;
    };
    [[nodiscard]] Entry first() const { return first_; }
    [[nodiscard]] Entry second() const { return second_; }

  private:
    [[nodiscard]] size_t place_of(int64_t label) const {
        // Multiplying by the golden ratio spreads labels that count up most evenly.
        size_t place = static_cast<uint64_t>(label) * 0x9e3779b97f4a7c15 >> shift_;
        while (slots_[place].label != label && slots_[place].id != unknown_id) {
            place = (place + 1) & (slots_.size() - 1);
        }
        return place;
    }

    std::vector<Entry> slots_ = std::vector<Entry>(4);
    int shift_ = 62;
    size_t size_ = 0;
    Entry first_;
    Entry second_;
};

// The labels whose ids are below `size`. With no lookup, they are 0, 1, 2, ...
struct Labels {
    std::shared_ptr<const Lookup> lookup;
    int32_t size = 0;

    [[nodiscard]] int32_t id_of(int64_t label) const {
        return lookup ? lookup->find(label) : own_id(label);
    }

    // The id of each of at most `chunk_size` rows. One that is not known gets `size` or more.
    void read(const Column& column, size_t first, size_t rows, std::optional<int64_t> ignore,
              int32_t* ids) const;

    static int32_t own_id(int64_t label) {
        return static_cast<uint64_t>(label) < unknown_id ? static_cast<int32_t>(label) : unknown_id;
    }
};

}  // namespace streameval
