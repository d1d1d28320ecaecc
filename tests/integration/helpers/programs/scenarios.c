/* scenarios SCENARIO NAME: uses libidmint from C in ways that have broken other ID generators.
 * It prints the IDs that it takes, one a line, for the test to judge. With KEY set, they are that key's,
 * from idmint_next_for. */
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <idmint/idmint.h>

static const char* name;
static const char* key;
static idmint_generator* shared;
static atomic_int stopping;

static void require(int holds, const char* what) {
  if (holds) return;
  fprintf(stderr, "%s: %s\n", what, idmint_last_error());
  _exit(1);
}

static int take_integer(idmint_generator* generator, uint64_t* id) {
  return key != NULL ? idmint_next_for(generator, key, id) : idmint_next(generator, id);
}

/* One write a line, so that the lines of several processes don't mix. */
static int take(idmint_generator* generator) {
  char line[1100];
  uint64_t id = 0;
  uint8_t uuid[16];
  const int is_uuid = key == NULL && strncmp(name, "uuid", 4) == 0;
  const int error = is_uuid ? idmint_next_uuid(generator, uuid) : take_integer(generator, &id);
  if (error != 0) {
    snprintf(line, sizeof line, "error %d %s", error, idmint_last_error());
  } else if (is_uuid) {
    idmint_uuid_format(uuid, line);
  } else {
    snprintf(line, sizeof line, "%llu", (unsigned long long)id);
  }
  const size_t length = strlen(line);
  line[length] = '\n';
  require(write(STDOUT_FILENO, line, length + 1) > 0, "write");
  return error;
}

static void take_many(int count) {
  while (count-- > 0) require(take(shared) == 0, "take");
}

static void wait_for_child(void) {
  int status = 0;
  require(wait(&status) > 0 && status == 0, "a child failed");
}

static void* keep_taking(void* unused) {
  while (!stopping) take_many(1);
  return unused;
}

static void fork_children(void) {
  for (int child = 0; child < 8; ++child) {
    if (fork() != 0) continue;
    alarm(60); /* a deadlock ends in a failure */
    take_many(50);
    idmint_close(shared);
    _exit(0);
  }
  take_many(50);
  for (int child = 0; child < 8; ++child) wait_for_child();
  take_many(50);
}

static void fork_during_refills(void) {
  pthread_t other;
  require(pthread_create(&other, NULL, keep_taking, NULL) == 0, "pthread_create");
  for (int round = 0; round < 10; ++round) fork_children();
  stopping = 1;
  pthread_join(other, NULL);
}

/* As a program does that makes itself a daemon: the connection's number now means another file. */
static void fork_and_reuse_descriptors(void) {
  if (fork() == 0) {
    for (int number = 3; number < 20; ++number) dup2(STDOUT_FILENO, number);
    take_many(5);
    idmint_close(shared);
    for (int number = 3; number < 20; ++number)
      require(write(number, "", 0) == 0, "the library closed our file");
    _exit(0);
  }
  wait_for_child();
}

static int find_connection(void) {
  int number = 3;
  for (struct stat status; fstat(number, &status) != 0 || !S_ISSOCK(status.st_mode); ++number)
    require(number < 100, "the library has no socket");
  return number;
}

/* Gives the connection's number to a socket of the program's, with a byte to read. Gives its other end. */
static int replace_connection(int number) {
  int ends[2];
  require(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0 && write(ends[1], "x", 1) == 1, "socketpair");
  require(dup2(ends[0], number) == number, "dup2");
  return ends[1];
}

static void* take_five(void* unused) {
  take_many(5);
  return unused;
}

/* The test holds the daemon still, and says when the call has been sent. */
static void reuse_descriptor(int during_a_call) {
  const int number = find_connection();
  pthread_t caller;
  if (during_a_call)
    require(getchar() == '\n' && pthread_create(&caller, NULL, take_five, NULL) == 0, "a thread");
  if (during_a_call) require(getchar() == '\n', "the test's word");
  const int other_end = replace_connection(number);
  during_a_call ? (void)pthread_join(caller, NULL) : take_many(5);

  idmint_close(shared);
  shared = NULL;
  char byte = 0;
  require(recv(other_end, &byte, 1, MSG_DONTWAIT) < 0, "the library wrote to our socket");
  require(recv(number, &byte, 1, MSG_DONTWAIT) == 1, "the library read from our socket, or closed it");
}

/* A child that no fork handler has seen is a copy of the process's memory, as a restored checkpoint is. */
static void copy_twice(int pause_us) {
  for (int copy = 0; copy < 2; ++copy) {
    if (syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0) == 0) {
      usleep((useconds_t)pause_us);
      take_many(5);
      _exit(0);
    }
  }
  wait_for_child();
  wait_for_child();
}

static void* use_own_handle(void* unused) {
  idmint_generator* own = NULL;
  require(idmint_open(name, NULL, &own) == 0 && take(own) == 0, "a short-lived handle");
  idmint_close(own);
  return unused;
}

static int count_descriptors(void) {
  int count = 0;
  for (int number = 0; number < 4096; ++number) count += dup2(number, number) == number;
  return count;
}

static void short_lived_threads(void) {
  const int before = count_descriptors();
  for (int i = 0; i < 2000; ++i) {
    pthread_t thread;
    require(pthread_create(&thread, NULL, use_own_handle, NULL) == 0, "pthread_create");
    pthread_join(thread, NULL);
  }
  require(count_descriptors() == before, "descriptors leaked");
  execlp("ls", "ls", "-l", "/proc/self/fd/", (char*)NULL);
  require(0, "exec");
}

/* Takes as many IDs as each line of input says, and goes on after errors. */
static void on_demand(void) {
  char line[32];
  while (fgets(line, sizeof line, stdin) != NULL) {
    for (long count = strtol(line, NULL, 10); count > 0; --count) take(shared);
  }
}

static void fill(void) {
  static uint64_t ids[100000];
  const size_t count = sizeof ids / sizeof ids[0];
  const int error = key != NULL ? idmint_fill_for(shared, key, ids, count) : idmint_fill(shared, ids, count);
  for (size_t i = 0; i < count; ++i) printf("%llu\n", (unsigned long long)ids[i]);
  printf("%d\n", error);
}

int main(int argc, char** argv) {
  require(argc >= 3, "usage: scenarios SCENARIO NAME [TIMEOUT_MS]");
  const char* scenario = argv[1];
  name = argv[2];
  key = getenv("KEY");
  idmint_options options = IDMINT_OPTIONS_INIT;
  options.timeout_ms = argc > 3 ? (uint32_t)strtoul(argv[3], NULL, 10) : 30000;
  require(idmint_open(name, &options, &shared) == 0, "idmint_open");

  if (strcmp(scenario, "on-demand") == 0) {
    on_demand();
  } else if (strcmp(scenario, "fill") == 0) {
    fill();
  } else {
    take_many(100); /* so that IDs and random bytes are buffered */
    if (strcmp(scenario, "fork") == 0) fork_children();
    if (strcmp(scenario, "fork-during-refills") == 0) fork_during_refills();
    if (strcmp(scenario, "fork-and-reuse-descriptors") == 0) fork_and_reuse_descriptors();
    if (strcmp(scenario, "reuse-descriptor") == 0) reuse_descriptor(0);
    if (strcmp(scenario, "reuse-descriptor-during-a-call") == 0) reuse_descriptor(1);
    if (strcmp(scenario, "clone-twice") == 0) copy_twice(0);
    if (strcmp(scenario, "restore-twice") == 0) copy_twice(50000);
    if (strcmp(scenario, "short-lived") == 0) short_lived_threads();
  }
  idmint_close(shared);
  return 0;
}
