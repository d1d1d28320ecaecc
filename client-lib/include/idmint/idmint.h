/* libidmint: unique database keys from this host's idmintd.
 *
 * Every function is safe from any thread and across fork(), but not from a signal handler. The library
 * starts no thread and handles no signal. Functions that return int give IDMINT_OK or an error code.
 */
#ifndef IDMINT_IDMINT_H
#define IDMINT_IDMINT_H

/* NOLINTBEGIN(modernize-*, performance-enum-size, readability-identifier-naming): this is C */
#include <stddef.h>
#include <stdint.h>

#define IDMINT_API __attribute__((visibility("default")))

#ifdef __cplusplus
extern "C" {
#endif

/* These numbers never change. */
enum idmint_error {
  IDMINT_OK = 0,
  IDMINT_ERR_INVALID = 1,        /* a malformed name or argument */
  IDMINT_ERR_UNSUPPORTED = 2,    /* the daemon does not offer this */
  IDMINT_ERR_UNKNOWN_NAME = 3,   /* the daemon has no such generator */
  IDMINT_ERR_NO_NODE = 4,        /* the host has no node number */
  IDMINT_ERR_EXHAUSTED = 5,      /* the generator has run out */
  IDMINT_ERR_CLOCK_ROLLBACK = 6, /* the clock went back, and on_rollback is refuse */
  IDMINT_ERR_UNAVAILABLE = 7,    /* the disk or a store has failed, or an admin has paused it */
  IDMINT_ERR_TIMEOUT = 8,        /* no answer in time */
  IDMINT_ERR_NOT_ADMIN = 9,      /* an admin request from another user */
  IDMINT_ERR_TOO_MANY_KEYS = 10, /* a new key past max_keys */
  IDMINT_ERR_BUSY = 11,          /* the daemon is at a limit on connections */
  IDMINT_ERR_UNAUTHORIZED = 13,  /* over TCP, the password is missing or wrong */
  IDMINT_ERR_NO_DAEMON = 64,     /* nothing listens on the socket */
  IDMINT_ERR_NO_PERMISSION = 65, /* this user may not use the socket */
  IDMINT_ERR_WRONG_KIND = 66,    /* an integer from a serial or a UUID generator, or the reverse */
  IDMINT_ERR_BAD_REPLY = 67,     /* what listens on the socket is not idmintd */
  IDMINT_ERR_SYSTEM = 68         /* out of memory or descriptors */
};

typedef struct idmint_generator idmint_generator;

/* Start from IDMINT_OPTIONS_INIT. Later releases add members only at the end. */
typedef struct idmint_options {
  size_t size;         /* sizeof(idmint_options) */
  const char* socket;  /* a path or tcp://HOST:PORT; NULL: $IDMINT_SOCKET, or else /run/idmint/idmint.sock */
  uint32_t timeout_ms; /* the longest that a call waits for the daemon; 0: 5,000 */
} idmint_options;

#define IDMINT_OPTIONS_INIT {sizeof(idmint_options), NULL, 0}

/* Makes a handle for "generator" or "generator:key". It does not block: the first ID connects, so a
 * program may start before the daemon does. On failure *out is NULL. */
IDMINT_API int idmint_open(const char* name, const idmint_options* options_or_null, idmint_generator** out);

/* Gives the next integer ID, which is greater than all that this handle gave before. It blocks for up to
 * the timeout, during which a daemon restart goes unnoticed. After a failure the handle is still usable. */
IDMINT_API int idmint_next(idmint_generator* generator, uint64_t* id);

/* As idmint_next, for the counter "generator:key" of a handle that was opened without a key. The ID is
 * greater than all that this handle gave before for the same key. Any number of keys share the handle's
 * connection and a fixed amount of memory. The connection carries one request at a time, so while one key
 * waits for its store, other calls on the handle that need the daemon wait too. */
IDMINT_API int idmint_next_for(idmint_generator* generator, const char* key, uint64_t* id);

/* Gives `count` increasing IDs, which need not be consecutive. The timeout applies to each round trip.
 * After a failure the IDs that it did get are good, and the rest of the array is 0. */
IDMINT_API int idmint_fill(idmint_generator* generator, uint64_t* ids, size_t count);

/* As idmint_next, for a UUID generator. The generator "uuid4" needs no daemon and never blocks. */
IDMINT_API int idmint_next_uuid(idmint_generator* generator, uint8_t uuid[16]);

/* Every ID fits in so many bytes as text, with its NUL. */
#define IDMINT_TEXT_MAX 256

/* As idmint_next, for a generator of any kind. It writes UTF-8 and a NUL: the generator's text form if it has
 * one, and otherwise decimal digits or a UUID. After a failure the text is empty. An ID that does not fit in
 * `size` bytes is spent, and the error is IDMINT_ERR_INVALID. */
IDMINT_API int idmint_next_text(idmint_generator* generator, char* text, size_t size);

/* The same for "generator:key", as idmint_next_for. */
IDMINT_API int idmint_next_text_for(idmint_generator* generator, const char* key, char* text, size_t size);

/* No other call may be using the handle. NULL is allowed. */
IDMINT_API void idmint_close(idmint_generator* generator);

/* The cause and fix of this thread's last error. Never NULL; valid until the thread's next error. */
IDMINT_API const char* idmint_last_error(void);

/* Nonzero if the same call may succeed later, as after an outage or a pause. */
IDMINT_API int idmint_error_is_transient(int error);

/* Writes 36 characters, in lower case with hyphens, and a NUL. */
IDMINT_API void idmint_uuid_format(const uint8_t uuid[16], char text[37]);

/* Reads either case, with or without hyphens, braces or "urn:uuid:". */
IDMINT_API int idmint_uuid_parse(const char* text, size_t length, uint8_t uuid[16]);

#ifdef __cplusplus
}
#endif
/* NOLINTEND(modernize-*, performance-enum-size, readability-identifier-naming) */

#endif
