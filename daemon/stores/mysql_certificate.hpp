#pragma once

#include <mysql.h>
#ifdef IDMINT_CHECK_MYSQL_CERTIFICATE
#include <openssl/ssl.h>
#include <openssl/x509v3.h>
#endif

#include <cstddef>
#include <string>
#include <string_view>

namespace idmint::stores {

inline bool libmariadb_uses_openssl() {
  const char* library = "";
  mariadb_get_infov(nullptr, MARIADB_TLS_LIBRARY, static_cast<void*>(&library));
  return std::string_view{library}.starts_with("OpenSSL");
}

// Whether libmariadb checks a certificate against the ca_file even when it is told not to verify it, which is
// the only way to have it skip the name.
inline bool libmariadb_always_checks_authority() {
  return mysql_get_client_version() < 30400 && libmariadb_uses_openssl();
}

#ifdef IDMINT_CHECK_MYSQL_CERTIFICATE
// Since 3.4, libmariadb skips the check of the server's name on a loopback address, and without a ca_file it
// may accept a certificate that no authority signed. So while an object of this class exists, the checks that
// `tls` promises are made here, before any login is sent.
//
// A daemon that was built with 3.3 may run with 3.4, as the package does on Debian 13. So the version is
// asked at run time, and what 3.4 added to the header is spelt out here.
class CertificateCheck {
 public:
  CertificateCheck(MYSQL& mysql, const std::string& host, bool checks_name)
      : mysql_(mysql), host_(host), checks_name_(checks_name) {
    // A libmariadb that was built on another TLS library has no OpenSSL session, and keeps its own checks.
    if (mysql_get_client_version() < 30401 || !libmariadb_uses_openssl()) return;
    current = this;
    mysql_optionsv(&mysql, verification_callback, &verify);
  }
  CertificateCheck(CertificateCheck&&) = delete;
  ~CertificateCheck() { current = nullptr; }

  // Why the certificate was refused, or nothing if it was not.
  [[nodiscard]] const char* fault() const { return fault_; }

 private:
  static constexpr auto verification_callback = static_cast<mysql_option>(MARIADB_OPT_SERVER_PLUGINS + 2);
  static constexpr std::size_t status_offset = offsetof(NET, compress) - 1;
  static constexpr unsigned char status_ok = 0;
  static constexpr unsigned char status_error = 128;
#ifdef MARIADB_TLS_VERIFY_ERROR
  static_assert(verification_callback == MARIADB_OPT_TLS_VERIFICATION_CALLBACK);
  static_assert(status_offset == offsetof(NET, tls_verify_status));
  static_assert(status_ok == MARIADB_TLS_VERIFY_OK && status_error == MARIADB_TLS_VERIFY_ERROR);
#endif

  // The first members of MARIADB_TLS, whose header needs another one that is not installed.
  struct Session {
    void* data;
    void* transport;
    SSL* ssl;
  };

  static int verify(const Session* session, unsigned /*checks_asked_for*/) {
    if (current == nullptr) return 1;
    current->fault_ = current->find_fault(*session);
    // With any milder status, libmariadb would go on to log in and let the password vouch for the server.
    reinterpret_cast<unsigned char*>(&current->mysql_.net)[status_offset] =
        current->fault_ ? status_error : status_ok;
    return current->fault_ ? 1 : 0;
  }

  [[nodiscard]] const char* find_fault(const Session& session) const {
    if (session.transport != mysql_.net.pvio) return "this version of libmariadb does not show it";
    X509* certificate = SSL_get0_peer_certificate(session.ssl);
    if (certificate == nullptr) return "the server sent none";
    const long result = SSL_get_verify_result(session.ssl);
    if (result != X509_V_OK) return X509_verify_cert_error_string(result);
    const bool names_host = X509_check_ip_asc(certificate, host_.c_str(), 0) == 1 ||
                            X509_check_host(certificate, host_.data(), host_.size(), 0, nullptr) == 1;
    return names_host || !checks_name_ ? nullptr : "it is for another host";
  }

  // The callback takes no argument of ours, but it runs on the thread that connects.
  static inline thread_local CertificateCheck* current = nullptr;

  MYSQL& mysql_;
  const std::string& host_;
  bool checks_name_;
  const char* fault_ = nullptr;
};
#else
// Before 3.4, libmariadb checks the authority and the name itself, on every address.
struct CertificateCheck {
  CertificateCheck(MYSQL& /*mysql*/, const std::string& /*host*/, bool /*checks_name*/) {}
  [[nodiscard]] static const char* fault() { return nullptr; }
};
#endif

}  // namespace idmint::stores
