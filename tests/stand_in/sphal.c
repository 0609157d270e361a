// A stand-in for Android's libvndksupport.so. Its "namespace" is the folder in STAND_IN_SPHAL.

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

void *android_load_sphal_library(const char *name, int flags) {
    char path[4096];
    snprintf(path, sizeof path, "%s/%s", getenv("STAND_IN_SPHAL"), name);
    return dlopen(path, flags);
}
