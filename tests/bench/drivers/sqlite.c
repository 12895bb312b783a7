// Runs a file of SQL against an in-memory database and prints the rows.

#include <sqlite3.h>
#include <stdio.h>
#include <stdlib.h>

static int print_row(void* output, int columns, char** values, char** names) {
  (void)names;
  for (int i = 0; i < columns; i++) {
    fprintf(output, "%s%c", values[i] ? values[i] : "NULL", i + 1 < columns ? '|' : '\n');
  }
  return 0;
}

int main(int argc, char** argv) {
  char* script = NULL;
  size_t capacity = 0;
  FILE* file = argc == 2 ? fopen(argv[1], "r") : NULL;
  if (!file || getdelim(&script, &capacity, '\0', file) < 0) {
    fputs("usage: sqlite FILE.sql\n", stderr);
    return 2;
  }
  fclose(file);

  sqlite3* database = NULL;
  int status = sqlite3_open(":memory:", &database);
  if (status == SQLITE_OK) status = sqlite3_exec(database, script, print_row, stdout, NULL);
  if (status != SQLITE_OK) fprintf(stderr, "%s\n", sqlite3_errmsg(database));
  sqlite3_close(database);
  free(script);
  return status;
}
