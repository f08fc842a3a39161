#pragma once

#include "../../hip/c/rocemu.h"

/* Calls the emulator. A failure is -1, with errno set. */
long ask(const char *name, const word arguments[CALL_WORDS]);
#define ASK(name, ...) ask(name, (const word[CALL_WORDS]){__VA_ARGS__})

int open_device(const char *path);
int minor_of(int file);
int handle_ioctl(unsigned long request, void *argument);
word inode_of(int file);

/* The size that the program asked for, if this ioctl is the one that allocates it; or 0. */
word take_exact_size(unsigned long request);
