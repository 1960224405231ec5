#include "rows/stage.hpp"

namespace streameval {
namespace {

constexpr size_t growth = 4;

// Runs `undo` when it goes out of scope, as it also does when an exception passes.
template <class Undo>
class Finally {
  public:
    explicit Finally(Undo undo) : undo_(undo) {}
    Finally(const Finally&) = delete;
    Finally(Finally&&) = delete;
    Finally& operator=(const Finally&) = delete;
    Finally& operator=(Finally&&) = delete;
    ~Finally() { undo_(); }

  private:
    Undo undo_;
};

size_t bytes_of_stretches(const Batch& rows) {
    return rows.storage ? rows.storage->stretches.size() * sizeof(Stretch) : 0;
}

}  // namespace

Stage Stage::opened(std::shared_ptr<const Rules> rules, size_t most_bytes,
                    int64_t most_weight) const {
    if (rows_.size() > 0) {
        const Format& format = rows_.format();
        require(format.kind == rules->kind && format.width == rules->width &&
                    format.has_groups == rules->groups.has_value() &&
                    rows_.storage->stretches.empty() == (rules->step == 0),
                "the rules do not suit the rows");
    }
    Stage stage;
    stage.rows_ = rows_.size() > 0 ? rows_ : Batch{};
    stage.weight_ = weight_;
    stage.rules_ = std::move(rules);
    stage.most_bytes_ = most_bytes;
    stage.most_weight_ = std::max<int64_t>(0, most_weight);
    stage.expected_rows_ = expected_rows_;
    stage.state_ = State::open;
    return stage;
}

Stage Stage::emptied() const {
    Stage stage;
    stage.expected_rows_ = most_bytes_ == unlimited ? 0 : rows_.size();
    return stage;
}

size_t Stage::bytes() const {
    return rows_.storage
               ? rows_.storage->capacity * rows_.format().row_bytes() + bytes_of_stretches(rows_)
               : 0;
}

// Types only ever widen, in the order in which `Type` lists them.
Format Stage::format_for(const Arguments& arguments, Type weights) const {
    const Type scores = arguments.output.fits_float32() ? Type::float32 : Type::float64;
    Format format{rules_->kind, rules_->width,
                  rules_->kind == Kind::confusion ? Type::int32 : scores, weights,
                  rules_->groups.has_value()};
    if (rows_.size() > 0) {
        format.output = std::max(format.output, rows_.format().output);
        format.weights = std::max(format.weights, rows_.format().weights);
    }
    return format;
}

// Storage that has this stage's rows and room for more, or none if that would pass the limit.
std::shared_ptr<Storage> Stage::with_room(const Format& format, size_t more) const {
    if (bytes_of_stretches(rows_) > most_bytes_) {  // times in no order take a stretch each
        return nullptr;
    }
    const size_t needed = rows_.size() + more;
    const Storage* const own = rows_.storage.get();
    // Another stage that was opened from the same one may have appended rows of its own.
    if (own != nullptr && own->filled == rows_.end && own->format == format &&
        needed <= own->capacity) {
        return rows_.storage;
    }
    const size_t most = most_bytes_ / format.row_bytes();
    if (needed > most) {
        return nullptr;
    }
    // A little more room is not worth another copy of the rows. A stage with no limit is for one
    // large batch, which is flushed at once.
    const size_t wanted = std::max(std::min(needed, most / growth) * growth, expected_rows_ * 2);
    const size_t capacity = wanted > most / 2 ? most : std::max(wanted, needed);
    auto storage = std::make_shared<Storage>(format, most_bytes_ == unlimited ? needed : capacity);
    if (rows_.size() > 0) {
        storage->copy(0, *own, 0, rows_.end);
        storage->stretches = rows_.stretches();
        storage->filled = rows_.end;
    }
    return storage;
}

Refusal Stage::add_as(const Format& format, const Arguments& arguments) {
    std::shared_ptr<Storage> storage = with_room(format, arguments.rows);
    if (!storage) {
        return Refusal::full;
    }
    // A signal handler may run during a long check. It must find neither room nor an open stage.
    size_t filled = std::exchange(storage->filled, SIZE_MAX);
    state_ = State::adding;
    const Finally release([&] {
        storage->filled = filled;
        state_ = state_ == State::adding ? State::open : state_;
    });
    Checked checked = check(*rules_, arguments, *storage, filled);
    checked.weight.add(weight_);
    if (state_ == State::closed) {
        return Refusal::closed;
    }
    if (checked.refusal != Refusal::none) {
        positions_ = std::move(checked.positions);
        return checked.refusal;
    }
    if (checked.weight.exceeds(most_weight_)) {
        return Refusal::overflow;
    }
    auto& stretches = storage->stretches;
    if (const size_t needed = stretches.size() + checked.stretches.size();
        needed > stretches.capacity()) {
        stretches.reserve(
            std::max(needed, 2 * stretches.size()));  // so that nothing below can fail
    }
    for (const auto& [begin, step] : checked.stretches) {
        if (stretches.empty() || stretches.back().step != step) {
            stretches.push_back({filled + begin, step});
        }
    }
    last_begin_ = filled;
    filled += checked.kept;
    weight_ = checked.weight;
    const bool takes_events = format == Format{Kind::binary, 1, Type::float64} &&
                              rules_->step == 0 && !weight_.exceeds(most_weight_ / 2) &&
                              storage->capacity < static_cast<size_t>(most_weight_ / 2);
    room_for_events_ = takes_events ? storage->capacity : 0;
    rows_ = {storage, 0, filled, std::max(rows_.highest_class, checked.highest_class)};
    return Refusal::none;
}

Refusal Stage::add(const Arguments& arguments) {
    if (state_ != State::open) {
        return Refusal::closed;
    }
    if (arguments.rows == 0) {
        last_begin_ = rows_.end;
        return Refusal::none;
    }
    // Whole weights are summed exactly, whatever their type, so floats are first tried as such.
    const Type weights = arguments.weights.exists() ? Type::int64 : Type::none;
    const Refusal refusal = add_as(format_for(arguments, weights), arguments);
    if (refusal == Refusal::weight && rows_.size() > 0 && rows_.format().weights == Type::float64) {
        return Refusal::full;  // an empty stage may take a whole weight that a double would round
    }
    return refusal == Refusal::fractional_weight
               ? add_as(format_for(arguments, Type::float64), arguments)
               : refusal;
}

}  // namespace streameval
