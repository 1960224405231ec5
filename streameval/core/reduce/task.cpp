#include "reduce/task.hpp"

#include "base/vectors.hpp"

namespace streameval {

Array simplest_weights(const Batch& batch) {
    Array weights = batch.weights();
    const size_t size = weights.size();
    if (weights.type() == Type::float64) {
        const auto given = weights.span<double>();
        const auto whole = [](double weight) { return static_cast<int64_t>(weight); };
        if (std::any_of(given.begin(), given.end(), [=](double weight) {
                return weight >= 0x1p63 || static_cast<double>(whole(weight)) != weight;
            })) {
            return weights;
        }
        weights = Array(Type::int64, size);
        std::transform(given.begin(), given.end(), weights.as<int64_t>(), whole);
    }
    return first_where(size, [own = weights.as<int64_t>()](size_t i) { return own[i] != 1; }) < size
               ? weights
               : Array();
}

}  // namespace streameval
