/* Prints the next ID of each generator named, be it an integer or a UUID.
 *
 *   cc print_ids.c -lidmint -o print_ids && ./print_ids snowflake daily:refunds uuid7
 */
#include <inttypes.h>
#include <stdio.h>

#include <idmint/idmint.h>

static int print_next(idmint_generator* generator) {
  uint64_t id = 0;
  int error = idmint_next(generator, &id);
  if (error == IDMINT_OK) printf("%" PRIu64 "\n", id);
  if (error != IDMINT_ERR_WRONG_KIND) return error;

  uint8_t uuid[16];
  error = idmint_next_uuid(generator, uuid);
  if (error != IDMINT_OK) return error;
  char text[37];
  idmint_uuid_format(uuid, text);
  puts(text);
  return IDMINT_OK;
}

int main(int argc, char** argv) {
  if (argc < 2) {
    fputs("usage: print_ids NAME...\n", stderr);
    return 2;
  }
  for (int i = 1; i < argc; ++i) {
    /* A program that takes many IDs opens each handle once, and shares it among its threads. */
    idmint_generator* generator = NULL;
    int error = idmint_open(argv[i], NULL, &generator);
    if (error == IDMINT_OK) error = print_next(generator);
    idmint_close(generator);
    if (error != IDMINT_OK) {
      fprintf(stderr, "print_ids: %s\n", idmint_last_error());
      return 1;
    }
  }
  return 0;
}
