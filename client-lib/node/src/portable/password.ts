import { open } from "node:fs/promises";

import { Code, IdmintError } from "../errors";
import { isPrintable, quote } from "../printable";
import { errorText } from "./address";

const MAX_BYTES = 512;

async function readStart(path: string): Promise<string> {
  const file = await open(path);
  try {
    const { buffer, bytesRead } = await file.read({ buffer: Buffer.alloc(2 * MAX_BYTES) });
    return buffer.toString("utf8", 0, bytesRead);
  } finally {
    await file.close();
  }
}

/** The file's first line, without a byte order mark or spaces at its ends. No error shows any of the file. */
export async function readPassword(path: string): Promise<string> {
  const refusal = (why: string) => new IdmintError(Code.UNAUTHORIZED, `the password file ${quote(path)} ${why}`);
  const start = await readStart(path).catch((error: unknown) => {
    throw refusal(`can't be read: ${errorText(error as Error)}; check the path, and that this user may read it`);
  });
  const line = start.replace(/[\r\n].*/s, "").replace(/^\ufeff?[ \t]*|[ \t]+$/g, "");
  if (line === "") throw refusal("has no password on its first line; put it there");
  if (!isPrintable(line)) throw refusal("is not plain text; save it as ASCII or UTF-8, and not as UTF-16");
  if (Buffer.byteLength(line) > MAX_BYTES) throw refusal(`has a password of more than ${MAX_BYTES} bytes; shorten it`);
  return line;
}
