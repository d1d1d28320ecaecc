// idmint._native, which has libidmint's own way of taking IDs. It never waits for the daemon.

#include "fetch.hpp"
#include "shortcut.hpp"
#include "supply.hpp"

namespace idmint::python {
namespace {

PyMethodDef supply_methods[] = {{"integer", Object<Supply>::call<&Supply::integer>, METH_O},
                                {"integers", Object<Supply>::call<&Supply::integers>, METH_VARARGS},
                                {"uuid", Object<Supply>::call<&Supply::uuid>, METH_NOARGS},
                                {"text", Object<Supply>::call<&Supply::text>, METH_O},
                                {}};

PyMethodDef fetch_methods[] = {{"request", Object<Fetch>::call<&Fetch::request>, METH_O},
                               {"receive", Object<Fetch>::call<&Fetch::receive>, METH_O},
                               {"finish", Object<Fetch>::call<&Fetch::finish>, METH_VARARGS},
                               {}};

int add_types(PyObject* module) noexcept try {
  Object<Supply>::add_type(module, "idmint._native.Supply", {{Py_tp_methods, supply_methods}});
  Object<Fetch>::add_type(module, "idmint._native.Fetch", {{Py_tp_methods, fetch_methods}});
  Shortcut::add_type(module);
  return 0;
} catch (const Raised&) {
  return -1;
}

// The module has no state of its own, so it needs no GIL, and any number of interpreters may load it.
PyModuleDef_Slot module_slots[] = {{Py_mod_exec, reinterpret_cast<void*>(&add_types)},
#if PY_VERSION_HEX >= 0x030C0000
                                   {Py_mod_multiple_interpreters, Py_MOD_PER_INTERPRETER_GIL_SUPPORTED},
#endif
#ifdef Py_GIL_DISABLED
                                   {Py_mod_gil, Py_MOD_GIL_NOT_USED},
#endif
                                   {}};

PyModuleDef definition{.m_base = PyModuleDef_HEAD_INIT, .m_name = "idmint._native", .m_slots = module_slots};

}  // namespace
}  // namespace idmint::python

// NOLINTNEXTLINE(bugprone-reserved-identifier): Python derives this name from the module's
PyMODINIT_FUNC PyInit__native() { return PyModuleDef_Init(&idmint::python::definition); }
