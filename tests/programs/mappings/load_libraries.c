// Usage: load_libraries MODE EXTENT LIBRARY...
// Calls each library's run_remapped(), and unloads it so that the next one gets its address.

#include <dlfcn.h>

int main(int argc, char** argv) {
  for (int index = 3; index < argc; index++) {
    void* library = dlopen(argv[index], RTLD_NOW);
    if (!library) return 1;
    ((int (*)(const char*, const char*))dlsym(library, "run_remapped"))(argv[1], argv[2]);
    dlclose(library);
  }
}
