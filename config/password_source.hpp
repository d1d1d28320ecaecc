#pragma once

#include <cstdlib>
#include <string>

#include "protocol/base/text.hpp"

namespace idmint::config {

// The settings password_file and password_credential, which `listen` and each store have. At most one is set.
struct PasswordSource {
  std::string file;
  std::string credential;  // the name of a systemd credential

  [[nodiscard]] bool is_set() const { return !file.empty() || !credential.empty(); }

  // The file that holds the password, or empty if there is none. Throws BadInput.
  [[nodiscard]] std::string path() const {
    if (credential.empty()) return file;
    const char* directory = std::getenv("CREDENTIALS_DIRECTORY");
    if (directory == nullptr) {
      throw BadInput(
          "systemd passed no credentials; add LoadCredential={}:FILE to the service, or use password_file",
          credential);
    }
    return fmt::format("{}/{}", directory, credential);
  }
};

}  // namespace idmint::config
