/** The values of {@link IdmintError.code}, which are those of IDMINT_ERR_* in idmint.h. They never change. */
export const Code = Object.freeze({
  INVALID: 1,
  UNSUPPORTED: 2,
  UNKNOWN_NAME: 3,
  NO_NODE: 4,
  EXHAUSTED: 5,
  CLOCK_ROLLBACK: 6,
  UNAVAILABLE: 7,
  TIMEOUT: 8,
  TOO_MANY_KEYS: 10,
  BUSY: 11,
  UNAUTHORIZED: 13,
  NO_DAEMON: 64,
  NO_PERMISSION: 65,
  WRONG_KIND: 66,
  BAD_REPLY: 67,
  SYSTEM: 68,
});

const TRANSIENT = new Set<number>([Code.CLOCK_ROLLBACK, Code.UNAVAILABLE, Code.TIMEOUT, Code.BUSY, Code.NO_DAEMON]);

/** Its message gives the cause and the fix. The generator is still usable afterwards. */
export class IdmintError extends Error {
  override readonly name = "IdmintError";
  /** One of {@link Code}, or a later daemon's new one. */
  readonly code: number;
  /** Whether the same call may succeed later, as after an outage or a pause. */
  readonly transient: boolean;

  constructor(code: number, message: string) {
    super(message);
    this.code = code;
    this.transient = TRANSIENT.has(code);
  }
}
