// A library whose constructor allocates before the sampler's own has run.

#include <stdlib.h>

void* volatile early_object;

__attribute__((constructor)) static void allocate_early(void) {
  early_object = aligned_alloc(64, 64 << 20);
  if (!early_object) abort();
}
