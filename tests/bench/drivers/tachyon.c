// Ray-traces scene files and writes their pixels to standard output.

#include <stdio.h>
#include <tachyon.h>

enum { kSide = 224 };

// Tachyon's scene parser, which is outside its public header.
unsigned readmodel(const char* path, SceneHandle scene);

int main(int argc, char** argv) {
  static unsigned char pixels[kSide * kSide * 3];
  rt_initialize(&argc, &argv);
  for (int i = 1; i < argc; i++) {
    SceneHandle scene = rt_newscene();
    if (readmodel(argv[i], scene) != 0) {
      fprintf(stderr, "cannot read the scene %s\n", argv[i]);
      return 1;
    }
    rt_outputfile(scene, "");
    rt_resolution(scene, kSide, kSide);
    rt_rawimage_rgb24(scene, pixels);
    rt_renderscene(scene);
    rt_deletescene(scene);
    fwrite(pixels, 1, sizeof pixels, stdout);
  }
  rt_finalize();
  return 0;
}
