"""Where the daemon is, its password, and what to tell a user who can't reach it."""

from __future__ import annotations

import errno
import os
import re
import socket

from ._errors import Code, Error, is_printable, printable

_DEFAULT_SOCKET = "/run/idmint/idmint.sock"
_MAX_PATH_BYTES = 107
_MAX_PASSWORD_BYTES = 512
_UNMAPPED_GID = 65534  # as a user namespace shows a group that it doesn't have
_TCP = re.compile(r"tcp://(?:\[([^ /@\[\]]+)\]|([^ /@\[\]:]+)):([0-9]{1,5})/?")

_MAY_COME_BACK = {
    errno.EAGAIN,
    errno.ECONNABORTED,
    errno.ECONNREFUSED,
    errno.ECONNRESET,
    errno.EHOSTUNREACH,
    errno.ENETUNREACH,
    errno.ENOENT,
    errno.EPIPE,
}


def may_come_back(error: OSError) -> bool:
    """The daemon is not there, is too busy to accept, or went away in the middle of a request."""
    return isinstance(error, socket.gaierror) or error.errno in _MAY_COME_BACK


def _how_to_join_group(path: str) -> str:
    """The group is given by number, since a container doesn't know the host's names."""
    try:
        number = os.stat(path).st_gid
    except OSError:
        number = _UNMAPPED_GID
    gid = "GID" if number == _UNMAPPED_GID else str(number)
    return (
        f"give this process the socket's group, and start it again: in a pod, `supplementalGroups: [{gid}]`; in a "
        f"container, `--group-add {gid}`; in a systemd service, DynamicUser or not, `SupplementaryGroups={gid}`; for a "
        "user, `usermod -aG idmint USER` and a new login"
    )


class Address:
    """A path or tcp://HOST:PORT. A bad one is reported by the first call that needs the daemon, as in libidmint."""

    def __init__(self, given: str | None) -> None:
        self.text = given if given is not None else os.environ.get("IDMINT_SOCKET") or _DEFAULT_SOCKET
        self.is_tcp = self.text.startswith("tcp://")
        self._password_file = os.environ.get("IDMINT_PASSWORD_FILE") if self.is_tcp else None
        self.has_given_real_ids = False  # This outlasts a fork and close(), and a copy of the handle has it too.

    def path(self) -> str:
        if not 1 <= len(os.fsencode(self.text)) <= _MAX_PATH_BYTES:
            if "://" in self.text:
                raise self._malformed()
            raise Error(Code.INVALID, f"a socket's path has 1 to {_MAX_PATH_BYTES} bytes, unlike {self.text!r}")
        return self.text

    def host_and_port(self) -> tuple[bytes, int]:
        """The host is bytes, which Python passes to the resolver as they are."""
        found = _TCP.fullmatch(self.text)
        if not found or not is_printable(self.text) or not 0 < int(found[3]) < 65536:
            raise self._malformed()
        return (found[1] or found[2]).encode(), int(found[3])

    def password(self) -> bytes | None:
        """The file's first line, without a byte order mark or spaces at its ends. No error shows any of the file."""
        if not self._password_file:
            return None

        def refusal(why: str) -> Error:
            return Error(Code.UNAUTHORIZED, f"the password file {self._password_file!r} {why}")

        try:
            with open(self._password_file, encoding="utf-8-sig", errors="surrogateescape") as file:
                line = file.readline(2 * _MAX_PASSWORD_BYTES).strip(" \t\n")
        except OSError as error:
            raise refusal(f"can't be read: {error.strerror}; check the path, and that this user may read it") from None
        if not line:
            raise refusal("has no password on its first line; put it there")
        if not is_printable(line):
            raise refusal("is not plain text; save it as ASCII or UTF-8, and not as UTF-16")
        if len(line.encode()) > _MAX_PASSWORD_BYTES:
            raise refusal(f"has a password of more than {_MAX_PASSWORD_BYTES} bytes; shorten it")
        return line.encode()

    def development_daemon(self) -> Error:
        return Error(
            Code.NO_DAEMON,
            f"the daemon at {printable(self.text)} now runs with --dev, and its IDs could repeat the real ones that "
            "this handle has had; stop it, and start the real daemon",
        )

    def bad_reply(self) -> Error:
        return Error(
            Code.BAD_REPLY,
            f"the reply from {printable(self.text)} is not idmint's; check that this is idmintd's socket",
        )

    def explain(self, error: OSError) -> Error:
        return self._explain_tcp(error) if self.is_tcp else self._explain_path(error)

    def _explain_tcp(self, error: OSError) -> Error:
        cause = "its host name can't be resolved" if isinstance(error, socket.gaierror) else error.strerror
        if error.errno == errno.ETIMEDOUT:
            return Error(
                Code.TIMEOUT,
                f"idmintd at {self.text} did not answer in time; check the network, and see the daemon's log",
            )
        if may_come_back(error):
            return Error(
                Code.NO_DAEMON,
                f"no daemon answers at {self.text} ({cause}); check the address, and that idmintd runs there with "
                "`listen.tcp` or --dev",
            )
        return Error(
            Code.SYSTEM, f"cannot connect to {self.text}: {cause}; check this process's limits and its firewall"
        )

    def _explain_path(self, error: OSError) -> Error:
        path = printable(self.text)
        if "://" in path and error.errno == errno.ENOENT:
            return self._malformed()
        if isinstance(error, PermissionError):
            return Error(Code.NO_PERMISSION, f"permission denied on the socket {path}; {_how_to_join_group(self.text)}")
        if error.errno in (errno.ETIMEDOUT, errno.EAGAIN):
            return Error(
                Code.TIMEOUT,
                f"idmintd at {path} did not answer in time; see `systemctl status idmint` and the daemon's log",
            )
        if may_come_back(error) or error.errno == errno.ENOTDIR:
            return Error(
                Code.NO_DAEMON,
                f"no daemon is running at {path} ({error.strerror}); start it with `systemctl start idmint`, or "
                "point IDMINT_SOCKET at its socket",
            )
        return Error(Code.SYSTEM, f"cannot use the socket {path}: {error.strerror}; check this process's limits")

    @staticmethod
    def _malformed() -> Error:
        # The address is not shown, since it may have a password in it.
        return Error(
            Code.INVALID,
            "the daemon's address must be a path, or like tcp://HOST:PORT; a password goes in the file that "
            "IDMINT_PASSWORD_FILE names",
        )
