/* Between the database's encoding and libidmint's. Both raise an error for text that the other side can't
 * have, and give a string that lasts as long as the current memory context and their argument. */
#pragma once

#include <postgres.h>

/* The server's other headers need that one first. */
#include <mb/pg_wchar.h>

static inline const char* to_utf8(const char* bytes, size_t count) {
  return pg_server_to_any(pnstrdup(bytes, count), (int)count, PG_UTF8);
}

static inline const char* from_utf8(const char* utf8) {
  return pg_any_to_server(utf8, (int)strlen(utf8), PG_UTF8);
}
