// Detection: reading the arrays of a batch of images, matching their boxes, and ranking the result.
#include "bindings/arguments.hpp"

#include "base/vectors.hpp"
#include "bindings/arrays.hpp"
#include "boxes/accumulate.hpp"
#include "boxes/match.hpp"
#include "boxes/outcome.hpp"

namespace streameval {
namespace {

template <class Number>
nb::object join_arrays(const nb::sequence& given, size_t width) {
    // A tuple of its own keeps the arrays alive, whatever another thread does to the sequence.
    const nb::tuple arrays(given);
    const auto columns = columns_of(arrays, width);
    if (!columns) {
        return nb::none();
    }
    const Array starts = Array::zeros<int64_t>(columns->size() + 1);
    size_t rows = 0;
    for (size_t i = 0; i < columns->size(); ++i) {
        rows = checked_product(rows + (*columns)[i].second, 1);
        starts.as<int64_t>()[i + 1] = static_cast<int64_t>(rows);
    }
    const Array values(type_of<Number>, checked_product(rows, width));
    auto* out = values.as<Number>();
    for (const auto& [column, size] : *columns) {
        if (size > 0) {
            read(column, 0, size, out);
            out += size * width;
        }
    }
    return nb::make_tuple(to_numpy(values), to_numpy(starts));
}

Array of_size(Borrowed& borrowed, nb::handle array, Type type, size_t size) {
    Array found = borrowed.as(array, type);
    require(found.size() == size, "the arrays must have one length");
    return found;
}

ImageBoxes boxes_of(Borrowed& borrowed, const nb::tuple& fields) {
    const auto labels = borrowed.as(fields[2], Type::int32).span<int32_t>();
    return {borrowed.starts(fields[0], labels.size()),
            of_size(borrowed, fields[1], Type::float64, 4 * labels.size()).span<double>(), labels};
}

nb::object match(const nb::tuple& of_truth, const nb::tuple& of_detections, nb::handle levels,
                 size_t limit) {
    require(of_truth.size() == 5 && of_detections.size() == 4, "a field is missing");
    Borrowed borrowed;
    TrueBoxes truth{boxes_of(borrowed, of_truth), {}, {}};
    truth.areas = of_size(borrowed, of_truth[3], Type::float64, truth.labels.size()).span<double>();
    truth.is_crowd =
        of_size(borrowed, of_truth[4], Type::float64, truth.labels.size()).span<double>();
    DetectedBoxes detected{boxes_of(borrowed, of_detections), {}};
    detected.scores =
        of_size(borrowed, of_detections[3], Type::float64, detected.labels.size()).span<double>();
    const auto thresholds = borrowed.as(levels, Type::float64).span<double>();
    require(thresholds.size() > 0 && truth.starts.size() == detected.starts.size(),
            "there must be a threshold, and both sides of each image");
    const Matches found =
        run_job(borrowed.size(), [&] { return match_boxes(truth, detected, thresholds, limit); });
    return nb::make_tuple(to_numpy(found.starts), to_numpy(found.labels), to_numpy(found.scores),
                          to_numpy(found.outcomes), to_numpy(found.true_labels),
                          to_numpy(found.true_ranges), to_numpy(found.digests),
                          to_numpy(found.true_digests));
}

nb::object rank(nb::handle image_starts, nb::handle given_labels, nb::handle given_scores,
                nb::handle given_outcomes, size_t levels) {
    Borrowed borrowed;
    const auto labels = borrowed.as(given_labels, Type::int32).span<int32_t>();
    const auto starts = borrowed.starts(image_starts, labels.size());
    const Array scores = borrowed.values(given_scores);
    require(scores.size() == labels.size(), "there must be a score for each detection");
    require(std::max(labels.size(), starts.size()) <= INT32_MAX, "there are too many detections");
    require(levels > 0, "there must be a threshold");
    const Array outcomes =
        of_size(borrowed, given_outcomes, Type::int8, checked_product(labels.size(), levels));
    const RankedDetections ranked = run_job(
        borrowed.size(), [&] { return rank_detections(starts, labels, scores, outcomes, levels); });
    return nb::make_tuple(to_numpy(ranked.labels), to_numpy(ranked.starts), to_numpy(ranked.scores),
                          to_numpy(ranked.images), to_numpy(ranked.ranks),
                          to_numpy(ranked.outcomes));
}

nb::object accumulate(nb::handle images, nb::handle ranks, nb::handle outcomes,
                      nb::handle class_starts, nb::handle times_drawn, nb::handle true_boxes,
                      size_t draws, size_t levels, size_t range, int64_t limit) {
    require(draws > 0 && levels > 0 && range < area_ranges.size(), "a number is out of range");
    Borrowed borrowed;
    RankedDetections ranked;
    ranked.images = borrowed.as(images, Type::int32);
    const size_t size = ranked.images.size();
    ranked.ranks = of_size(borrowed, ranks, Type::int32, size);
    ranked.outcomes = of_size(borrowed, outcomes, Type::int8, checked_product(size, levels));
    const auto starts = borrowed.starts(class_starts, size);
    const size_t classes = starts.size() - 1;
    const DetectionQuery query{
        levels,
        range,
        limit,
        starts,
        draws,
        borrowed.as(times_drawn, Type::float64).span<double>(),
        of_size(borrowed, true_boxes, Type::float64, checked_product(draws, classes))
            .span<double>()};
    const auto owners = ranked.images.span<int32_t>();
    const auto lacks_weight = [owners, weights = query.times_drawn.size() / draws](size_t row) {
        return static_cast<size_t>(owners[row]) >= weights;
    };
    require(first_where(size, lacks_weight) == size, "there must be a weight for each image");
    const ClassFigures figures = run_job(checked_product(borrowed.size(), draws),
                                         [&] { return accumulate_detections(ranked, query); });
    return nb::make_tuple(to_numpy(figures.average_precision), to_numpy(figures.recall));
}

}  // namespace

void bind_boxes(nb::module_& module) {
    module.def("join_integers", &join_arrays<int64_t>);
    module.def("join_reals", &join_arrays<double>);
    module.def("match_boxes", &match);
    module.def("rank_detections", &rank);
    module.def("accumulate_detections", &accumulate);
}

}  // namespace streameval
