/* librocemu-kfd.so: preloaded, it stands in for /dev/kfd, the render nodes and their sysfs files. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "kfd.h"

/* The function that ours hides. All of these take at most six words. */
#define NEXT(name)                                          \
    ({                                                      \
        static word (*next)();                              \
        next ?: (next = dlsym(RTLD_NEXT, #name));           \
    })

static word device_inode;
static unsigned char minors[1 << 16]; /* of render nodes, by descriptor */

static bool starts(const char *text, const char *start) {
    return text && !strncmp(text, start, strlen(start));
}

static bool is_device(const char *path) {
    return (starts(path, "/dev/kfd") && !path[8]) || starts(path, "/dev/dri/renderD");
}

static const char *redirected(const char *path, char buffer[PATH_MAX]) {
    static const char *const ours[][2] = {
        {"/sys/devices/virtual/kfd/kfd", "kfd"}, {"/sys/class/kfd/kfd", "kfd"},
        {"/sys/module/amdgpu", "amdgpu"}, {"/dev/kfd", "dev/kfd"}, {"/dev/dri", "dev/dri"},
    };
    for (size_t i = 0; i < sizeof ours / sizeof *ours; i++) {
        const char *root = starts(path, ours[i][0]) ? getenv("ROCEMU_DRIVER_FILES") : NULL;
        if (!root) continue;
        snprintf(buffer, PATH_MAX, "%s/%s%s", root, ours[i][1], path + strlen(ours[i][0]));
        return buffer;
    }
    return path;
}

word inode_of(int file) {
    word status[18]; /* The kernel's struct stat starts with the device and the inode. */
    return syscall(SYS_fstat, file, status) ? 0 : status[0] << 40 ^ status[1];
}

long ask(const char *name, const word arguments[CALL_WORDS]) {
    long result = rocemu_call(name, arguments, -ENODEV);
    return result < 0 ? errno = -result, -1 : result;
}

/* Each device is the file of device memory, so mmap needs no help. */
int open_device(const char *path) {
    if (syscall(SYS_access, redirected(path, (char[PATH_MAX]){0}), F_OK)) return -1;
    int file = ASK("kfd_open", (word)abort);
    if (file < 0) return -1;
    device_inode = inode_of(file);
    minors[file % sizeof minors] = atoi(strchrnul(path, 'D') + !!strchr(path, 'D'));
    return file;
}

int minor_of(int file) { return minors[file % sizeof minors]; }

int handle_ioctl(unsigned long request, void *argument) {
    return ASK("kfd_ioctl", request, (word)argument, take_exact_size(request));
}

#define REDIRECT(name, ...)                                                        \
    EXPORT word rocemu_##name(const char *path, word b, word c) __asm__(#name);    \
    word rocemu_##name(const char *path, word b, word c) {                         \
        char buffer[PATH_MAX];                                                     \
        __VA_ARGS__;                                                               \
        return NEXT(name)(redirected(path, buffer), b, c);                         \
    }
#define REDIRECT_SECOND(name, ...)                                                              \
    EXPORT word rocemu_##name(word a, const char *path, word c, word d, word e) __asm__(#name); \
    word rocemu_##name(word a, const char *path, word c, word d, word e) {                      \
        char buffer[PATH_MAX];                                                                  \
        __VA_ARGS__;                                                                            \
        return NEXT(name)(a, redirected(path, buffer), c, d, e);                                \
    }
#define OPENS if (is_device(path)) return open_device(path)

REDIRECT(open, OPENS)
REDIRECT(open64, OPENS)
REDIRECT(__open_2, OPENS)
REDIRECT(__open64_2, OPENS)
REDIRECT_SECOND(openat, OPENS)
REDIRECT_SECOND(openat64, OPENS)
REDIRECT(fopen)
REDIRECT(fopen64)
REDIRECT(opendir)
REDIRECT(access)
REDIRECT(stat)
REDIRECT(stat64)
REDIRECT_SECOND(__xstat)
REDIRECT_SECOND(__xstat64)
REDIRECT_SECOND(faccessat)
REDIRECT_SECOND(statx)

EXPORT int ioctl(int file, unsigned long request, void *argument) {
    char kind = request >> 8;
    if ((kind != 'K' && kind != 'd') || !device_inode || inode_of(file) != device_inode)
        return NEXT(ioctl)(file, request, argument);
    return handle_ioctl(request, argument);
}

/* Old versions of rocminfo look for the kernel module with lsmod. */
EXPORT FILE *popen(const char *command, const char *mode) {
    bool looks = strstr(command, "lsmod") && strstr(command, "amdgpu");
    return (FILE *)NEXT(popen)(looks ? "echo amdgpu" : command, mode);
}

__attribute__((constructor)) static void choose_switches(void) {
    /* One allocation of the driver for each of the program's, so that each has bounds. */
    setenv("HSA_DISABLE_FRAGMENT_ALLOCATOR", "1", 1);
    /* ROCr's own host memory is then the driver's, which the emulator shares. */
    setenv("HSA_USERPTR_FOR_PAGED_MEM", "0", 1);
    /* Processes share memory by the driver's keys, as we have no DMA-BUF files. */
    setenv("HSA_ENABLE_IPC_MODE_LEGACY", "1", 1);
}
