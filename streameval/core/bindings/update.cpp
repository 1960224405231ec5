// The type of the tasks' `update` methods. Starting a Python function takes longer than adding one
// event, so the arguments go straight to the stage. The function runs only if the stage refuses.
#include "bindings/python.hpp"

#include <structmember.h>

#include <algorithm>
#include <array>
#include <cstddef>

#include "base/array.hpp"

namespace streameval {
namespace {

constexpr size_t positional = 2;  // the truth and the output
constexpr size_t most_columns = 6;

struct Update {
    PyObject head;
    vectorcallfunc vectorcall;
    PyObject* attributes;  // the name and docstring that `functools.update_wrapper` copies
    PyObject* function;
    PyObject* column_names;  // of the function's parameters that the stage takes, in its order
    PyObject* defaults;      // of its keyword-only parameters
    PyObject* stage_name;
};

using Columns = std::array<PyObject*, most_columns>;

// Returns false if the call has any argument that only the function understands. Names are
// compared by identity, which holds for all that are written in a program's source.
bool find_columns(const Update& update, PyObject* const* given, size_t count, PyObject* keywords,
                  Columns& columns) {
    const auto named = static_cast<size_t>(PyTuple_GET_SIZE(update.column_names));
    std::copy_n(given, count, columns.begin());
    for (Py_ssize_t index = 0; keywords != nullptr && index < PyTuple_GET_SIZE(keywords); ++index) {
        PyObject* const name = PyTuple_GET_ITEM(keywords, index);
        PyObject* const value = given[count + static_cast<size_t>(index)];
        size_t column = count;
        while (column < named && PyTuple_GET_ITEM(update.column_names, column) != name) {
            ++column;
        }
        if (column < named) {
            columns[column] = value;
        } else if (PyDict_GetItem(update.defaults, name) != value) {
            return false;
        }
    }
    return true;
}

PyObject* call(PyObject* self, PyObject* const* given, size_t count_and_flag, PyObject* keywords) {
    const Update& update = *reinterpret_cast<Update*>(self);
    const auto count = static_cast<size_t>(PyVectorcall_NARGS(count_and_flag));
    Columns columns{Py_None, Py_None, Py_None, Py_None, Py_None, Py_None};
    if (count >= 1 && count <= 1 + positional &&
        find_columns(update, given + 1, count - 1, keywords, columns)) {
        const nb::object stage = nb::steal(PyObject_GetAttr(given[0], update.stage_name));
        const int refusal =
            stage ? offer_to_stage(stage,
                                   {columns.data(),
                                    static_cast<size_t>(PyTuple_GET_SIZE(update.column_names))})
                  : -1;
        if (refusal <= 0) {
            return refusal == 0 ? nb::none().release().ptr() : nullptr;
        }
    }
    return PyObject_Vectorcall(update.function, given, count_and_flag, keywords);
}

PyObject* as_method(PyObject* self, PyObject* instance, PyObject* /*owner*/) {
    return instance == nullptr || instance == Py_None ? Py_NewRef(self)
                                                      : PyMethod_New(self, instance);
}

nb::object make_type() {
    static std::array<PyMemberDef, 3> members{
        PyMemberDef{"__vectorcalloffset__", T_PYSSIZET, offsetof(Update, vectorcall), READONLY, {}},
        PyMemberDef{"__dictoffset__", T_PYSSIZET, offsetof(Update, attributes), READONLY, {}}};
    static std::array<PyGetSetDef, 2> properties{
        PyGetSetDef{"__dict__", PyObject_GenericGetDict, nullptr, nullptr, nullptr}};
    std::array<PyType_Slot, 5> slots{
        PyType_Slot{Py_tp_members, members.data()}, PyType_Slot{Py_tp_getset, properties.data()},
        PyType_Slot{Py_tp_call, reinterpret_cast<void*>(PyVectorcall_Call)},
        PyType_Slot{Py_tp_descr_get, reinterpret_cast<void*>(as_method)}};
    PyType_Spec spec{"streameval.core.Update", sizeof(Update), 0,
                     Py_TPFLAGS_HAVE_VECTORCALL | Py_TPFLAGS_METHOD_DESCRIPTOR |
                         Py_TPFLAGS_IMMUTABLETYPE | Py_TPFLAGS_DISALLOW_INSTANTIATION,
                     slots.data()};
    return checked(PyType_FromSpec(&spec));
}

}  // namespace

// An `Update` lives as long as the class that it is a method of, so it releases nothing.
void bind_update(nb::module_& module) {
    module.def("update_method",
               [type = make_type().release()](nb::callable function, nb::tuple column_names,
                                              nb::dict defaults) {
                   require(column_names.size() >= positional && column_names.size() <= most_columns,
                           "the stage takes two to six columns");
                   nb::object stage_name = checked(PyUnicode_InternFromString("_stage"));
                   nb::object made =
                       checked(PyType_GenericAlloc(reinterpret_cast<PyTypeObject*>(type.ptr()), 0));
                   Update& update = *reinterpret_cast<Update*>(made.ptr());
                   update.vectorcall = call;
                   update.function = function.release().ptr();
                   update.column_names = column_names.release().ptr();
                   update.defaults = defaults.release().ptr();
                   update.stage_name = stage_name.release().ptr();
                   return made;
               });
}

}  // namespace streameval
