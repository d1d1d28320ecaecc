#include "config/reader/parts.hpp"
#include "protocol/base/text.hpp"

namespace idmint::config {

std::optional<HostPort> parse_listen_address(std::string_view text) {
  // A tool that rewrites a file as YAML 1.1 turns `off` into `false`.
  if (const std::string word = to_lower(text); word == "off" || word == "false") return std::nullopt;
  const std::size_t scheme_end = text.find("://");
  const bool has_scheme = text.starts_with(tcp_scheme) || text.starts_with("http://");
  std::optional<HostPort> address = HostPort::read(has_scheme ? text.substr(scheme_end + 3) : text);
  if (address && address->host == "localhost") address->host = "127.0.0.1";
  if (address && address->is_ip_address()) return address;
  throw BadInput(
      "{} is not an IP address with a port; write 127.0.0.1:PORT for this host alone, 0.0.0.0:PORT or "
      "\"[::]:PORT\" for the network, or off",
      quote(text));
}

PasswordSource read_password_source(const Section& section) {
  if (const auto entry = section.find("password"))
    entry->refuse("a password does not belong in this file; use password_file or password_credential");
  PasswordSource source;
  if (const auto entry = section.find("password_file")) source.file = entry->line_of_text();
  if (const auto entry = section.find("password_credential")) {
    source.credential = entry->line_of_text();
    if (!source.file.empty()) entry->refuse("give password_file or password_credential, not both");
    if (source.credential.find('/') != std::string::npos)
      entry->refuse("this is a credential's name; for a path, use password_file");
  }
  return source;
}

Listen read_listen(const Section& section) {
  const PasswordSource password = read_password_source(section);
  section.allow_only({"tcp", "http", "password_file", "password_credential", "public_metrics"});
  Listen listen{.password_file = password.file, .password_credential = password.credential};
  if (const auto entry = section.find("tcp")) listen.tcp = entry->parse(parse_listen_address);
  if (const auto entry = section.find("http")) listen.http = entry->parse(parse_listen_address);
  if (const auto entry = section.find("public_metrics")) listen.public_metrics = entry->flag();
  return listen;
}

}  // namespace idmint::config
