// Where the daemon is, and what to tell a user who can't reach it.

import { statSync } from "node:fs";
import type { NetConnectOpts } from "node:net";
import { getSystemErrorMap } from "node:util";

import { Code, IdmintError } from "../errors";
import { isPrintable, printable, quote } from "../printable";
import type { Settings } from "../settings";

const MAX_PATH_BYTES = 107;
/** As a user namespace shows a group that it doesn't have. */
const UNMAPPED_GID = 65534;
const TCP = /^tcp:\/\/(?:\[([^ /@[\]]+)\]|([^ /@[\]:]+)):(\d{1,5})\/?$/;

/** The daemon is not there, is too busy to accept, or went away in the middle of a request. */
const PASSING_TROUBLE = new Set([
  ...["EAGAIN", "ECONNABORTED", "ECONNREFUSED", "ECONNRESET", "EHOSTUNREACH", "ENETUNREACH", "ENOENT", "EPIPE"],
  ...["ENOTFOUND", "EAI_AGAIN"], // of a name server
]);

export function mayComeBack(error: NodeJS.ErrnoException): boolean {
  return PASSING_TROUBLE.has(error.code ?? "");
}

/** As strerror has it. */
export function errorText({ code, message }: NodeJS.ErrnoException): string {
  const text = [...getSystemErrorMap().values()].find(([name]) => name === code)?.[1] ?? printable(message);
  return text.charAt(0).toUpperCase() + text.slice(1);
}

/** A bad one is reported by the first call that needs the daemon, as in libidmint. */
export class Address {
  readonly isTcp: boolean;
  readonly passwordFile: string;
  readonly #text: string;

  constructor({ socket, passwordFile }: Settings) {
    this.#text = socket;
    this.isTcp = this.#text.startsWith("tcp://");
    this.passwordFile = this.isTcp ? passwordFile : "";
  }

  connectOptions(): NetConnectOpts {
    if (!this.#text.includes("://")) {
      const bytes = Buffer.byteLength(this.#text);
      if (bytes >= 1 && bytes <= MAX_PATH_BYTES) return { path: this.#text };
      const message = `a socket's path has 1 to ${MAX_PATH_BYTES} bytes, unlike ${quote(this.#text)}`;
      throw new IdmintError(Code.INVALID, message);
    }
    const [, ipv6, host = ipv6, digits] = TCP.exec(this.#text) ?? [];
    const port = Number(digits);
    if (host && isPrintable(host) && port > 0 && port < 65536) {
      return { host, port, noDelay: true, autoSelectFamily: true };
    }
    // The address is not shown, since it may have a password in it.
    throw new IdmintError(
      Code.INVALID,
      "the daemon's address must be a path, or like tcp://HOST:PORT; a password goes in the file that " +
        "IDMINT_PASSWORD_FILE names",
    );
  }

  developmentDaemon(): IdmintError {
    return new IdmintError(
      Code.NO_DAEMON,
      `the daemon at ${printable(this.#text)} now runs with --dev, and its IDs could repeat the real ones that this ` +
        "handle has had; stop it, and start the real daemon",
    );
  }

  badReply(): IdmintError {
    const message = `the reply from ${printable(this.#text)} is not idmint's; check that this is idmintd's socket`;
    return new IdmintError(Code.BAD_REPLY, message);
  }

  explain(error: NodeJS.ErrnoException): IdmintError {
    const [where, cause] = [printable(this.#text), errorText(error)];
    if (error.code === "ETIMEDOUT" || error.code === "EAGAIN") {
      const fix = this.isTcp ? "check the network, and see" : "see `systemctl status idmint` and";
      return new IdmintError(Code.TIMEOUT, `idmintd at ${where} did not answer in time; ${fix} the daemon's log`);
    }
    if (mayComeBack(error) || error.code === "ENOTDIR") {
      return new IdmintError(Code.NO_DAEMON, `no daemon answers at ${where} (${cause}); ${this.#howToStart()}`);
    }
    if (!this.isTcp && (error.code === "EACCES" || error.code === "EPERM")) {
      return new IdmintError(Code.NO_PERMISSION, `permission denied on the socket ${where}; ${this.#howToJoinGroup()}`);
    }
    return new IdmintError(Code.SYSTEM, `cannot connect to ${where}: ${cause}; check this process's limits`);
  }

  #howToStart(): string {
    if (this.isTcp) return "check the address, and that idmintd runs there with `listen.tcp` or --dev";
    return process.platform === "linux"
      ? "start it with `systemctl start idmint`, or point IDMINT_SOCKET at its socket"
      : "run it in a container, and set IDMINT_SOCKET to its tcp://HOST:PORT";
  }

  /** The group is given by number, since a container doesn't know the host's names. */
  #howToJoinGroup(): string {
    const number = groupOf(this.#text);
    const gid = number === UNMAPPED_GID ? "GID" : number;
    return (
      `give this process the socket's group, and start it again: in a pod, \`supplementalGroups: [${gid}]\`; in a ` +
      `container, \`--group-add ${gid}\`; in a systemd service, DynamicUser or not, \`SupplementaryGroups=${gid}\`; ` +
      "for a user, `usermod -aG idmint USER` and a new login"
    );
  }
}

function groupOf(path: string): number {
  try {
    return statSync(path).gid;
  } catch {
    return UNMAPPED_GID;
  }
}
