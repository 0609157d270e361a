// A stand-in OpenCL library. It passes calls on to a real one and injects faults (see fault.h). Built
// with -DPIXEL it hands out its functions as a Pixel's library does, and with -DINCOMPLETE it lacks one.

#define _GNU_SOURCE
#include "fault.h"
#include <dlfcn.h>
#include <fcntl.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <time.h>
#include <unistd.h>

#ifdef PIXEL
#define EXPORT static
#else
#define EXPORT
#endif

// Every parameter of these calls is an integer or a pointer.
typedef intptr_t word;
typedef word call(word, word, word, word, word, word, word, word, word);
#define PARAMETERS word a, word b, word c, word d, word e, word f, word g, word h, word i
#define REAL() real(__func__)(a, b, c, d, e, f, g, h, i)
#define DEFINE(name) EXPORT word name(PARAMETERS)
#define PASS(name) DEFINE(name) { return REAL(); }

static call *real(const char *name) {
    static void *library;
    if (!library) library = dlopen(getenv("STAND_IN_REAL") ?: "libOpenCL.so.1", RTLD_NOW);
    return (call *)dlsym(library, name);
}

static void die(const char *words) {
    fprintf(stderr, "%s\n", words);
    abort();
}

static void hang(void) {
    for (;;) pause();
}

// A worker serves one form of the kernels, so this is all the state there is.
static char *source;
static int is_tuned, launches;
static size_t allocated;
static time_t first_launch;

// Launch faults strike only the tuned kernels, unless `always` is named too. With `late` they
// begin after scrypt's self-test, with `later` after Bitecoin's, and with `much-later` after many
// seeds of a comparison.
static int launch_fault(const char *name) {
    int spared = fault("late") ? 24 : fault("later") ? 40 : fault("much-later") ? 4000 : -1;
    return fault(name) && (is_tuned || fault("always")) && launches > spared;
}

static word answer(const void *value, size_t size, word room, word to, word size_to) {
    if (to) memcpy((void *)to, value, size < (size_t)room ? size : (size_t)room);
    if (size_to) *(size_t *)size_to = size;
    return 0;
}
#define NUMBER(type, value) answer(&(type){value}, sizeof(type), c, d, e)
#define TEXT(text) answer(text, strlen(text) + 1, c, d, e)

DEFINE(clGetPlatformIDs) {
    if (fault("trap")) raise(SIGTRAP);
    if (fault("hang-listing")) hang();
    if (fault("no-platform")) return -1001;
    if (fault("chatter")) printf("a driver's chatter with no end of line"), fflush(stdout);
    word status = REAL();
    // An old and a new version of the driver are both installed.
    if (fault("two-platforms") && b) ((void **)b)[1] = ((void **)b)[0];
    if (fault("two-platforms") && c) *(uint32_t *)c = 2;
    return status;
}

DEFINE(clGetDeviceInfo) {
    if (fault("card") && (uint32_t)b == 0x101f) return NUMBER(uint64_t, 64L << 30);
    if (fault("card") && (uint32_t)b == 0x1035) return NUMBER(uint32_t, 0);
    switch ((uint32_t)b) {
    case 0x1000: if (fault("gpu") || fault("card")) return NUMBER(uint64_t, 4); break;
    case 0x1010: if (fault("embedded")) return NUMBER(uint64_t, 4 << 20); break;
    case 0x101f: if (fault("gpu") || fault("embedded")) return NUMBER(uint64_t, 128 << 20); break;
    case 0x1023: if (fault("embedded")) return NUMBER(uint64_t, 1024); break;
    case 0x1028: if (fault("no-compiler")) return NUMBER(uint32_t, 0); break;
    case 0x102b: if (getenv("STAND_IN_NAME")) return TEXT(getenv("STAND_IN_NAME")); break;
    case 0x102d: if (fault("updated")) return TEXT("a later version"); break;
    case 0x102f: if (fault("embedded")) return TEXT("OpenCL 1.1 embedded"); break;
    case 0x1030: if (fault("amd")) return TEXT("cl_amd_media_ops"); break;
    }
    return REAL();
}

// `new` is no longer than `old`, whose end stays.
static void replace(const char *old, const char *new) {
    for (char *at; (at = strstr(source, old));) memcpy(at, new, strlen(new));
}

DEFINE(clCreateProgramWithSource) {
    const char *amd = "#define amd_bitalign(a, b, n) ((a) << (32 - (n)) | (b) >> (n))";
    asprintf(&source, "%s\n%.*s", fault("amd") ? amd : "", (int)*(size_t *)d, *(char **)c);
    is_tuned |= strstr(source, "rotate(") || strstr(source, "ulong") || strstr(source, "= amd_bitalign(");
    if (fault("amd") && strstr(source, "rotate(")) die("this device has a faster rotation");

    const char *miscompiled = getenv("STAND_IN_MISCOMPILE");
    if (miscompiled && strstr(source, miscompiled)) replace(" ^ ", " | ");
    // Neither hash divides, unless it has a lookup gap that is no power of two.
    if (fault("wrong-division")) replace(" / ", " % ");
    if (fault("wrong-comparison") && strstr(source, "void scrypt_finish")) replace(" < 1u;", " > 0u;");
    if (fault("crash-on-division") && strstr(source, " / ")) die("LLVM ERROR: Cannot select: udiv");
    if (launch_fault("refuse")) replace("uint ", "junk ");
    if (fault("no-barriers")) replace("barrier(", "//");
    c = (word)&source, d = 0;
    return REAL();
}

static int has_argument_without_address_space(void) {
    int pointers = 0, spaces = 0;
    for (char *at = strstr(source, "\nvoid "); *at != ')'; at++) {
        pointers += *at == '*';
        spaces += strncmp(at, "__global ", 9) == 0;
    }
    return pointers != spaces;
}

DEFINE(clBuildProgram) {
    if (!source) return REAL();
    if (fault("no-compiler") || fault("hidden-no-compiler")) return -3;
    if (launch_fault("spill")) die("RegAlloc.cpp:88: Assertion `0 && \"could not spill\"' failed.\n#0 libllvm");
    if (fault("crash-on-probe") && strstr(source, "void probe_")) die("LLVM ERROR: out of luck");
    if (launch_fault("freeze")) hang();
    if (fault("no-64-bit") && (strstr(source, "long") || strstr(source, "size_t"))) die("LLVM ERROR: Cannot select: i64 setcc");
    if (fault("front-end")) {
        if (has_argument_without_address_space()) die("fatal: an argument has no address space");
        const char *builtins[] = {"rotate(", "bitselect(", "mul_hi(", "= amd_", "__asm__("};
        for (int n = 0; n < 5; n++) if (strstr(source, builtins[n])) die("fatal: unknown builtin");
    }
    if (fault("embedded")) d = (word)"-cl-std=CL1.1";
    return REAL();
}

DEFINE(clGetKernelWorkGroupInfo) {
    return fault("small-groups") ? answer(&(size_t){16}, sizeof(size_t), d, e, f) : REAL();
}

DEFINE(clCreateContext) {
    if (fault("exclusive") && flock(open("gpu.lock", O_CREAT | O_RDWR, 0600), LOCK_EX | LOCK_NB)) return *(int *)f = -2, 0;
    return REAL();
}

// A card has room for the scratchpads of only one worker. This is the first large buffer of this one.
static word scratchpads;
static int memory_lock, had_scratchpads;

DEFINE(clReleaseMemObject) {
    if (a == scratchpads) close(memory_lock), scratchpads = 0, had_scratchpads = 1;
    return REAL();
}

DEFINE(clCreateBuffer) {
    allocated += c;
    if (fault("card") && c >= 1 << 20 && !scratchpads) {
        if (fault("memory-taken") && had_scratchpads) return *(int *)e = -4, 0;
        if (flock(memory_lock = open("memory.lock", O_CREAT | O_RDWR, 0600), LOCK_EX | LOCK_NB)) die("two workers fill the card");
        return scratchpads = REAL();
    }
    // The system kills the worker that asks for a large buffer: the first such worker, or each one.
    if (fault("killed-once") && c > 48 << 20 && open("killed", O_CREAT | O_EXCL, 0600) >= 0) raise(SIGKILL);
    if (fault("killed-when-large") && c > 48 << 20) raise(SIGKILL);
    if (fault("small-buffers") && c > 48 << 20) return *(int *)e = -4, 0;
    if (fault("no-memory") || (fault("little-memory") && allocated > 12 << 20)) return *(int *)e = -4, 0;
    return REAL();
}

DEFINE(clEnqueueNDRangeKernel) {
    launches++;
    if (fault("lazy-memory") && allocated > 12 << 20) return -4;
    if (fault("crash-after-4-s") && is_tuned && time(NULL) > (first_launch = first_launch ?: time(NULL)) + 4) abort();
    if (launch_fault("hang")) hang();
    if (launch_fault("forge")) printf("\n\036adit %s\n", getenv("STAND_IN_REPLY")), fflush(stdout);
    if (launch_fault("crash")) raise(SIGBUS), raise(SIGBUS);
    return launch_fault("skip") ? 0 : REAL();
}

DEFINE(clGetEventInfo) {
    return launch_fault("lost") ? NUMBER(int32_t, -5) : REAL();
}

DEFINE(clEnqueueReadBuffer) {
    word status = REAL();
    // Another queue's writes need not be visible to a read that has waited for no event.
    if (fault("stale") && (uint32_t)g == 0) memset((void *)f, 0, e);
    if (launch_fault("garble")) for (word n = 0; n < e; n++) ((char *)f)[n] ^= 1;
    return status;
}

PASS(clGetPlatformInfo) PASS(clGetDeviceIDs) PASS(clCreateCommandQueue)
PASS(clCreateProgramWithBinary) PASS(clGetProgramInfo) PASS(clFlush)
PASS(clGetProgramBuildInfo) PASS(clCreateKernel) PASS(clSetKernelArg) PASS(clReleaseEvent)
PASS(clEnqueueWriteBuffer)
#ifndef INCOMPLETE
PASS(clEnqueueCopyBuffer)
#endif

#ifdef PIXEL
static int is_enabled;

void enableOpenCL(void) {
    is_enabled = 1;
}

void *loadOpenCLPointer(const char *name) {
    if (!is_enabled) return NULL;
    return strcmp(name, "clGetDeviceInfo") == 0 ? clGetDeviceInfo : real(name);
}
#endif
