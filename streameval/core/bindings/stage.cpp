// Stages, their rules, and the batches that they hold.
#include "bindings/arguments.hpp"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/shared_ptr.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include "base/threads.hpp"
#include "bindings/arrays.hpp"
#include "rows/stage.hpp"
#include "rows/times.hpp"

namespace streameval {
namespace {

struct SharedLookup {
    std::shared_ptr<Lookup> lookup = std::make_shared<Lookup>();
};

// A vocabulary of Python: its integers, its size, and the ids of all its names.
using Known = std::tuple<std::optional<SharedLookup>, int32_t, nb::dict>;

Labels labels_of(const Known& known) {
    const auto& [shared, size, ids] = known;
    require(size >= 0, "a size is negative");
    return {shared ? shared->lookup : nullptr, size};
}

struct BoundStage {
    Stage stage;
    RulesWithTexts rules;
};

Refusal add(BoundStage& self, PyObject* const* given, Py_ssize_t count, bool is_interruptible) {
    if (self.stage.rules() == nullptr) {
        return Refusal::closed;
    }
    Given all;
    for (size_t index = 0; index < all.size(); ++index) {
        all[index] = static_cast<Py_ssize_t>(index) < count ? given[index] : Py_None;
    }
    const bool is_event =
        PyFloat_Check(all[1]) != 0 &&
        std::all_of(all.begin() + 2, all.end(), [](PyObject* one) { return one == Py_None; });
    if (is_event && self.stage.add_event(ArgumentReader::id_of_event(all[0], self.rules),
                                         PyFloat_AS_DOUBLE(all[1]))) {
        return Refusal::none;
    }
    ArgumentReader reader;
    Arguments arguments;
    if (!reader.read(all, self.rules, arguments)) {
        return Refusal::unreadable;
    }
    if (!is_interruptible) {
        return self.stage.add(arguments);
    }
    const Interruptible scope(handle_signals);
    return self.stage.add(arguments);
}

// For the methods that every update calls. They are bound by hand, since nanobind's choice among
// overloads would take as long as a single event does.
template <class Method>
PyObject* call(PyObject* self, const Method& method) {
    try {
        require(nb::inst_ready(self), "the stage was never initialised");
        return method(*nb::inst_ptr<BoundStage>(self));
    } catch (nb::python_error& error) {
        error.restore();
    } catch (const std::invalid_argument& error) {
        PyErr_SetString(PyExc_ValueError, error.what());
    } catch (const std::exception&) {  // the core throws nothing else but for want of memory
        PyErr_NoMemory();
    }
    return nullptr;
}

// A signal handler could free a tensor, so only a call that is given NumPy's arrays may run one.
template <bool IsInterruptible>
PyObject* add_rows(PyObject* self, PyObject* const* given, Py_ssize_t count) {
    return call(self, [=](BoundStage& stage) {
        return PyLong_FromLong(static_cast<long>(add(stage, given, count, IsInterruptible)));
    });
}

PyObject* add_step(PyObject* self, PyObject* const* given, Py_ssize_t count) {
    return call(self, [=](BoundStage& stage) {
        if (add(stage, given, count, false) != Refusal::none) {
            return nb::none().release().ptr();
        }
        return nb::cast(compacted(stage.stage.last_batch())).release().ptr();
    });
}

PyMethodDef method(const char* name,
                   PyObject* (*function)(PyObject*, PyObject* const*, Py_ssize_t)) noexcept {
    return {name, reinterpret_cast<PyCFunction>(reinterpret_cast<void (*)()>(function)),
            METH_FASTCALL, nullptr};
}

std::array<PyMethodDef, 4> methods{method("add", add_rows<false>),
                                   method("add_arrays", add_rows<true>),
                                   method("add_step", add_step), PyMethodDef{}};
const std::array<PyType_Slot, 2> slots{PyType_Slot{Py_tp_methods, methods.data()}, PyType_Slot{}};

// A copy, since the core relies on the rows staying as they were checked.
template <Array (Batch::*Get)() const>
nb::object column(const Batch& batch) {
    const Array own = batch.size() > 0 ? (batch.*Get)() : Array(Type::float32, 0);
    return to_numpy({own.type(), own.as<void>(), own.size()});
}

nb::object steps_of(const Batch& batch) {
    const Array steps = Array::zeros<int64_t>(batch.size());
    const auto stretches = batch.stretches();
    for (size_t i = 0; i < stretches.size(); ++i) {
        const size_t end = i + 1 < stretches.size() ? stretches[i + 1].begin : batch.size();
        std::fill(steps.as<int64_t>() + stretches[i].begin, steps.as<int64_t>() + end,
                  stretches[i].step);
    }
    return to_numpy(steps);
}

void bind_batch(const nb::module_& module) {
    nb::class_<Batch>(module, "Batch")
        .def("__len__", &Batch::size)
        .def("slice", &Batch::slice)
        .def_static("joined", &join)
        .def("by_step", &by_step)
        .def_prop_ro("nbytes",
                     [](const Batch& batch) {
                         return batch.size() > 0 ? batch.size() * batch.format().row_bytes() : 0;
                     })
        .def("compacted", &compacted)
        .def("truth", &column<&Batch::truth>)
        .def("output", &column<&Batch::output>)
        .def("weights", &column<&Batch::weights>)
        .def("groups", &column<&Batch::groups>)
        .def("steps", &steps_of);
}

void bind_rules(const nb::module_& module) {
    nb::enum_<Kind>(module, "Kind")
        .value("BINARY", Kind::binary)
        .value("MULTILABEL", Kind::multilabel)
        .value("MULTICLASS", Kind::multiclass)
        .value("CONFUSION", Kind::confusion)
        .value("SCORES", Kind::scores);
    nb::class_<SharedLookup>(module, "Lookup")
        .def(nb::init<>())
        .def("add", [](SharedLookup& self, const nb::list& labels, int32_t id) {
            bool are_all_integers = true;
            for (const nb::handle label : labels) {
                int64_t number = not_whole;
                if (read_integer(label.ptr(), number) && number != not_whole) {
                    self.lookup->add(number, id);
                } else {
                    are_all_integers = false;
                }
                require(id < INT32_MAX, "there are too many labels");
                ++id;
            }
            return are_all_integers;
        });
    nb::class_<Ids>(module, "Ids").def(nb::init<nb::object>());
    nb::class_<RulesWithTexts>(module, "Rules")
        .def(
            "__init__",
            [](RulesWithTexts* self, Kind kind, size_t width, const Known& labels,
               const std::optional<Known>& groups, const std::vector<int64_t>& ignore,
               const std::vector<int32_t>& ignored_classes, int64_t step,
               std::optional<int64_t> max_future, bool keeps_rows) {
                const bool has_classes = kind == Kind::multiclass || kind == Kind::multilabel;
                constexpr int64_t longest = 2 * (latest_time - earliest_time);
                Rules rules{kind,
                            width,
                            labels_of(labels),
                            ignore,
                            {},
                            step,
                            max_future,
                            kind == Kind::confusion && !groups && step == 0 && !keeps_rows};
                require(has_classes ? width > 0 && width <= INT32_MAX : width == 1, "bad width");
                require(kind != Kind::multiclass || static_cast<size_t>(rules.labels.size) == width,
                        "bad classes");
                require(std::count(ignore.begin(), ignore.end(), not_whole) == 0 && step >= 0 &&
                            step <= longest && max_future.value_or(0) >= 0 &&
                            max_future.value_or(0) <= longest,
                        "a setting is out of range");
                if (groups) {
                    rules.groups = labels_of(*groups);
                }
                new (self) RulesWithTexts{
                    std::make_shared<const Rules>(std::move(rules)), std::get<2>(labels),
                    groups ? std::get<2>(*groups) : nb::dict(), ignored_classes};
            },
            nb::arg("kind"), nb::arg("width"), nb::arg("labels"), nb::arg("groups").none(),
            nb::arg("ignore"), nb::arg("ignored_classes"), nb::arg("step"),
            nb::arg("max_future").none(), nb::arg("keeps_rows"));
}

PyTypeObject* stage_type = nullptr;

}  // namespace

int offer_to_stage(nb::handle stage, Span<PyObject* const> columns) {
    if (Py_TYPE(stage.ptr()) != stage_type) {
        return static_cast<int>(Refusal::closed);
    }
    const nb::object refusal = nb::steal(
        add_rows<false>(stage.ptr(), columns.data(), static_cast<Py_ssize_t>(columns.size())));
    return refusal ? static_cast<int>(PyLong_AsLong(refusal.ptr())) : -1;
}

void bind_stage(nb::module_& module) {
    bind_rules(module);
    bind_batch(module);
    nb::enum_<Refusal>(module, "Refusal", nb::is_arithmetic())
        .value("UNREADABLE", Refusal::unreadable)
        .value("CLOSED", Refusal::closed)
        .value("FULL", Refusal::full)
        .value("MASK", Refusal::mask)
        .value("WEIGHT", Refusal::weight)
        .value("TRUTH", Refusal::truth)
        .value("OUTPUT", Refusal::output)
        .value("GROUP", Refusal::group)
        .value("TIME", Refusal::time)
        .value("FUTURE_TIME", Refusal::future_time)
        .value("OVERFLOW", Refusal::overflow);
    nb::class_<BoundStage>(module, "Stage", nb::type_slots(slots.data()), nb::is_final())
        .def(nb::init<>())
        .def("opened",
             [](const BoundStage& self, const RulesWithTexts& rules, size_t most_bytes,
                int64_t most_weight) {
                 return BoundStage{self.stage.opened(rules.rules, most_bytes, most_weight), rules};
             })
        .def("emptied", [](const BoundStage& self) { return BoundStage{self.stage.emptied(), {}}; })
        .def("close", [](BoundStage& self) { self.stage.close(); })
        .def("__len__", [](const BoundStage& self) { return self.stage.rows().size(); })
        .def_prop_ro("rows", [](const BoundStage& self) { return self.stage.rows(); })
        .def_prop_ro("last_batch",
                     [](const BoundStage& self) { return compacted(self.stage.last_batch()); })
        .def_prop_ro("nbytes", [](const BoundStage& self) { return self.stage.bytes(); })
        .def_prop_ro(
            "positions",
            [](const BoundStage& self) { return to_numpy(Array::copy_of(self.stage.positions())); })
        .def_prop_ro("weight", [](const BoundStage& self) {
            const auto [whole, fractional] = self.stage.weight();
            return fractional > 0 ? nb::cast(static_cast<double>(whole) + fractional)
                                  : nb::cast(whole);
        });
    stage_type = reinterpret_cast<PyTypeObject*>(nb::type<BoundStage>().ptr());
    module.attr("UNLIMITED") = Stage::unlimited;
    module.attr("IGNORED") = ignored_id;
    module.def("narrowest", [](nb::handle scores) {
        Borrowed borrowed;
        const Array narrow = narrowest(borrowed.values(scores));
        return narrow.owner() ? to_numpy(narrow) : nb::borrow(scores);
    });
    module.def("ids_of", [](const Known& known, nb::handle integers) {
        Borrowed borrowed;
        const auto given = borrowed.integers(integers).span<int64_t>();
        const Labels labels = labels_of(known);
        const Array ids(Type::int32, given.size());
        std::transform(given.begin(), given.end(), ids.as<int32_t>(),
                       [&](int64_t label) { return labels.id_of(label); });
        return to_numpy(ids);
    });
    module.def("read_tensors_of", &read_tensors_of);
    module.def("microseconds", [](nb::handle seconds) {
        Borrowed borrowed;
        const auto given = borrowed.as(seconds, Type::float64).span<double>();
        const Array times(Type::int64, given.size());
        std::transform(given.begin(), given.end(), times.as<int64_t>(), seconds_to_time);
        return to_numpy(times);
    });
}

}  // namespace streameval
