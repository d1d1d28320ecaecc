#pragma once

#define PY_SSIZE_T_CLEAN
#include <Python.h>
#include <structmember.h>

#include <exception>
#include <memory>
#include <new>
#include <string_view>
#include <vector>

// Shows C++ classes to Python. It is this little, so that an install needs no binding library and no CMake.
namespace idmint::python {

struct Release {
  void operator()(PyObject* object) const { Py_DECREF(object); }
};

using Reference = std::unique_ptr<PyObject, Release>;

// Thrown once Python's own exception has been set.
struct Raised {};

// Takes over what a function of Python's API has given.
inline Reference checked(PyObject* result) {
  if (result == nullptr) throw Raised{};
  return Reference{result};
}

inline Reference share(PyObject* object) {
  Py_INCREF(object);
  return Reference{object};
}

inline Reference none() { return share(Py_None); }

inline std::string_view utf8_of(PyObject* str) {
  Py_ssize_t size = 0;
  const char* bytes = PyUnicode_AsUTF8AndSize(str, &size);
  if (bytes == nullptr) throw Raised{};
  return {bytes, static_cast<std::size_t>(size)};
}

inline Reference to_str(std::string_view text) {
  return checked(PyUnicode_DecodeUTF8(text.data(), static_cast<Py_ssize_t>(text.size()), nullptr));
}

inline Reference to_bytes(std::string_view bytes) {
  return checked(PyBytes_FromStringAndSize(bytes.data(), static_cast<Py_ssize_t>(bytes.size())));
}

// Gives the body's result to Python, or else sets its exception.
PyObject* to_python(auto body) noexcept {
  try {
    return body().release();
  } catch (const Raised&) {
    return nullptr;
  } catch (const std::bad_alloc&) {
    return PyErr_NoMemory();
  } catch (const std::exception& error) {
    PyErr_SetString(PyExc_OSError, error.what());
    return nullptr;
  }
}

// The Python object that holds a Value. Value::make(arguments, place) constructs that.
template <typename Value>
struct Object {
  static_assert(alignof(Value) <= 2 * sizeof(void*), "Python aligns objects no further");

  PyObject base;
  vectorcallfunc when_called;  // Value::when_called, if it has one
  bool is_made;
  alignas(Value) std::byte storage[sizeof(Value)];

  static Value& value_of(PyObject* object) {
    return *std::launder(reinterpret_cast<Value*>(reinterpret_cast<Object*>(object)->storage));
  }

  static bool is_one(PyObject* object) { return Py_TYPE(object)->tp_dealloc == &destroy; }

  static PyObject* create(PyTypeObject* type, PyObject* arguments, PyObject* /*keywords*/) {
    return to_python([&] {
      Reference created = checked(type->tp_alloc(type, 0));
      auto* object = reinterpret_cast<Object*>(created.get());
      Value::make(arguments, object->storage);
      object->is_made = true;
      if constexpr (requires { &Value::when_called; }) object->when_called = &Value::when_called;
      return created;
    });
  }

  static void destroy(PyObject* object) {
    if (reinterpret_cast<Object*>(object)->is_made) value_of(object).~Value();
    PyTypeObject* type = Py_TYPE(object);
    type->tp_free(object);
    Py_DECREF(type);
  }

  // For a method with one argument, or none.
  template <Reference (Value::*Method)(PyObject*)>
  [[gnu::flatten]] static PyObject* call(PyObject* self, PyObject* argument) {
    return to_python([&] { return (value_of(self).*Method)(argument); });
  }

  // Python keeps the name, and whatever the slots point to.
  static void add_type(PyObject* module, const char* name, std::vector<PyType_Slot> slots,
                       unsigned flags = 0) {
    slots.insert(slots.end(), {{Py_tp_new, reinterpret_cast<void*>(&create)},
                               {Py_tp_dealloc, reinterpret_cast<void*>(&destroy)},
                               {}});
#ifdef Py_TPFLAGS_IMMUTABLETYPE
    flags |= Py_TPFLAGS_IMMUTABLETYPE;  // Python then caches more of a call.
#endif
    PyType_Spec spec{name, sizeof(Object), 0, flags, slots.data()};
    const Reference type = checked(PyType_FromSpec(&spec));
    if (PyModule_AddType(module, reinterpret_cast<PyTypeObject*>(type.get())) != 0) throw Raised{};
  }
};

}  // namespace idmint::python
