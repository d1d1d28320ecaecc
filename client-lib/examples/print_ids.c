/* Prints the next ID of each generator named, whatever its type.
 *
 *   cc print_ids.c -lidmint -o print_ids && ./print_ids snowflake daily:refunds uuid7
 */
#include <stdio.h>

#include <idmint/idmint.h>

int main(int argc, char** argv) {
  if (argc < 2) {
    fputs("usage: print_ids NAME...\n", stderr);
    return 2;
  }
  for (int i = 1; i < argc; ++i) {
    /* A program that takes many IDs opens each handle once, and shares it among its threads. */
    idmint_generator* generator = NULL;
    char text[IDMINT_TEXT_MAX];
    int error = idmint_open(argv[i], NULL, &generator);
    if (error == IDMINT_OK) error = idmint_next_text(generator, text, sizeof text);
    idmint_close(generator);
    if (error != IDMINT_OK) {
      fprintf(stderr, "print_ids: %s\n", idmint_last_error());
      return 1;
    }
    puts(text);
  }
  return 0;
}
