#include "units/records.hpp"

#include "base/threads.hpp"
#include "base/vectors.hpp"

namespace streameval {
namespace {

// Each step can be undone, so two records that differ in one word never collide. Saved states are
// in the order of the first hash, so a change here would change their fingerprints.
struct Digest {
    uint64_t first;
    uint64_t second;

    void add(uint64_t word) {
        first = (first ^ word) * 0x9E3779B97F4A7C15U;
        first ^= first >> 32U;
        second = (second + word) * 0xD6E8FEB86659FD93U;
        second ^= second >> 29U;
    }

    void add_items(const Array& items, size_t begin, size_t end) {
        if (items.type() != Type::int8) {
            for (size_t at = begin; at < end; ++at) {
                add(bit_cast<uint64_t>(score_at(items, at)));
            }
        } else {
            for (size_t at = begin; at < end; at += sizeof(uint64_t)) {
                add(word_at(items.as<uint8_t>() + at, end - at));
            }
        }
        add(end - begin);
    }

    static uint64_t word_at(const uint8_t* bytes, size_t left) {
        uint64_t word = 0;
        if (left >= sizeof(word)) {
            std::memcpy(&word, bytes, sizeof(word));
            return word;
        }
        for (size_t byte = 0; byte < left; ++byte) {
            word |= uint64_t{bytes[byte]} << (8 * byte);
        }
        return word;
    }
};

}  // namespace

void RecordColumn::require_records(size_t records) const {
    if (starts.exists()) {
        const auto all = starts.span<int64_t>();
        require(all.size() == records + 1 && all[0] == 0 && std::is_sorted(all.begin(), all.end()),
                "the starts must ascend from 0");
    }
    const size_t entries =
        starts.exists() ? static_cast<size_t>(starts.as<int64_t>()[records]) : records;
    require(checked_product(entries, width) == items.size(), "the records must cover the items");
}

std::pair<Array, Array> digests(size_t records, const std::vector<RecordColumn>& columns) {
    size_t items = 0;
    for (const RecordColumn& column : columns) {
        column.require_records(records);
        items += column.items.size() * size_of(column.items.type()) / sizeof(uint64_t);
    }
    const Array first = Array::zeros<int64_t>(records);
    const Array second = Array::zeros<int64_t>(records);
    Slices(records, 1 + items / (records + 1))
        .each([&](size_t /*slice*/, size_t begin, size_t end) {
            for (const RecordColumn& column : columns) {
                for (size_t record = begin; record < end; ++record) {
                    uint64_t& one = first.as<uint64_t>()[record];
                    uint64_t& other = second.as<uint64_t>()[record];
                    Digest digest{one + 1, other + 1};
                    digest.add_items(column.items, column.begin(record), column.begin(record + 1));
                    one = digest.first;
                    other = digest.second;
                }
            }
        });
    return {first, second};
}

Array take_records(const RecordColumn& column, const Array& indices) {
    require(column.starts.size() > 0, "the records must have starts");
    const size_t records = column.starts.size() - 1;
    column.require_records(records);
    // The records lie at random, so all their places are found first, and each is fetched ahead.
    constexpr size_t lead = 16;
    const Buffer<size_t> begins(indices.size() + lead, 0);
    const Buffer<size_t> sizes(indices.size());
    size_t size = 0;
    for (size_t i = 0; i < indices.size(); ++i) {
        const auto record = static_cast<size_t>(indices.as<int64_t>()[i]);
        require(record < records, "an index is out of range");
        begins.data()[i] = column.begin(record);
        sizes.data()[i] = column.begin(record + 1) - column.begin(record);
        size += sizes.data()[i];
    }
    Array taken(column.items.type(), size);
    const size_t item = size_of(column.items.type());
    const char* const items = column.items.as<char>();
    char* out = taken.as<char>();
    for (size_t i = 0; i < indices.size(); ++i) {
        prefetch(items, begins.data()[i + lead] * item);
        out = std::copy_n(items + begins.data()[i] * item, sizes.data()[i] * item, out);
    }
    return taken;
}

}  // namespace streameval
