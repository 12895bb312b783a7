// Usage: loopback SECONDS
// A server that sorts a few numbers for each request, and a client that asks it over TCP, one
// request at a time. Prints three quantiles of the latency in microseconds: 50%, 99% and 99.9%.

#include <netinet/in.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { NUMBERS = 1000, MAX_REQUESTS = 1 << 22 };

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static int compare(const void* left, const void* right) {
  const double first = *(const double*)left, second = *(const double*)right;
  return (first > second) - (first < second);
}

static int serve(int connection) {
  for (char byte = 0; read(connection, &byte, 1) == 1;) {
    double numbers[NUMBERS];
    for (int index = 0; index < NUMBERS; index++) numbers[index] = drand48();
    qsort(numbers, NUMBERS, sizeof *numbers, compare);
    if (write(connection, numbers, 1) != 1) return 1;
  }
  return 0;
}

static int ask(int connection, double seconds) {
  static double latencies[MAX_REQUESTS];
  size_t count = 0;
  for (const double end = now() + seconds; now() < end && count < MAX_REQUESTS;) {
    char byte = 0;
    const double start = now();
    if (write(connection, &byte, 1) != 1 || read(connection, &byte, 1) != 1) return 1;
    latencies[count++] = (now() - start) * 1e6;
  }
  qsort(latencies, count, sizeof *latencies, compare);
  printf("%f %f %f\n", latencies[count / 2], latencies[count * 99 / 100],
         latencies[count * 999 / 1000]);
  return 0;
}

int main(int argc, char** argv) {
  struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  struct sockaddr* name = (struct sockaddr*)&address;
  socklen_t size = sizeof address;
  const int listener = socket(AF_INET, SOCK_STREAM, 0);
  if (argc != 2 || listener < 0 || bind(listener, name, size) || listen(listener, 1) ||
      getsockname(listener, name, &size)) {
    return 1;
  }
  if (fork() == 0) return serve(accept(listener, NULL, NULL));
  const int connection = socket(AF_INET, SOCK_STREAM, 0);
  if (connection < 0 || connect(connection, name, size)) return 1;
  const int status = ask(connection, strtod(argv[1], NULL));
  close(connection);
  wait(NULL);
  return status;
}
