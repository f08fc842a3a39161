/* librocemu.so: a program's link to the emulator, and the only state that the program holds.
 *
 * The libraries that programs load, such as libamdhip64.so, are lists of entry points. Each hands
 * its name and raw arguments to the emulator, where Python implements it.
 */
#pragma once

#include <stdint.h>

#define EXPORT __attribute__((visibility("default")))

/* An argument as the calling convention passes it, in an integer register or a stack slot. */
typedef uint64_t word;

enum { CALL_WORDS = 16 };

/* Runs `name` in the emulator. Without an emulator, says why once and returns `no_emulator`. */
EXPORT word rocemu_call(const char *name, const word arguments[CALL_WORDS], word no_emulator);

/* For a call that cannot fail: it goes with the thread's next one. Says whether it could be left so. */
EXPORT int rocemu_post(const char *name, const word arguments[CALL_WORDS]);

/* The arguments of this thread's last call, if it was posted under that name; or NULL. */
EXPORT const word *rocemu_just_posted(const char *name);

/* Remembers a call that describes the program itself; its first argument names its owner. It is
 * made before the next real call, and again in a forked child, so it starts nothing. */
EXPORT void rocemu_declare(const char *name, const word arguments[CALL_WORDS]);

/* Likewise, for what the program may use without any call: made at once, and right after a fork. */
EXPORT void rocemu_declare_now(const char *name, const word arguments[CALL_WORDS]);

/* Forgets an owner's declarations. Returns whether the emulator has heard of any. */
EXPORT int rocemu_withdraw(word owner);

/* Every function is defined with this one signature. x86-64 passes integers, pointers and small
 * structs of them in order, and the caller cleans up, so the surplus words are merely noise. */
#define WORDS                                                                                 \
    word a, word b, word c, word d, word e, word f, word g, word h, word i, word j, word k,   \
        word l, word m, word n, word o, word p
#define ARGUMENTS ((const word[CALL_WORDS]){a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p})

#define FORWARD(name, no_emulator) \
    EXPORT word name(WORDS) { return rocemu_call(#name, ARGUMENTS, no_emulator); }
