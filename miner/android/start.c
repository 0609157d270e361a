// What the NDK's start files would give an executable. Only a build without the NDK uses this.

int main(int, char **, char **);
void __libc_init(void *stack, void *on_exit, void *main, void *arrays);
int __cxa_atexit(void (*)(void *), void *, void *);
int __register_atfork(void *, void *, void *, void *);
void abort(void);

__attribute__((visibility("hidden"))) void *__dso_handle;

// The loader has run the constructors, so bionic is given none.
__attribute__((used)) static void enter(void *stack) {
    void *arrays[6] = {0};
    __libc_init(stack, 0, main, arrays);
}

#ifdef __aarch64__
__asm__(".globl _start\n.type _start, %function\n_start: mov x29, #0\nmov x30, #0\nmov x0, sp\nb enter");
#else
__asm__(".globl _start\n.type _start, %function\n_start: mov fp, #0\nmov lr, #0\nmov r0, sp\nb enter");
#endif

static void call(void *function) { ((void (*)(void))function)(); }
int atexit(void (*function)(void)) { return __cxa_atexit(call, function, &__dso_handle); }
int pthread_atfork(void *before, void *parent, void *child) { return __register_atfork(before, parent, child, &__dso_handle); }

// Debian's unwinder was built for glibc, and calls these only to complain.
void __assert_fail(void) { abort(); }
int __fprintf_chk(void) { return 0; }
