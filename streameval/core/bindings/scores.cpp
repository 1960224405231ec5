// Runs and cells: sorting, merging, sweeping and summing them.
#include "bindings/arrays.hpp"

#include "cells/join.hpp"
#include "scores/blocks.hpp"
#include "scores/forms.hpp"
#include "scores/losses.hpp"
#include "scores/merge.hpp"
#include "scores/sort.hpp"
#include "scores/sweep.hpp"

namespace streameval {
namespace {

void bind_merge(nb::module_& module) {
    module.def("merge", [](const nb::sequence& sorted, const nb::sequence& blocks) {
        Borrowed borrowed;
        const auto runs = borrowed.runs(sorted, blocks);
        return to_tuple(run_job(borrowed.size(), [&] { return merge(runs); }));
    });
    module.def(
        "sort_rows",
        [](nb::handle parts, nb::handle values, nb::handle weights) {
            Borrowed borrowed;
            const Array own = borrowed.values(values);
            const Array owners = parts.is_none() ? Array() : borrowed.integers(parts);
            const Array amounts = borrowed.weights(weights, own.size());
            require(!owners.exists() || owners.size() == own.size(),
                    "there must be a part for each value");
            return to_tuple(
                run_job(borrowed.size(), [&] { return sort_rows(owners, own, amounts); }));
        },
        nb::arg("parts").none(), nb::arg("values"), nb::arg("weights").none());
    module.def("distinct", [](nb::handle given) {
        Borrowed borrowed;
        const Run run = borrowed.run(given);
        return to_tuple(run_job(borrowed.size(), [&] { return distinct(run); }));
    });
    module.def("packed", [](nb::handle given) {
        Borrowed borrowed;
        const Run run = packed(borrowed.run(given));
        return run.values.owner() ? to_tuple(run) : nb::borrow(given);
    });
    module.def("read_segments", [](nb::handle parts, nb::handle sizes, nb::handle low,
                                   nb::handle high, int64_t limit) {
        Borrowed borrowed;
        const auto found = read_segments(borrowed.integers(parts), borrowed.integers(sizes),
                                         borrowed.values(low), borrowed.values(high), limit);
        return found ? to_tuple(*found) : nb::none();
    });
    module.def("concatenate", [](const nb::sequence& given) {
        Borrowed borrowed;
        const auto blocks = borrowed.runs(nb::borrow<nb::sequence>(nb::tuple()), given);
        return to_tuple(run_job(borrowed.size(), [&] { return concatenate(blocks); }));
    });
    module.def("sample", [](const nb::sequence& given, size_t wanted) {
        Borrowed borrowed;
        const auto [parts, values] =
            sample(borrowed.runs(nb::borrow<nb::sequence>(nb::tuple()), given), wanted);
        return nb::make_tuple(to_numpy(parts), to_numpy(values));
    });
    module.def("stable_order", [](nb::handle integers) {
        Borrowed borrowed;
        const Array column = borrowed.integers(integers);
        Array order =
            run_job(column.size(), [&] { return order_by(column.span<int64_t>()); }).order;
        if (!order.exists()) {
            order = Array(Type::int64, column.size());
            std::iota(order.as<int64_t>(), order.as<int64_t>() + order.size(), 0);
        }
        return to_numpy(order);
    });
}

void bind_sweep(nb::module_& module) {
    module.attr("MOST_CUTS_AMONG_BLOCKS") = most_cuts_among_blocks;
    module.def("weight_above", [](nb::handle given, const nb::sequence& sorted,
                                  const nb::sequence& blocks, bool strict) {
        Borrowed borrowed;
        const Run cuts = borrowed.run(given);
        const auto runs = borrowed.runs(sorted, blocks);
        return to_numpy(run_job(borrowed.size(), [&] { return weight_above(cuts, runs, strict); }));
    });
    module.def("weight_above_again", [](nb::handle given, const nb::sequence& sorted,
                                        const nb::sequence& blocks, nb::handle earlier) {
        Borrowed borrowed;
        const Run cuts = borrowed.run(given);
        const Run known = borrowed.run(earlier);
        const auto runs = borrowed.runs(sorted, blocks);
        return to_numpy(
            run_job(borrowed.size(), [&] { return weight_above_again(cuts, runs, known); }));
    });
    module.def("first_above", [](nb::handle given, nb::handle sorted) {
        Borrowed borrowed;
        const Run cuts = borrowed.run(given);
        const Run run = borrowed.run(sorted);
        return to_numpy(run_job(borrowed.size(), [&] { return first_above(cuts, run); }));
    });
    module.def("sum_to_end", [](nb::handle given, const nb::sequence& weights) {
        Borrowed borrowed;
        const Array own = borrowed.weights(weights, nb::len(weights));
        const Segments segments = borrowed.segments(given, own.size());
        return to_numpy(run_job(borrowed.size(), [&] { return sum_to_end(segments, own); }));
    });
}

void bind_losses(nb::module_& module) {
    nb::enum_<Measure>(module, "Measure")
        .value("PROBABILITY", Measure::probability)
        .value("LOG_LOSS", Measure::log_loss)
        .value("SQUARED_ERROR", Measure::squared_error);
    module.def("terms_of", [](nb::handle given, Measure measure, bool positive, bool logits) {
        Borrowed borrowed;
        const Array scores = borrowed.values(given);
        return to_numpy(
            run_job(scores.size(), [&] { return terms_of(scores, {measure, positive, logits}); }));
    });
    module.def("bins_of", [](nb::handle given, bool logits, size_t bins) {
        Borrowed borrowed;
        const Array scores = borrowed.values(given);
        return to_numpy(run_job(scores.size(), [&] { return bins_of(scores, logits, bins); }));
    });
    module.def("sum_terms", [](const nb::sequence& given, size_t parts, Measure measure,
                               bool positive, bool logits, size_t bins) {
        Borrowed borrowed;
        const auto runs = borrowed.runs(nb::borrow<nb::sequence>(nb::tuple()), given);
        const TermSums out = run_job(borrowed.size(), [&] {
            return sum_terms(runs, parts, {measure, positive, logits}, bins);
        });
        return nb::make_tuple(to_numpy(out.sums), to_numpy(out.weights), to_numpy(out.lowest),
                              to_numpy(out.highest));
    });
}

Cells borrow_cells(Borrowed& borrowed, const nb::tuple& fields) {
    require(fields.size() >= 6, "cells have six fields");
    const Array low = borrowed.values(fields[2]);
    Cells cells{borrowed.segments(fields[0], low.size()),
                borrowed.as(fields[1], Type::int8),
                low,
                borrowed.values(fields[3]),
                borrowed.weights(fields[4], low.size()),
                borrowed.weights(fields[5], low.size())};
    require(cells.levels.size() == cells.segments.count() && cells.high.size() == low.size(),
            "the fields of cells do not match");
    return cells;
}

nb::object bound_join_cells(const nb::sequence& given, nb::handle positives, nb::handle negatives,
                            size_t bytes, size_t width, bool is_adaptive) {
    Borrowed borrowed;
    const nb::tuple each(given);
    std::vector<Cells> pieces;
    for (const nb::handle one : each) {
        pieces.push_back(borrow_cells(borrowed, nb::cast<nb::tuple>(one)));
    }
    const Run of_positives = borrowed.run(positives);
    const Run of_negatives = borrowed.run(negatives);
    const Cells out = run_job(borrowed.size(), [&] {
        return join_cells(pieces, of_positives, of_negatives, {bytes, width, is_adaptive});
    });
    return nb::make_tuple(to_tuple(out.segments), to_numpy(out.levels), to_numpy(out.low),
                          to_numpy(out.high), to_numpy(out.positives), to_numpy(out.negatives));
}

}  // namespace

void bind_scores(nb::module_& module) {
    bind_merge(module);
    bind_sweep(module);
    bind_losses(module);
    module.def("join_cells", &bound_join_cells);
}

}  // namespace streameval
