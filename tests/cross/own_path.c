// Under qemu a program cannot start its own file, since the host cannot run that. This makes the
// program take the script in EMULATED, which starts it through qemu, for its own file.

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

// The host's programs could not load this.
__attribute__((constructor)) static void hide(void) { unsetenv("LD_PRELOAD"); }

ssize_t readlink(const char *path, char *buffer, size_t size) {
    if (strcmp(path, "/proc/self/exe") != 0) return readlinkat(AT_FDCWD, path, buffer, size);
    return stpncpy(buffer, getenv("EMULATED"), size) - buffer;
}
