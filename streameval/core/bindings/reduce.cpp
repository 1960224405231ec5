// Batches to counts and scores, and counts to the outcomes of classes.
#include "bindings/arrays.hpp"

#include <nanobind/stl/vector.h>

#include "reduce/count.hpp"
#include "reduce/outcomes.hpp"
#include "reduce/split.hpp"

namespace streameval {
namespace {

size_t values_in(const Task& task, const Batch& batch) { return batch.size() * task.width; }

nb::object to_tuple(const Table& table) {
    return nb::make_tuple(to_numpy(table.groups), to_numpy(table.rows), to_numpy(table.columns),
                          to_numpy(table.weights));
}

Table borrow_table(Borrowed& borrowed, const nb::tuple& columns) {
    require(columns.size() == 4, "a table has four columns");
    Table table{borrowed.integers(columns[0]),
                borrowed.integers(columns[1]),
                borrowed.integers(columns[2]),
                {}};
    const size_t size = table.groups.size();
    table.weights = borrowed.weights(columns[3], size);
    require(table.rows.size() == size && table.columns.size() == size &&
                size_of(table.weights.type()) == 8,
            "the columns of a table do not match");
    return table;
}

void make_task(Task* self, Kind kind, size_t width, std::vector<double> thresholds,
               std::vector<bool> checks_range, std::vector<int32_t> top_k, bool takes_softmax,
               bool confidence, bool per_row) {
    const bool has_thresholds = kind == Kind::binary || kind == Kind::multilabel;
    const bool counts_match = has_thresholds
                                  ? checks_range.size() == thresholds.size() &&
                                        (thresholds.size() == 1 || thresholds.size() == width)
                                  : checks_range.size() == 1;
    const bool are_ranks = std::all_of(top_k.begin(), top_k.end(), [](int32_t k) { return k > 0; });
    require(counts_match && are_ranks &&
                (kind == Kind::multiclass || !(takes_softmax || confidence)) &&
                (!per_row || width <= UINT16_MAX) && kind != Kind::scores,
            "the settings do not suit the task");
    new (self) Task{kind,
                    width,
                    std::move(thresholds),
                    std::move(checks_range),
                    std::move(top_k),
                    takes_softmax,
                    confidence,
                    per_row};
}

}  // namespace

void bind_reduce(nb::module_& module) {
    nb::class_<Task>(module, "Reducer")
        .def("__init__", &make_task, nb::arg("kind"), nb::arg("width") = 1, nb::kw_only(),
             nb::arg("thresholds") = std::vector<double>(),
             nb::arg("checks_range") = std::vector<bool>{false},
             nb::arg("top_k") = std::vector<int32_t>(), nb::arg("takes_softmax") = false,
             nb::arg("confidence") = false, nb::arg("per_row") = false)
        .def("count",
             [](const Task& task, const Batch& batch) {
                 return to_tuple(
                     run_job(values_in(task, batch), [&] { return count(task, batch); }));
             })
        .def("table",
             [](const Task& task, const Batch& batch) {
                 return to_tuple(
                     table_of(run_job(values_in(task, batch), [&] { return count(task, batch); })));
             })
        .def("split", [](const Task& task, const std::vector<Batch>& batches) {
            size_t values = 0;
            for (const Batch& batch : batches) {
                values += values_in(task, batch);
            }
            nb::list all;
            for (const Sides& sides : run_job(values, [&] { return split(task, batches); })) {
                all.append(nb::make_tuple(to_tuple(sides.positives), to_tuple(sides.negatives)));
            }
            return all;
        });
    module.def("table_of", [](nb::handle counts) {
        Borrowed borrowed;
        return to_tuple(table_of(borrowed.run(counts)));
    });
    module.def("classes_of", [](const nb::tuple& table, int64_t width) {
        Borrowed borrowed;
        return to_numpy(classes_of(borrow_table(borrowed, table), width));
    });
    module.def(
        "outcomes_of",
        [](const nb::tuple& table, nb::handle numbers, size_t groups, size_t width,
           bool exclusive) {
            Borrowed borrowed;
            const Outcomes out = outcomes_of(
                borrow_table(borrowed, table),
                numbers.is_none() ? Array() : borrowed.integers(numbers), groups, width, exclusive);
            return nb::make_tuple(to_numpy(out.tp), to_numpy(out.fp), to_numpy(out.fn),
                                  to_numpy(out.tn), to_numpy(out.missed), to_numpy(out.weighted),
                                  to_numpy(out.fractional), to_numpy(out.out_of_range));
        },
        nb::arg("table"), nb::arg("numbers").none(), nb::arg("groups"), nb::arg("width"),
        nb::arg("exclusive"));
    module.def(
        "weighted_means",
        [](nb::handle values, nb::handle weights, size_t parts, nb::handle starts,
           bool nan_is_zero) {
            Borrowed borrowed;
            const auto reals = [&](nb::handle array) {
                return borrowed.as(array, Type::float64).span<double>();
            };
            const int64_t first = 0;
            const auto ranges = starts.is_none() ? Span<const int64_t>(&first, 1)
                                                 : borrowed.integers(starts).span<int64_t>();
            return to_numpy(
                weighted_means(reals(values), reals(weights), parts, ranges, nan_is_zero));
        },
        nb::arg("values"), nb::arg("weights"), nb::arg("parts"), nb::arg("starts").none(),
        nb::arg("nan_is_zero"));
    module.attr("PROBABILITY_RANGE") = nb::make_tuple(lowest_probability, highest_probability);
}

}  // namespace streameval
