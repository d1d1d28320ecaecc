// idmint._native: libidmint's Supply and Fetch, as idmint/_supply.py describes them. Nothing here waits.

#include "binding.hpp"

// Python's header must come first.
#include <array>
#include <cerrno>
#include <charconv>

#include "client-lib/src/fetch.hpp"
#include "protocol/base/overloaded.hpp"
#include "protocol/base/passing.hpp"

namespace idmint::python {
namespace {

using client::Call, client::Taken;

std::string_view text_of(PyObject* str) {
  Py_ssize_t size = 0;
  const char* bytes = PyUnicode_AsUTF8AndSize(str, &size);
  if (bytes == nullptr) throw Raised{};
  return {bytes, static_cast<std::size_t>(size)};
}

Reference attribute(const char* module, const char* name) {
  return checked(PyObject_GetAttrString(checked(PyImport_ImportModule(module)).get(), name));
}

// A caller's key as text. One that is neither a str nor a 64-bit int becomes the empty key, for which there
// is never an ID at hand. The package then converts it, or says what is wrong.
class Key {
 public:
  // NOLINTNEXTLINE(cppcoreguidelines-pro-type-member-init): only the digits that are written are read
  explicit Key(PyObject* key) {
    if (key == Py_None) return;
    text_ = PyUnicode_Check(key) ? text_of(key) : std::string_view{};
    if (!PyLong_Check(key)) return;
    int overflow = 0;
    const long long number = PyLong_AsLongLongAndOverflow(key, &overflow);
    if (overflow == 0) text_ = {digits_.data(), std::to_chars(digits_.begin(), digits_.end(), number).ptr};
  }
  Key(Key&&) = delete;

  [[nodiscard]] std::optional<std::string_view> text() const { return text_; }

 private:
  std::optional<std::string_view> text_;
  std::array<char, 20> digits_;
};

// Makes uuid.UUID objects as unpickling does, since their constructor would take most of a call's time.
class UuidMaker {
 public:
  [[nodiscard]] Reference make(UuidHalves halves) const {
    const UuidBytes bytes = halves.bytes();
    const Reference number = checked(_PyLong_FromByteArray(bytes.data(), bytes.size(), 0, 0));
    auto* type = reinterpret_cast<PyTypeObject*>(type_.get());
    Reference uuid = checked(type->tp_alloc(type, 0));
    if (PyObject_GenericSetAttr(uuid.get(), int_.get(), number.get()) != 0 ||
        PyObject_GenericSetAttr(uuid.get(), is_safe_.get(), unknown_.get()) != 0)
      throw Raised{};
    return uuid;
  }

 private:
  Reference type_ = attribute("idmint._supply", "UUID");
  Reference unknown_ = attribute("idmint._supply", "SAFETY_UNKNOWN");
  Reference int_ = checked(PyUnicode_InternFromString("int"));
  Reference is_safe_ = checked(PyUnicode_InternFromString("is_safe"));
};

class Supply {
 public:
  static void make(PyObject* arguments, void* place) {
    const char* name = nullptr;
    if (PyArg_ParseTuple(arguments, "s", &name) == 0) throw Raised{};
    new (place) Supply{name};
  }

  static PyObject* guarded_object(PyObject* self) { return self; }

  client::Supply& supply() { return supply_; }

  Reference integer(PyObject* key) {
    Run run = key == Py_None ? stock_->take_plain(Form::integer) : Run{};
    if (run.count == 0) run = take({Call::Kind::integers, Key{key}.text()}).run;
    return run.count > 0 ? checked(PyLong_FromUnsignedLongLong(run.first)) : none();
  }

  Reference integers(PyObject* arguments) {
    PyObject* key = nullptr;
    unsigned count = 0;
    if (PyArg_ParseTuple(arguments, "OI", &key, &count) == 0) throw Raised{};
    if (count == 0) return list_of({});
    return list_of(take({Call::Kind::integers, Key{key}.text(), std::min(count, max_run_count)}).run);
  }

  Reference uuid(PyObject* /*nothing*/) {
    if (makes_uuid4_) return uuids_.make(complete_uuid(Form::uuid4, 0));
    const Taken taken = take({Call::Kind::uuid});
    return taken ? uuid_of(taken) : none();
  }

  Reference text(PyObject* given_key) {
    if (makes_uuid4_) return to_str(format_uuid(complete_uuid(Form::uuid4, 0).bytes()));
    const Key key{given_key};
    const Call call{Call::Kind::text, key.text()};
    const Taken taken = take(call);
    return taken ? text_of(taken, call) : none();
  }

  static Reference list_of(Run run) {
    Reference list = checked(PyList_New(run.count));
    for (std::uint32_t index = 0; index < run.count; ++index)
      PyList_SET_ITEM(list.get(), index, checked(PyLong_FromUnsignedLongLong(run.at(index))).release());
    return list;
  }

  [[nodiscard]] Reference uuid_of(const Taken& taken) const {
    return uuids_.make(complete_uuid(taken.style->form, taken.run.first));
  }

  [[nodiscard]] Reference text_of(const Taken& taken, const Call& call) const {
    std::array<char, max_text_bytes> text;
    return to_str({text.data(), taken.style->write(taken.run.first, supply_.key_of(call), text.data())});
  }

 private:
  explicit Supply(std::string_view name)
      : makes_uuid4_(name == "uuid4"), supply_(std::string{name}, *stock_) {}

  Taken take(const Call& call) {
    const Taken taken = supply_.take_at_once(call);
    return taken ? taken : refill(call);
  }

  [[gnu::cold, gnu::noinline]] Taken refill(const Call& call) { return supply_.take_at_hand(call); }

  ForkWiped<client::Supply::Stock> stock_;
  const bool makes_uuid4_;
  client::Supply supply_;
  UuidMaker uuids_;
};

class Fetch {
 public:
  static void make(PyObject* arguments, void* place) {
    PyObject* supply = nullptr;
    const char* key = nullptr;
    unsigned char kind = 0;
    unsigned count = 0;
    int can_borrow = 0;
    if (PyArg_ParseTuple(arguments, "ObzIp", &supply, &kind, &key, &count, &can_borrow) == 0) throw Raised{};
    if (!Object<Supply>::is_one(supply) || (key != nullptr && !client::PackedKey::can_hold(key)))
      throw std::invalid_argument{"a Fetch needs a Supply, and a valid key"};
    const Call call{Call::Kind{kind}, key != nullptr ? std::optional<std::string_view>{key} : std::nullopt,
                    std::clamp(count, 1U, max_run_count)};
    [[maybe_unused]] const OneAtATime guard{supply};
    new (place) Fetch{supply, call, can_borrow != 0};
  }

  PyObject* guarded_object(PyObject* /*self*/) const { return supply_.get(); }

  Reference request(PyObject* timeout_ms) {
    const Millis left{PyLong_AsLong(timeout_ms)};
    if (PyErr_Occurred() != nullptr) throw Raised{};
    pages_ = {};
    std::string frame;
    fetch_.write_request(frame, left);
    return to_bytes(frame);
  }

  // With socket.recvmsg(), an interrupt could come before anything owned the descriptors.
  Reference receive(PyObject* descriptor) {
    const int socket = PyObject_AsFileDescriptor(descriptor);
    if (socket < 0) throw Raised{};
    std::array<char, 2048> buffer;
    const ssize_t count = receive_with(socket, buffer, pages_);
    if (count < 0) return checked(PyErr_SetFromErrno(PyExc_OSError));
    return to_bytes({buffer.data(), static_cast<std::size_t>(count)});
  }

  Reference finish(PyObject* body) {
    char* bytes = nullptr;
    Py_ssize_t size = 0;
    if (PyBytes_AsStringAndSize(body, &bytes, &size) != 0) throw Raised{};
    const auto outcome =
        fetch_.take_reply({bytes, static_cast<std::size_t>(size)}, std::exchange(pages_, {}));
    const auto refuse = [](client::Fetch::BadReply) -> Reference {
      PyErr_SetNone(attribute("idmint._wire", "Malformed").get());
      throw Raised{};
    };
    return std::visit(
        Overloaded{[&](const Taken& taken) { return result_of(taken); },
                   [](const std::string& text) { return result(Call::Kind::text, "(i[O])", to_str(text)); },
                   [&](client::Fetch::AskAgain) { return result(fetch_.call().kind, "(i[])", {}); }, refuse},
        outcome);
  }

 private:
  Fetch(PyObject* supply, const Call& call, bool can_borrow)
      : supply_(share(supply)), fetch_(Object<Supply>::value_of(supply).supply(), call, can_borrow) {}

  static Reference result(Call::Kind made, const char* format, const Reference& ids) {
    return checked(Py_BuildValue(format, static_cast<int>(made), ids.get()));
  }

  [[nodiscard]] Reference result_of(const Taken& taken) const {
    const Supply& supply = Object<Supply>::value_of(supply_.get());
    const Call& call = fetch_.call();
    if (!gives(*taken.style, call.kind))
      return result(taken.style->form == Form::integer ? Call::Kind::integers : Call::Kind::uuid, "(i[])",
                    {});
    if (call.kind == Call::Kind::integers) return result(call.kind, "(iO)", Supply::list_of(taken.run));
    return result(call.kind, "(i[O])",
                  call.kind == Call::Kind::uuid ? supply.uuid_of(taken) : supply.text_of(taken, call));
  }

  Reference supply_;
  client::Fetch fetch_;
  client::Fetch::Pages pages_;
};

// Stands in for Generator.next. With an ID at hand it skips that method, whose frame alone would add two
// thirds to the call's time. In all else it is the method, even to introspection and mocks.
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
        {"__vectorcalloffset__", T_PYSSIZET, offsetof(Object<Shortcut>, storage) + offsetof(Shortcut, call_),
         READONLY},
        {}};
    Object<Shortcut>::add_type(module, "idmint._native.Shortcut",
                               {{Py_tp_members, members},
                                {Py_tp_call, reinterpret_cast<void*>(&PyVectorcall_Call)},
                                {Py_tp_descr_get, reinterpret_cast<void*>(&bind)},
                                {Py_tp_getattro, reinterpret_cast<void*>(&get_attribute)}},
                               Py_TPFLAGS_HAVE_VECTORCALL | Py_TPFLAGS_METHOD_DESCRIPTOR);
  }

 private:
  Shortcut(PyObject* supply_slot, PyObject* method)
      : supply_slot_(share(supply_slot)), method_(share(method)) {}

  static PyObject* call(PyObject* self, PyObject* const* arguments, std::size_t flags, PyObject* keywords) {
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

  static PyObject* bind(PyObject* self, PyObject* generator, PyObject* /*type*/) {
    return generator == nullptr ? share(self).release() : PyMethod_New(self, generator);
  }

  static PyObject* get_attribute(PyObject* self, PyObject* name) {
    return PyObject_GetAttr(Object<Shortcut>::value_of(self).method_.get(), name);
  }

  vectorcallfunc call_ = &call;
  Reference supply_slot_;  // Handle's, in its __slots__
  Reference method_;
};

PyMethodDef supply_methods[] = {{"integer", Object<Supply>::call<&Supply::integer>, METH_O},
                                {"integers", Object<Supply>::call<&Supply::integers>, METH_VARARGS},
                                {"uuid", Object<Supply>::call<&Supply::uuid>, METH_NOARGS},
                                {"text", Object<Supply>::call<&Supply::text>, METH_O},
                                {}};

PyMethodDef fetch_methods[] = {{"request", Object<Fetch>::call<&Fetch::request>, METH_O},
                               {"receive", Object<Fetch>::call<&Fetch::receive>, METH_O},
                               {"finish", Object<Fetch>::call<&Fetch::finish>, METH_O},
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
