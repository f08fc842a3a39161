__device__ int counter = 42;

extern "C" __global__ void __launch_bounds__(256) append(int *place, int digit) {
    *place = *place * 10 + digit;
}

extern "C" __global__ void handshake(volatile int *flags) {
    flags[0] = 1;
    while (!flags[1]) {}
}

extern "C" __global__ void say(int number) { printf("kernel %d\n", number); }

extern "C" __global__ void follow(int *volatile *mailbox) {
    mailbox[1] = (int *)mailbox;
    while (!mailbox[0]) {}
    *mailbox[0] = 7;
}
