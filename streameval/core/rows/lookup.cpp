#include "rows/lookup.hpp"

#include <array>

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

void Labels::read(const Column& column, size_t first, size_t rows, std::optional<int64_t> ignore,
                  int32_t* ids) const {
    if (column.holds_ids || !lookup) {
        const int32_t id = ignore ? ignored_id : unknown_id;
        read_ids(column, first, rows, {ignore.value_or(not_whole), not_whole, id, unknown_id, true},
                 ids);
    } else if (lookup->size() <= 2 && !ignore) {
        const auto [one, other] = std::pair(lookup->first(), lookup->second());
        read_ids(column, first, rows, {one.label, other.label, one.id, other.id, false}, ids);
    } else {
        std::array<int64_t, chunk_size> labels;
        streameval::read(column, first, rows, labels.data());
        std::transform(labels.begin(), labels.begin() + static_cast<std::ptrdiff_t>(rows), ids,
                       [=, table = lookup.get()](int64_t label) {
                           const int32_t id = table->find(label);
                           return label == ignore ? ignored_id : id;
                       });
    }
}

}  // namespace streameval
