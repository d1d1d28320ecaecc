#pragma once

#include "supply.hpp"

namespace idmint::python {

// Stands in for Generator.next. With an ID at hand it skips that method, whose frame alone would add two
// thirds to the call's time. To introspection, mocks and pickle it looks like the method.
class Shortcut {
 public:
  static void make(PyObject* arguments, void* place) {
    PyObject* method = nullptr;
    PyObject* slot = nullptr;
    if (PyArg_ParseTuple(arguments, "O!O", &PyMemberDescr_Type, &slot, &method) == 0) throw Raised{};
    new (place) Shortcut{slot, method};
  }

  static void add_type(PyObject* module) {
    static PyMemberDef members[] = {
        {"__vectorcalloffset__", T_PYSSIZET, offsetof(Object<Shortcut>, when_called), READONLY}, {}};
    static PyMethodDef methods[] = {{"__reduce_ex__", Object<Shortcut>::call<&Shortcut::pickled>, METH_O},
                                    {}};
    Object<Shortcut>::add_type(module, "idmint._native.Shortcut",
                               {{Py_tp_members, members},
                                {Py_tp_methods, methods},
                                {Py_tp_call, reinterpret_cast<void*>(&PyVectorcall_Call)},
                                {Py_tp_descr_get, reinterpret_cast<void*>(&bind)},
                                {Py_tp_getattro, reinterpret_cast<void*>(&get_attribute)}},
                               Py_TPFLAGS_HAVE_VECTORCALL | Py_TPFLAGS_METHOD_DESCRIPTOR);
  }

  static PyObject* when_called(PyObject* self, PyObject* const* arguments, std::size_t flags,
                               PyObject* keywords) {
    const Shortcut& shortcut = Object<Shortcut>::value_of(self);
    const Py_ssize_t count = PyVectorcall_NARGS(flags);
    if (keywords == nullptr && (count == 1 || count == 2)) {
      const Reference supply{
          PyMemberDescr_Type.tp_descr_get(shortcut.supply_slot_.get(), arguments[0], nullptr)};
      if (!supply) return nullptr;
      if (Object<Supply>::is_one(supply.get())) {
        Reference id{
            Object<Supply>::call<&Supply::integer>(supply.get(), count == 2 ? arguments[1] : Py_None)};
        if (id.get() != Py_None) return id.release();
      }
    }
    return PyObject_Vectorcall(shortcut.method_.get(), arguments, flags, keywords);
  }

 private:
  Shortcut(PyObject* supply_slot, PyObject* method)
      : supply_slot_(share(supply_slot)), method_(share(method)) {}

  static PyObject* bind(PyObject* self, PyObject* generator, PyObject* /*type*/) {
    return generator == nullptr ? share(self).release() : PyMethod_New(self, generator);
  }

  // As a function is, by its name.
  Reference pickled(PyObject* /*protocol*/) {
    return checked(PyObject_GetAttrString(method_.get(), "__qualname__"));
  }

  static PyObject* get_attribute(PyObject* self, PyObject* name) {
    if (PyUnicode_CompareWithASCIIString(name, "__reduce_ex__") == 0)
      return PyObject_GenericGetAttr(self, name);
    return PyObject_GetAttr(Object<Shortcut>::value_of(self).method_.get(), name);
  }

  Reference supply_slot_;  // Handle's, in its __slots__
  Reference method_;
};

}  // namespace idmint::python
