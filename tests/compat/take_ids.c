/* take_ids NAME integer|uuid COUNT TIMEOUT_MS: prints that many IDs, or "error CODE TRANSIENT MESSAGE".
 * Between them, the two kinds call every function of the first release. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <idmint/idmint.h>

/* The first ID comes from idmint_next, and the others from idmint_fill. */
static int print_integers(idmint_generator* generator, size_t count) {
  uint64_t* ids = calloc(count, sizeof *ids);
  if (ids == NULL) abort();
  int error = idmint_next(generator, ids);
  if (error == IDMINT_OK) error = idmint_fill(generator, ids + 1, count - 1);
  for (size_t i = 0; error == IDMINT_OK && i < count; ++i) printf("%" PRIu64 "\n", ids[i]);
  free(ids);
  return error;
}

static int print_uuids(idmint_generator* generator, size_t count) {
  for (size_t i = 0; i < count; ++i) {
    uint8_t uuid[16];
    const int error = idmint_next_uuid(generator, uuid);
    if (error != IDMINT_OK) return error;
    char text[37];
    idmint_uuid_format(uuid, text);
    uint8_t parsed[16];
    if (idmint_uuid_parse(text, strlen(text), parsed) != IDMINT_OK || memcmp(uuid, parsed, 16) != 0) abort();
    puts(text);
  }
  return IDMINT_OK;
}

int main(int argc, char** argv) {
  if (argc != 5) return 2;
  const size_t count = strtoul(argv[3], NULL, 10);
  idmint_options options = IDMINT_OPTIONS_INIT;
  options.timeout_ms = (uint32_t)strtoul(argv[4], NULL, 10);

  idmint_generator* generator = NULL;
  int error = idmint_open(argv[1], &options, &generator);
  if (error == IDMINT_OK) {
    error = strcmp(argv[2], "uuid") == 0 ? print_uuids(generator, count) : print_integers(generator, count);
  }
  if (error != IDMINT_OK) {
    printf("error %d %d %s\n", error, idmint_error_is_transient(error) != 0, idmint_last_error());
  }
  idmint_close(generator);
  return 0;
}
