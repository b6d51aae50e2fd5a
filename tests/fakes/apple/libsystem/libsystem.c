/* The calls of Apple's C library that `portable` makes, on a pretended Mac with Apple silicon. */
#include "libsystem.h"

#include <errno.h>
#include <fcntl.h>
#include <malloc.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdint.h>
#include <string.h>
#include <time.h>

struct fake_mac fake_mac = {10, 0, 125, 3, 0, 0, -1};

int pthread_getcpuclockid(pthread_t, clockid_t *);
int __real_fcntl(int, int, ...);

static pthread_t main_thread;

__attribute__((constructor)) static void note_main_thread(void) { main_thread = pthread_self(); }

int pthread_main_np(void) { return pthread_equal(pthread_self(), main_thread); }

/* Linux numbers a thread's CPU clock after the thread. */
int pthread_threadid_np(pthread_t thread, uint64_t *id) {
  clockid_t clock;
  int error = pthread_getcpuclockid(thread, &clock);
  if (!error) *id = (uint64_t)1 << 40 | (uint64_t)~(clock >> 3);
  return error;
}

/* Apple's says ESRCH of a thread that has ended. glibc's says so only of that thread's clock. */
int __wrap_pthread_kill(pthread_t thread, int signal) {
  clockid_t clock;
  return signal == 0 ? pthread_getcpuclockid(thread, &clock) : EINVAL;
}

unsigned pthread_mach_thread_np(pthread_t thread) { return (unsigned)thread; }

int thread_policy_set(unsigned thread, unsigned flavor, int *policy, unsigned count) {
  const int not_supported = 46;
  (void)thread;
  if (flavor == 4 && count == 1) __atomic_store_n(&fake_mac.affinity_tag, *policy, __ATOMIC_RELAXED);
  return not_supported;
}

/* 1.9 s in user code and 2.3 s in the kernel. */
int thread_info(unsigned thread, unsigned flavor, int *info, unsigned *count) {
  const int used[10] = {1, 900000, 2, 300000}, invalid_argument = 4;
  (void)thread;
  if (flavor != 3 || *count < 10) return invalid_argument;
  memcpy(info, used, sizeof used);
  return 0;
}

int sysctlbyname(const char *name, void *value, size_t *size, void *update, size_t update_size) {
  if (strcmp(name, "hw.logicalcpu") != 0 || *size != sizeof(int) || update || update_size) {
    errno = ENOENT;
    return -1;
  }
  *(int *)value = fake_mac.cpus;
  return 0;
}

uint64_t mach_absolute_time(void) { return fake_mac.ticks; }

int mach_timebase_info(uint32_t *base) {
  base[0] = fake_mac.tick_numer;
  base[1] = fake_mac.tick_denom;
  return 0;
}

size_t malloc_size(void *memory) { return malloc_usable_size(memory); }

int __wrap_fcntl(int file, int command, ...) {
  va_list arguments;
  fstore_t *space;
  if (command != F_PREALLOCATE) return __real_fcntl(file, command);
  va_start(arguments, command);
  space = va_arg(arguments, fstore_t *);
  va_end(arguments);
  if (fake_mac.preallocate_error) {
    errno = fake_mac.preallocate_error;
    return -1;
  }
  fake_mac.preallocated = space->fst_bytesalloc = space->fst_length;
  return 0;
}
