/* The functions of idmint--1.sql. The first argument of each is a generator's name. */
#include "client-lib/postgres/handles.h"

/* That one brings postgres.h, which the server's other headers need first. */
#include <fmgr.h>
#include <utils/builtins.h>
#include <utils/timestamp.h>
#include <utils/uuid.h>
#if PG_VERSION_NUM >= 160000
#include <varatt.h>
#endif

#include "client-lib/postgres/encoding.h"
#include "client-lib/postgres/errors.h"

PG_MODULE_MAGIC;

/* NOLINTNEXTLINE(bugprone-reserved-identifier): the server calls it by this name */
void _PG_init(void) { define_settings(); }

static const char* utf8_of(const text* value) {
  return to_utf8(VARDATA_ANY(value), VARSIZE_ANY_EXHDR(value));
}

static Datum timestamp_of(int64 unix_ms) {
  const int64 epoch_ms = (int64)(POSTGRES_EPOCH_JDATE - UNIX_EPOCH_JDATE) * SECS_PER_DAY * 1000;
  const TimestampTz time = (unix_ms - epoch_ms) * 1000;
  if (!IS_VALID_TIMESTAMP(time))
    ereport(ERROR, errcode(ERRCODE_DATETIME_VALUE_OUT_OF_RANGE), errmsg("idmint: timestamp out of range"));
  return TimestampTzGetDatum(time);
}

static idmint_generator* handle_of(FunctionCallInfo fcinfo) {
  const text* name = PG_GETARG_TEXT_PP(0);
  return handle_for(VARDATA_ANY(name), VARSIZE_ANY_EXHDR(name));
}

typedef struct Source {
  idmint_generator* handle;
  const char* key; /* UTF-8, or NULL */
} Source;

/* For (name) or (name, key). A key within the name is split off, or else 'tickets:' || tenant would need a
 * handle and a connection for each tenant. */
static pg_attribute_always_inline Source source_of(FunctionCallInfo fcinfo) {
  if (PG_NARGS() == 2) return (Source){handle_of(fcinfo), utf8_of(PG_GETARG_TEXT_PP(1))};
  const text* argument = PG_GETARG_TEXT_PP(0);
  const char* name = VARDATA_ANY(argument);
  const size_t bytes = VARSIZE_ANY_EXHDR(argument);
  const char* colon = memchr(name, ':', bytes);
  if (colon == NULL) return (Source){handle_for(name, bytes), NULL};
  const size_t before = (size_t)(colon - name);
  return (Source){handle_for(name, before), to_utf8(colon + 1, bytes - before - 1)};
}

PG_FUNCTION_INFO_V1(idmint_sql_next);
Datum idmint_sql_next(PG_FUNCTION_ARGS) {
  const Source from = source_of(fcinfo);
  uint64_t id = 0;
  check(from.key != NULL ? idmint_next_for(from.handle, from.key, &id) : idmint_next(from.handle, &id));
  PG_RETURN_INT64((int64)id);
}

PG_FUNCTION_INFO_V1(idmint_sql_next_text);
Datum idmint_sql_next_text(PG_FUNCTION_ARGS) {
  const Source from = source_of(fcinfo);
  char id[IDMINT_TEXT_MAX];
  check(from.key != NULL ? idmint_next_text_for(from.handle, from.key, id, sizeof id)
                         : idmint_next_text(from.handle, id, sizeof id));
  return CStringGetTextDatum(from_utf8(id));
}

PG_FUNCTION_INFO_V1(idmint_sql_next_uuid);
Datum idmint_sql_next_uuid(PG_FUNCTION_ARGS) {
  pg_uuid_t* id = palloc(sizeof *id);
  check(idmint_next_uuid(handle_of(fcinfo), id->data));
  PG_RETURN_UUID_P(id);
}

PG_FUNCTION_INFO_V1(idmint_sql_time_of);
Datum idmint_sql_time_of(PG_FUNCTION_ARGS) {
  int64_t unix_ms = 0;
  check(idmint_time_of(handle_of(fcinfo), (uint64_t)PG_GETARG_INT64(1), &unix_ms));
  return timestamp_of(unix_ms);
}

/* Every UUIDv7 starts with the same 48 bits of time, so the name is not needed. */
PG_FUNCTION_INFO_V1(idmint_sql_uuid_time_of);
Datum idmint_sql_uuid_time_of(PG_FUNCTION_ARGS) {
  const unsigned char* id = PG_GETARG_UUID_P(1)->data;
  const int version = id[6] >> 4;
  if (version != 7) {
    ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
            errmsg("idmint: that UUID is of version %d, and not 7", version),
            errhint("take UUIDs that tell their time from a generator of the type uuid7"));
  }
  int64 unix_ms = 0;
  for (int i = 0; i < 6; ++i) unix_ms = unix_ms << 8 | id[i];
  return timestamp_of(unix_ms);
}

PG_FUNCTION_INFO_V1(idmint_sql_to_text);
Datum idmint_sql_to_text(PG_FUNCTION_ARGS) {
  char written[IDMINT_TEXT_MAX];
  check(idmint_to_text(handle_of(fcinfo), (uint64_t)PG_GETARG_INT64(1), written, sizeof written));
  return CStringGetTextDatum(from_utf8(written));
}

PG_FUNCTION_INFO_V1(idmint_sql_uuid_to_text);
Datum idmint_sql_uuid_to_text(PG_FUNCTION_ARGS) {
  char written[IDMINT_TEXT_MAX];
  check(idmint_uuid_to_text(handle_of(fcinfo), PG_GETARG_UUID_P(1)->data, written, sizeof written));
  return CStringGetTextDatum(from_utf8(written));
}

PG_FUNCTION_INFO_V1(idmint_sql_from_text);
Datum idmint_sql_from_text(PG_FUNCTION_ARGS) {
  const char* written = utf8_of(PG_GETARG_TEXT_PP(1));
  uint64_t id = 0;
  check(idmint_from_text(handle_of(fcinfo), written, strlen(written), &id));
  PG_RETURN_INT64((int64)id);
}

PG_FUNCTION_INFO_V1(idmint_sql_uuid_from_text);
Datum idmint_sql_uuid_from_text(PG_FUNCTION_ARGS) {
  const char* written = utf8_of(PG_GETARG_TEXT_PP(1));
  pg_uuid_t* id = palloc(sizeof *id);
  check(idmint_uuid_from_text(handle_of(fcinfo), written, strlen(written), id->data));
  PG_RETURN_UUID_P(id);
}
