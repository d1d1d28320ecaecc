/** Control characters, and halves of surrogate pairs, which UTF-8 can't hold. */
const UNPRINTABLE = /[\p{Cc}\p{Cs}]/gu;
const MOST_QUOTED = 130;

/** The text with escapes in place of whatever could act on a terminal or break a log's line. */
export function printable(text: string): string {
  return text.replace(UNPRINTABLE, (found) => `\\u${found.charCodeAt(0).toString(16).padStart(4, "0")}`);
}

export function isPrintable(text: string): boolean {
  return text.search(UNPRINTABLE) < 0;
}

export function quote(text: string): string {
  return `"${printable(text.slice(0, MOST_QUOTED))}"${text.length > MOST_QUOTED ? "..." : ""}`;
}
