import { checkedSocket, checkedTimeout } from "./arguments";
import { quote } from "./printable";

export interface GeneratorOptions {
  /**
   * A path or tcp://HOST:PORT. The default is $IDMINT_SOCKET, or else /run/idmint/idmint.sock. Over TCP, the password
   * is in the file that $IDMINT_PASSWORD_FILE names.
   */
  socket?: string | undefined;
  /** The longest that a call waits for the daemon, reconnecting meanwhile. The default is 5,000. */
  timeoutMs?: number | undefined;
}

export interface Settings {
  socket: string;
  /** Empty for none. */
  passwordFile: string;
  timeoutMs: number;
}

const DEFAULT_SOCKET = "/run/idmint/idmint.sock";
const EXAMPLE = `{ socket: "${DEFAULT_SOCKET}", timeoutMs: 5000 }`;

/** An option that was ignored could mean IDs from another daemon, so all that is not understood is refused. */
export function settingsFrom(options: GeneratorOptions): Settings {
  if (Object.prototype.toString.call(options) !== "[object Object]") {
    throw new TypeError(`a generator's options are a plain object; write them like ${EXAMPLE}`);
  }
  // libidmint can't read these itself, since a worker or a test runner has a process.env of its own.
  const { IDMINT_SOCKET = "", IDMINT_PASSWORD_FILE = "" } = process.env;
  const { socket = IDMINT_SOCKET || DEFAULT_SOCKET, timeoutMs = 5000, ...others } = options;
  const [unknown] = Object.keys(others);
  if (unknown !== undefined) {
    throw new TypeError(`a generator has no option ${quote(unknown)}; it takes only those of ${EXAMPLE}`);
  }
  return { socket: checkedSocket(socket), passwordFile: IDMINT_PASSWORD_FILE, timeoutMs: checkedTimeout(timeoutMs) };
}
