#pragma once

#include "binding.hpp"

// Python's header must come first.
#include <array>
#include <charconv>
#include <mutex>

#include "client-lib/src/supply.hpp"
#include "client-lib/src/ticket_lock.hpp"

namespace idmint::python {

using client::Call, client::Taken;

// A caller's key as text. One that is neither a str nor a 64-bit int becomes the empty key, for which there
// is never an ID at hand. The package then converts it, or says what is wrong.
class Key {
 public:
  // NOLINTNEXTLINE(cppcoreguidelines-pro-type-member-init): only the digits that are written are read
  explicit Key(PyObject* key) {
    if (key == Py_None) return;
    text_ = PyUnicode_Check(key) ? utf8_of(key) : std::string_view{};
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
  UuidMaker(PyObject* type, PyObject* unknown) : type_(share(type)), unknown_(share(unknown)) {}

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
  Reference type_;
  Reference unknown_;  // SafeUUID.unknown
  Reference int_ = checked(PyUnicode_InternFromString("int"));
  Reference is_safe_ = checked(PyUnicode_InternFromString("is_safe"));
};

// libidmint's Supply, with the methods that idmint/_supply.py describes.
class Supply {
 public:
  static void make(PyObject* arguments, void* place) {
    const char* name = nullptr;
    PyObject* uuid_type = nullptr;
    PyObject* unknown = nullptr;
    int makes_uuid4 = 0;
    if (PyArg_ParseTuple(arguments, "spO!O", &name, &makes_uuid4, &PyType_Type, &uuid_type, &unknown) == 0)
      throw Raised{};
    new (place) Supply{name, makes_uuid4 != 0, {uuid_type, unknown}};
  }

  // Runs one change at a time, with or without the GIL. It must call nothing of Python's, so that the
  // lock's holder never waits for the interpreter.
  auto change(auto body) {
    const std::lock_guard lock{wiped_->lock};
    return body(supply_);
  }

  Reference integer(PyObject* key) {
    Run run = key == Py_None ? wiped_->stock.take_plain(Form::integer) : Run{};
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
    if (makes_uuid4_ && given_key == Py_None)
      return to_str(format_uuid(complete_uuid(Form::uuid4, 0).bytes()));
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
  // A child of fork has no IDs, no loan and no held lock.
  struct Wiped {
    client::Supply::Stock stock;
    client::TicketLock lock;
  };

  Supply(std::string_view name, bool makes_uuid4, UuidMaker uuids)
      : makes_uuid4_(makes_uuid4), supply_(std::string{name}, wiped_->stock), uuids_(std::move(uuids)) {}

  Taken take(const Call& call) {
    const Taken taken = supply_.take_at_once(call);
    return taken ? taken : refill(call);
  }

  [[gnu::cold, gnu::noinline]] Taken refill(const Call& call) {
    return change([&](client::Supply& supply) { return supply.take_at_hand(call); });
  }

  ForkWiped<Wiped> wiped_;
  const bool makes_uuid4_;
  client::Supply supply_;
  UuidMaker uuids_;
};

}  // namespace idmint::python
