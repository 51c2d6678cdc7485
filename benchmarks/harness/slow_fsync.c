/* Preloaded to make every sync take FSYNC_MS longer, as on an SD card. It writes a byte to the
   pipe FSYNC_PIPE as each one begins, so that an alarm can be sent in the middle of a commit. */
#define _GNU_SOURCE
#include <fcntl.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

static int delay_syscall(long call, int file) {
    int pipe = open(getenv("FSYNC_PIPE"), O_WRONLY | O_NONBLOCK);
    if (write(pipe, "", 1) == 1) usleep(1000 * atoi(getenv("FSYNC_MS")));
    close(pipe);
    return syscall(call, file);
}

int fsync(int file) { return delay_syscall(SYS_fsync, file); }
int fdatasync(int file) { return delay_syscall(SYS_fdatasync, file); }
