/* libidmint: unique database keys from idmintd. This header is the reference; idmint.hpp wraps it for C++.
 *
 *   idmint_generator* orders;
 *   uint64_t id;
 *   if (idmint_open("orders", NULL, &orders) != 0 || idmint_next(orders, &id) != 0)
 *     fprintf(stderr, "%s\n", idmint_last_error());
 *
 * Build with `pkg-config --cflags --libs idmint`, or in CMake link idmint::idmint or idmint::static. It needs
 * Linux 4.14 or later and the C and C++ runtimes. It starts no thread and handles no signal.
 *
 * Errors. Functions that return int give IDMINT_OK or an error code. The handle is still usable afterwards.
 *
 * Threads. Open one handle for each generator, and keep it. Every function is safe from any thread, but not
 * from a signal handler. Threads that need the daemon are served in the order in which they came. Threads
 * that take millions of IDs a second on several cores are faster with a handle each.
 *
 * Waiting. A call waits for the daemon for up to the timeout, and reconnects during that time, so a restart
 * goes unnoticed. It polls for 64 microseconds before it sleeps, unless recent replies were slower than that.
 *
 * Speed. From its third call on, a handle on the Unix socket usually borrows the generator's cursor in shared
 * memory, and takes IDs of every kind with no round trip. One that is very busy, or can't borrow, fetches
 * batches. A batch starts at one ID and grows only while IDs are used quickly, so a slow caller wastes none.
 * Buffered IDs are discarded after the generator's `prefetch` time, not counting time during which the host
 * is suspended.
 *
 * fork(). Any thread may fork at any moment, and the child may go on using its handles. It inherits no
 * buffered IDs or random bytes, no shared memory and no held lock, and makes its own connections. Descriptors
 * are closed on exec. Where MADV_WIPEONFORK has no effect, as under gVisor or after a CRIU restore, this
 * holds only for fork() itself, and not for a raw clone() or _Fork().
 *
 * Checkpoints. Two restores of one checkpoint make different UUIDs, but can give the same integers. Close the
 * handle before the checkpoint.
 *
 * Descriptors. If the program closes the library's descriptor, as one does that makes itself a daemon, the
 * next call reconnects, and leaves alone any file that has that number by then. Closing it during another
 * thread's call is a race.
 *
 * Environment, read by idmint_open unless the options say otherwise, and ignored in a set-user-ID program:
 *   IDMINT_SOCKET         the daemon's address
 *   IDMINT_PASSWORD_FILE  a file whose first line is the password for TCP; each connection reads it anew
 *
 * A program that is linked with -static takes only IP addresses for HOST, unless it is also linked with
 * -Wl,-u,getaddrinfo.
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
  IDMINT_ERR_NO_NODE = 4,        /* the host has no node number (worker ID) */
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
  IDMINT_ERR_SYSTEM = 68,        /* out of memory or descriptors */
  IDMINT_ERR_WOULD_BLOCK = 69,   /* a try_ call has no ID at hand */
  IDMINT_ERR_INTERRUPTED = 70    /* the options' should_stop ended the wait */
};

typedef struct idmint_generator idmint_generator;

/* Start from IDMINT_OPTIONS_INIT. Later releases add members only at the end. */
typedef struct idmint_options {
  size_t size;         /* sizeof(idmint_options) */
  const char* socket;  /* a path or tcp://HOST:PORT; NULL: $IDMINT_SOCKET, or else /run/idmint/idmint.sock */
  uint32_t timeout_ms; /* the longest that a call waits for the daemon; 0: 5,000 */
  const char* password_file; /* for TCP; NULL: $IDMINT_PASSWORD_FILE; empty: no password */

  /* If set, a call that needs the daemon calls this with `context` before each request, after each signal,
   * and about every 50 ms while it waits. Nonzero ends the call with IDMINT_ERR_INTERRUPTED, and the IDs of a
   * late reply are never used. It must return, and must not use the handle. It is not called during a host
   * name's look-up, or a wait behind another thread. */
  int (*should_stop)(void* context);
  void* context;
} idmint_options;

#define IDMINT_OPTIONS_INIT {sizeof(idmint_options), NULL, 0, NULL, NULL, NULL}

/* Makes a handle for "generator" or "generator:key", which is UTF-8 of at most 128 bytes. It does not block:
 * the first ID connects, so a program may start before the daemon does, and an unknown name shows only then.
 * On failure *out is NULL. */
IDMINT_API int idmint_open(const char* name, const idmint_options* options_or_null, idmint_generator** out);

/* Gives the next integer ID, which fits a signed 64-bit column and is greater than all that this handle gave
 * before. It blocks for up to the timeout. */
IDMINT_API int idmint_next(idmint_generator* generator, uint64_t* id);

/* As idmint_next, for "generator:key" on a handle that was opened without a key. The key names a counter, or
 * is the number for a layout's @field. The ID is greater than all that this handle gave before for the same
 * key.
 *
 * Up to 16,384 keys of a generator are lent at once. A handle pays one round trip to learn of each, and 74
 * bytes. Keys that are not lent share 256 buffers, and one whose buffer holds another key's unexpired IDs
 * pays a round trip for each ID until those are gone. The connection carries one request at a time, so while
 * one key waits for its store, other calls that need the daemon wait too. If many keys are on a distant
 * store, give each thread a handle. */
IDMINT_API int idmint_next_for(idmint_generator* generator, const char* key, uint64_t* id);

/* Gives `count` increasing IDs, which need not be consecutive. The timeout applies to each round trip.
 * After a failure the IDs that it did get are good, and the rest of the array is 0. */
IDMINT_API int idmint_fill(idmint_generator* generator, uint64_t* ids, size_t count);

/* The same for "generator:key", as idmint_next_for. */
IDMINT_API int idmint_fill_for(idmint_generator* generator, const char* key, uint64_t* ids, size_t count);

/* As idmint_next, for a UUID generator. The generator "uuid4" needs no daemon and never blocks. */
IDMINT_API int idmint_next_uuid(idmint_generator* generator, uint8_t uuid[16]);

/* Every ID fits in this many bytes as text, with its NUL. */
#define IDMINT_TEXT_MAX 256

/* As idmint_next, for a generator of any type, and the only way to take a serial. It writes UTF-8 and a NUL:
 * a serial, TypeID, ULID or base32 if the generator is so configured, and otherwise decimal digits or a UUID.
 * After a failure the text is empty. An ID that does not fit in `size` bytes is lost, and the error is
 * IDMINT_ERR_INVALID. Texts and numbers from one handle rise together. */
IDMINT_API int idmint_next_text(idmint_generator* generator, char* text, size_t size);

/* The same for "generator:key", as idmint_next_for. */
IDMINT_API int idmint_next_text_for(idmint_generator* generator, const char* key, char* text, size_t size);

/* These are idmint_next or idmint_next_for, idmint_next_uuid, and idmint_next_text or idmint_next_text_for,
 * but they never block, so an event loop may call them. They take only from shared memory or a buffer. With
 * no ID at hand they give IDMINT_ERR_WOULD_BLOCK. The plain call then fetches one, or says what is wrong. */
IDMINT_API int idmint_try_next(idmint_generator* generator, const char* key_or_null, uint64_t* id);
IDMINT_API int idmint_try_next_uuid(idmint_generator* generator, uint8_t uuid[16]);
IDMINT_API int idmint_try_next_text(idmint_generator* generator, const char* key_or_null, char* text,
                                    size_t size);

/* These turn an ID into the text that idmint_next_text would have given for it, and back, so that a program
 * can store the one and show the other. They spend no ID. A handle that has had none asks the daemon once how
 * they are written, and blocks for up to the timeout. It hears of a new `text` or `prefix` only with its next
 * IDs from the daemon, so open it again after such a change. A serial has only text, and gives
 * IDMINT_ERR_WRONG_KIND.
 *
 * Reading ignores spaces around the `length` bytes. Base32 and ULIDs may be in either case. Other text gives
 * IDMINT_ERR_INVALID, as does a TypeID with another prefix. */
IDMINT_API int idmint_to_text(idmint_generator* generator, uint64_t id, char* text, size_t size);
IDMINT_API int idmint_from_text(idmint_generator* generator, const char* text, size_t length, uint64_t* id);
IDMINT_API int idmint_uuid_to_text(idmint_generator* generator, const uint8_t uuid[16], char* text,
                                   size_t size);
IDMINT_API int idmint_uuid_from_text(idmint_generator* generator, const char* text, size_t length,
                                     uint8_t uuid[16]);

/* Gives the start of the tick in which a snowflake or a daily ID was made. The first call asks the daemon for
 * the layout, and blocks for up to the timeout, so open the handle again after a change of layout. Another
 * type of generator gives IDMINT_ERR_WRONG_KIND. */
IDMINT_API int idmint_time_of(idmint_generator* generator, uint64_t id, int64_t* unix_ms);

/* Closes the connection and frees the handle. No other call may be using it. NULL is allowed. */
IDMINT_API void idmint_close(idmint_generator* generator);

/* The cause and fix of this thread's last error. Never NULL; valid until the thread's next error. */
IDMINT_API const char* idmint_last_error(void);

/* Nonzero if the same call may succeed later, as after an outage or a pause. */
IDMINT_API int idmint_error_is_transient(int error);

/* Writes 36 characters, in lower case with hyphens, and a NUL. */
IDMINT_API void idmint_uuid_format(const uint8_t uuid[16], char text[37]);

/* Reads `length` bytes of a UUID, in either case, with or without hyphens, braces or "urn:uuid:". */
IDMINT_API int idmint_uuid_parse(const char* text, size_t length, uint8_t uuid[16]);

#ifdef __cplusplus
}
#endif
/* NOLINTEND(modernize-*, performance-enum-size, readability-identifier-naming) */

#endif
