/* Drives libidmint, as test_client_scenarios.py describes. It also has the verbs try-next, try-uuid and
 * try-text. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <idmint/idmint.h>

enum { max_count = 100000 };

static uint64_t ids[max_count];
static char texts[max_count][IDMINT_TEXT_MAX];

static int take_one(idmint_generator* generator, const char* verb, const char* key, size_t index) {
  if (strcmp(verb, "try-next") == 0) return idmint_try_next(generator, key, &ids[index]);
  if (strcmp(verb, "try-text") == 0)
    return idmint_try_next_text(generator, key, texts[index], IDMINT_TEXT_MAX);
  if (strcmp(verb, "next") == 0)
    return key ? idmint_next_for(generator, key, &ids[index]) : idmint_next(generator, &ids[index]);
  if (strcmp(verb, "text") == 0) {
    return key ? idmint_next_text_for(generator, key, texts[index], IDMINT_TEXT_MAX)
               : idmint_next_text(generator, texts[index], IDMINT_TEXT_MAX);
  }
  uint8_t uuid[16] = {0};
  const int error =
      (strcmp(verb, "try-uuid") == 0 ? idmint_try_next_uuid : idmint_next_uuid)(generator, uuid);
  idmint_uuid_format(uuid, texts[index]);
  return error;
}

static int take(idmint_generator* generator, const char* verb, size_t count, const char* key) {
  const int is_batch = strcmp(verb, "batch") == 0;
  int error = is_batch ? idmint_fill(generator, ids, count) : 0;
  for (size_t i = 0; !is_batch && error == 0 && i < count; ++i) error = take_one(generator, verb, key, i);
  if (error != 0) return error;

  printf("ok");
  for (size_t i = 0; i < count; ++i) {
    if (is_batch || strstr(verb, "next") != NULL) {
      printf(" %" PRIu64, ids[i]);
    } else {
      printf(" %s", texts[i]);
    }
  }
  return 0;
}

static int convert(idmint_generator* generator, const char* verb, const char* given) {
  char* text = texts[0];
  uint8_t uuid[16] = {0};
  int error = 0;
  if (strcmp(verb, "to-text") == 0) {
    error = idmint_uuid_parse(given, strlen(given), uuid) == 0
                ? idmint_uuid_to_text(generator, uuid, text, IDMINT_TEXT_MAX)
                : idmint_to_text(generator, strtoull(given, NULL, 10), text, IDMINT_TEXT_MAX);
  } else if (strcmp(verb, "from-text") == 0) {
    error = idmint_from_text(generator, given, strlen(given), ids);
    if (error == 0 && snprintf(text, IDMINT_TEXT_MAX, "%" PRIu64, ids[0]) < 0) return IDMINT_ERR_SYSTEM;
  } else {
    error = idmint_uuid_from_text(generator, given, strlen(given), uuid);
    idmint_uuid_format(uuid, text);
  }
  if (error == 0) printf("ok %s", text);
  return error;
}

int main(void) {
  idmint_generator* generator = NULL;
  for (char line[1024]; fgets(line, sizeof line, stdin) != NULL;) {
    line[strcspn(line, "\n")] = '\0';
    char* rest = line;
    const char* verb = strsep(&rest, " ");
    const uint32_t number = (uint32_t)strtoul(strsep(&rest, " "), NULL, 10);
    int error = 0;
    if (strcmp(verb, "open") == 0) {
      const idmint_options options = {sizeof options, NULL, number, NULL};
      idmint_close(generator);
      error = idmint_open(rest, &options, &generator);
      if (error == 0) printf("ok");
    } else if (strcmp(verb, "to-text") == 0 || strstr(verb, "from-text") != NULL) {
      error = convert(generator, verb, rest);
    } else {
      if (number > max_count) return 1;
      error = take(generator, verb, number, rest);
    }
    if (error != 0) printf("error %d %d %s", error, idmint_error_is_transient(error), idmint_last_error());
    if (puts("") < 0 || fflush(stdout) != 0) return 1;
  }
  idmint_close(generator);
  return 0;
}
