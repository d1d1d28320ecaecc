#include "client-lib/postgres/handles.h"

#include <limits.h>
#include <mb/pg_wchar.h>
#include <storage/fd.h>
#include <utils/guc.h>

#include "client-lib/postgres/encoding.h"
#include "client-lib/postgres/errors.h"

enum {
  most_handles = 64,
  /* A name that opens has at most 128 characters. */
  most_name_bytes = 128 * MAX_MULTIBYTE_CHAR_LEN,
  default_timeout_ms = 5000
};

typedef struct Slot {
  idmint_generator* handle; /* NULL if the slot is free */
  uint64 used_at;           /* by `switches`; 0 if it is free */
  size_t name_bytes;
  char name[most_name_bytes];
} Slot;

/* Only a query opens a handle, so a postmaster that preloads this module has none to pass on. */
static Slot slots[most_handles];

/* Tried first. A call site's fn_extra would not help single inserts, as each starts without one. */
static Slot* latest = slots;
static uint64 switches = 0;

static char* socket_setting = NULL;
static int timeout_ms = default_timeout_ms;

static void close_slot(Slot* slot) {
  if (slot->handle == NULL) return;
  idmint_close(slot->handle);
  ReleaseExternalFD();
  slot->handle = NULL;
  slot->used_at = 0;
}

static void close_all(void) {
  for (Slot* slot = slots; slot < slots + most_handles; ++slot) close_slot(slot);
}

static void open_in(Slot* slot, const char* name, size_t name_bytes) {
  idmint_options options = IDMINT_OPTIONS_INIT;
  options.socket = socket_setting[0] != '\0' ? socket_setting : NULL;
  options.timeout_ms = (uint32_t)timeout_ms;
  options.should_stop = handle_interrupts;
  idmint_generator* handle = NULL;
  check(idmint_open(to_utf8(name, name_bytes), &options, &handle));

  close_slot(slot);
  if (!AcquireExternalFD()) {
    idmint_close(handle);
    ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_RESOURCES),
            errmsg("idmint: this session has no file descriptor left for another generator"),
            errhint("raise max_files_per_process, or use fewer generators in one session"));
  }
  slot->handle = handle;
  slot->name_bytes = name_bytes;
  memcpy(slot->name, name, name_bytes);
}

static bool holds(const Slot* slot, const char* name, size_t name_bytes) {
  return slot->handle != NULL && slot->name_bytes == name_bytes && memcmp(slot->name, name, name_bytes) == 0;
}

static pg_noinline Slot* find_or_open(const char* name, size_t name_bytes) {
  Slot* least_recent = slots;
  for (Slot* slot = slots; slot < slots + most_handles; ++slot) {
    if (holds(slot, name, name_bytes)) return slot;
    if (slot->used_at < least_recent->used_at) least_recent = slot;
  }
  open_in(least_recent, name, name_bytes);
  return least_recent;
}

idmint_generator* handle_for(const char* name, size_t name_bytes) {
  if (!holds(latest, name, name_bytes)) {
    latest = find_or_open(name, name_bytes);
    latest->used_at = ++switches;
  }
  return latest->handle;
}

/* The server also calls these two when a value stays the same, as at each reload. A session that is ended
 * during a wait undoes its SET LOCAL, and so closes a handle that is in use, but it never returns to that
 * call. */
static void on_socket(const char* value, void* extra) {
  (void)extra;
  if (socket_setting != NULL && strcmp(value, socket_setting) != 0) close_all();
}

static void on_timeout(int value, void* extra) {
  (void)extra;
  if (value != timeout_ms) close_all();
}

void define_settings(void) {
  DefineCustomStringVariable("idmint.socket", "The address of idmintd: a path, or tcp://HOST:PORT.",
                             "If it is empty, IDMINT_SOCKET is used, or else /run/idmint/idmint.sock.",
                             &socket_setting, "", PGC_SUSET, 0, NULL, on_socket, NULL);
  DefineCustomIntVariable("idmint.timeout", "The longest that one call waits for idmintd.", NULL, &timeout_ms,
                          default_timeout_ms, 1, INT_MAX, PGC_USERSET, GUC_UNIT_MS, NULL, on_timeout, NULL);
  MarkGUCPrefixReserved("idmint");
}
