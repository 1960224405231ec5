// Where checked rows wait until they are flushed into a state. Every row comes in through `add`.
#pragma once

#include <cmath>
#include <memory>

#include "rows/check.hpp"

namespace streameval {

// New rows are written past those that it has, and count once its length is assigned. The caller
// holds the GIL throughout, so threads and signal handlers see all of a batch or none of it.
class Stage {
  public:
    static constexpr size_t unlimited = PTRDIFF_MAX;

    // It has no rows, and is closed.
    Stage() = default;

    // An open stage with the same rows. It takes more until they need `most_bytes`, or until all
    // weigh more than `most_weight`.
    [[nodiscard]] Stage opened(std::shared_ptr<const Rules> rules, size_t most_bytes,
                               int64_t most_weight) const;

    // A closed stage with no rows. Once opened, it expects as many rows as this one has.
    [[nodiscard]] Stage emptied() const;

    // From now on it refuses all rows, so whoever flushes its rows can replace it and lose none.
    void close() { state_ = State::closed; }

    Refusal add(const Arguments& arguments);

    // One unweighted row of a label and a score, whose label the caller has looked up.
    // Returns false, and takes nothing, if `add` must have a closer look.
    bool add_event(int32_t id, double score) {
        if (state_ != State::open || rows_.size() >= room_for_events_ ||
            rows_.storage->filled != rows_.end ||
            static_cast<uint32_t>(id) >= static_cast<uint32_t>(rules_->labels.size) ||
            std::isnan(score)) {
            return false;
        }
        rows_.storage->truth.as<int8_t>()[rows_.end] = static_cast<int8_t>(id == 0);
        rows_.storage->output.as<double>()[rows_.end] = score + 0.0;
        weight_.add(1);
        last_begin_ = rows_.end;
        rows_.storage->filled = ++rows_.end;
        return true;
    }

    [[nodiscard]] const Rules* rules() const {
        return state_ == State::open ? rules_.get() : nullptr;
    }
    [[nodiscard]] const Batch& rows() const { return rows_; }
    [[nodiscard]] Batch last_batch() const { return rows_.slice(last_begin_, rows_.end); }
    [[nodiscard]] const Weight& weight() const { return weight_; }
    [[nodiscard]] size_t bytes() const;
    // Of the last batch that was refused for one of its values: see `Checked`.
    [[nodiscard]] const std::vector<int64_t>& positions() const { return positions_; }

  private:
    enum class State : uint8_t { closed, open, adding };

    [[nodiscard]] Format format_for(const Arguments& arguments, Type weights) const;
    Refusal add_as(const Format& format, const Arguments& arguments);
    [[nodiscard]] std::shared_ptr<Storage> with_room(const Format& format, size_t more) const;

    Batch rows_;
    size_t last_begin_ = 0;
    Weight weight_;
    std::shared_ptr<const Rules> rules_;
    size_t most_bytes_ = 0;
    int64_t most_weight_ = 0;
    size_t expected_rows_ = 0;
    size_t room_for_events_ = 0;  // the length up to which `add_event` need check no limit
    State state_ = State::closed;
    std::vector<int64_t> positions_;
};

}  // namespace streameval
