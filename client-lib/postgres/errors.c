#include <postgres.h>

/* The server's other headers need that one first. */
#include <miscadmin.h>
#include <storage/ipc.h>
#include <storage/pmsignal.h>
#include <utils/wait_event.h>

#include <idmint/idmint.h>

#include "client-lib/postgres/encoding.h"
#include "client-lib/postgres/errors.h"

/* Whether an error is waiting on the server's stack of errors, for check() to raise it again. A daemon could
 * send IDMINT_ERR_INTERRUPTED too, so that is no sign of one. */
static bool has_caught_error = false;

/* Most interrupts raise nothing, like the one by which DROP DATABASE waits for every backend. The wait then
 * goes on, with its request and its deadline. One that ends the session exits from here, and unwinds nothing.
 */
int handle_interrupts(void* unused) {
  (void)unused;
  if (IsUnderPostmaster && !PostmasterIsAlive()) proc_exit(1);

  PG_TRY();
  {
    CHECK_FOR_INTERRUPTS();
  }
  PG_CATCH();
  {
    has_caught_error = true;
  }
  PG_END_TRY();

  pgstat_report_wait_start(PG_WAIT_EXTENSION);
  return has_caught_error;
}

/* None is of class 08 or 57, which pools and drivers take for the loss of their own connection. */
static int sqlstate_of(int error) {
  if (idmint_error_is_transient(error)) return ERRCODE_INSUFFICIENT_RESOURCES;
  switch (error) {
    case IDMINT_ERR_INVALID: return ERRCODE_INVALID_PARAMETER_VALUE;
    case IDMINT_ERR_UNSUPPORTED: return ERRCODE_FEATURE_NOT_SUPPORTED;
    case IDMINT_ERR_UNKNOWN_NAME: return ERRCODE_UNDEFINED_OBJECT;
    case IDMINT_ERR_NO_NODE: return ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE;
    case IDMINT_ERR_EXHAUSTED: return ERRCODE_SEQUENCE_GENERATOR_LIMIT_EXCEEDED;
    case IDMINT_ERR_TOO_MANY_KEYS: return ERRCODE_PROGRAM_LIMIT_EXCEEDED;
    case IDMINT_ERR_UNAUTHORIZED:
    case IDMINT_ERR_NO_PERMISSION: return ERRCODE_INSUFFICIENT_PRIVILEGE;
    case IDMINT_ERR_WRONG_KIND: return ERRCODE_WRONG_OBJECT_TYPE;
    default: return ERRCODE_EXTERNAL_ROUTINE_EXCEPTION;
  }
}

/* A message is "cause; fix" or "cause. fix", where the cause may quote a user's text, with any quotation
 * marks in that as they are. This ends it after the cause, and gives the fix or NULL. */
static char* cut_off_fix(char* message) {
  bool is_quoted = false;
  for (char* at = message; *at != '\0'; ++at) {
    if (*at == '"') is_quoted = !is_quoted && (at == message || at[-1] == ' ');
    if (!is_quoted && (at[0] == ';' || at[0] == '.') && at[1] == ' ') {
      *at = '\0';
      return at + 2;
    }
  }
  return NULL;
}

/* libidmint's fixes name C functions and other ways to run a program, and a rule may be its own fix. The
 * first row that matches says it for a database. */
static const struct {
  const char* part;
  const char* hint;
} own_hints[] = {
    {"point IDMINT_SOCKET",
     "start it with `systemctl start idmint`, or point the setting idmint.socket at its socket"},
    {"the socket's group",
     "give the server's system user the socket's group, as with `usermod -aG idmint postgres`, and restart "
     "PostgreSQL"},
    {"`scope: host` if no other host writes",
     "in idmintd's config, set `store`, or `increment` and an `offset` for each host, and reload it. "
     "With `scope: host`, the IDs repeat after a failover to a standby, or a restore on another host"},
    {"share handles among threads",
     "keep fewer sessions, as each has a connection for each of its generators, or raise idmintd's own "
     "max_connections, max_connections_per_user, or limit on open files or memory"},
    {"name its file in IDMINT_PASSWORD_FILE",
     "name its file in IDMINT_PASSWORD_FILE, in the server's environment, and restart PostgreSQL"},
    {"without control characters", "take line breaks, tabs and the like out of the name and the key"},
    {"leave out the colon", "leave out the key"},
    {"use idmint_next_for", "give the key only once"},
    {"use idmint_next",
     "take integers with idmint.next, UUIDs with idmint.next_uuid, and serials with idmint.next_text"},
    {"use idmint_",
     "give idmint.to_text an ID of that type; idmint.from_text reads integers, and idmint.uuid_from_text "
     "UUIDs"},
};

static const char* hint_for(const char* cause, const char* fix) {
  for (size_t i = 0; i < lengthof(own_hints); ++i)
    if (strstr(fix != NULL ? fix : cause, own_hints[i].part) != NULL) return own_hints[i].hint;
  return fix;
}

static pg_noinline void refuse(int error) {
  char* cause = pstrdup(from_utf8(idmint_last_error()));
  const char* hint = hint_for(cause, cut_off_fix(cause));
  ereport(ERROR, errcode(sqlstate_of(error)), errmsg("idmint: %s", cause),
          hint != NULL ? errhint("%s", hint) : 0);
}

void check(int result) {
  pgstat_report_wait_end();
  if (likely(result == IDMINT_OK)) return;
  if (has_caught_error) {
    has_caught_error = false;
    PG_RE_THROW();
  }
  refuse(result);
}
