#include "rows/lookup.hpp"

#include "base/vectors.hpp"

namespace streameval {

bool Lookup::add(int64_t label, int32_t id) {
    require(id >= 0 && id != unknown_id, "an id is out of range");
    if (find(label) != unknown_id) {
        return false;
    }
    if (2 * (size_ + 1) > slots_.size()) {
        const std::vector<Entry> old = std::exchange(slots_, std::vector<Entry>(2 * slots_.size()));
        --shift_;
        for (const Entry& entry : old) {
            if (entry.id != unknown_id) {
                slots_[place_of(entry.label)] = entry;
            }
        }
    }
    slots_[place_of(label)] = {label, id};
    if (size_ < 2) {
        (size_ == 0 ? first_ : second_) = {label, id};
    }
    ++size_;
    return true;
}

void Labels::look_up(const int64_t* values, size_t count, bool are_ids, int32_t* ids) const {
    const auto each = [=](auto find) {
        vectorised([=] {
            for (size_t i = 0; i < count; ++i) {
                ids[i] = find(values[i]);
            }
        });
    };
    if (are_ids || !lookup) {
        each([](int64_t value) { return own_id(value); });
    } else if (lookup->size() <= 2) {
        each([first = lookup->first(), second = lookup->second()](int64_t value) {
            const int32_t otherwise = value == second.label ? second.id : unknown_id;
            return value == first.label ? first.id : otherwise;
        });
    } else {
        each([table = lookup.get()](int64_t value) { return table->find(value); });
    }
}

}  // namespace streameval
