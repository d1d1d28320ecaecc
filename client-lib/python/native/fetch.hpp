#pragma once

#include "supply.hpp"

// Python's header must come first.
#include <stdexcept>

#include "client-lib/src/fetch.hpp"
#include "protocol/base/passing.hpp"

namespace idmint::python {

// libidmint's Fetch, with the methods that idmint/_supply.py describes.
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
    new (place) Fetch{supply, call, can_borrow != 0};
  }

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

  Reference finish(PyObject* arguments) {
    const char* body = nullptr;
    Py_ssize_t size = 0;
    int is_real = 0;
    if (PyArg_ParseTuple(arguments, "y#p", &body, &size, &is_real) == 0) throw Raised{};
    const auto outcome = supply().change([&](client::Supply& /*supply*/) {
      return fetch_.take_reply({body, static_cast<std::size_t>(size)}, std::exchange(pages_, {}),
                               is_real != 0);
    });
    if (const auto* taken = std::get_if<Taken>(&outcome)) return share_of(*taken);
    if (const auto* text = std::get_if<std::string>(&outcome)) return one(Call::Kind::text, to_str(*text));
    return std::holds_alternative<client::Fetch::AskAgain>(outcome) ? all(fetch_.call().kind, {}) : none();
  }

 private:
  Fetch(PyObject* supply_object, const Call& call, bool can_borrow)
      : supply_(share(supply_object)), fetch_(supply().change([&](client::Supply& supply) {
          return client::Fetch{supply, call, can_borrow};
        })) {}

  [[nodiscard]] Supply& supply() const { return Object<Supply>::value_of(supply_.get()); }

  // These three give what finish() does: the kind of ID that the generator makes, and a list.
  static Reference one(Call::Kind made, const Reference& id) {
    return checked(Py_BuildValue("(i[O])", static_cast<int>(made), id.get()));
  }

  static Reference all(Call::Kind made, Run run) {
    return checked(Py_BuildValue("(iO)", static_cast<int>(made), Supply::list_of(run).get()));
  }

  [[nodiscard]] Reference share_of(const Taken& taken) const {
    const Call& call = fetch_.call();
    if (!gives(*taken.style, call.kind))
      return all(taken.style->form == Form::integer ? Call::Kind::integers : Call::Kind::uuid, {});
    if (call.kind == Call::Kind::integers) return all(call.kind, taken.run);
    return one(call.kind,
               call.kind == Call::Kind::uuid ? supply().uuid_of(taken) : supply().text_of(taken, call));
  }

  Reference supply_;
  client::Fetch fetch_;
  PassedPair pages_;
};

}  // namespace idmint::python
